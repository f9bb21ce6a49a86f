// One row for each emotion, on its own scale, so that a rare one can be seen to rise.

import { byId, colour, count, element, empty, percent, when } from "./shared.js";

const LEFT = 78, RIGHT = 52, TOP = 18, ROW = 47, GAP = 9, AXIS = 22;
const TICK_SECONDS = [60, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400, 172800];
const ALL = "", UNREAD = "?";

export function drawChart(overview, chosen, openAlert) {
  const rows = new Map([ALL, ...overview.labels, UNREAD].map((label) => [label, new Map()]));
  for (const [time, label, posts] of overview.series) {
    if (!rows.has(label)) rows.set(label, new Map());
    rows.get(label).set(time, posts);
  }
  const sum = (label) => [...rows.get(label).values()].reduce((a, b) => a + b, 0);
  const total = sum(ALL);
  byId("totals").textContent = total
    ? `${count(total)} posts · ${percent(sum(UNREAD) / total)} could not be read` : "";
  if (!total) return byId("chart").replaceChildren(empty("No posts in this time range."));

  const shown = [...rows.keys()].filter((label) =>
    label === ALL || (chosen.emotion ? label === chosen.emotion : label !== UNREAD));
  const width = byId("chart").clientWidth;
  const rowHeight = shown.length > 3 ? ROW : 3 * ROW;
  const bottom = TOP + shown.length * (rowHeight + GAP) - GAP;
  const end = overview.end - (overview.end % overview.step) + overview.step;
  const x = (time) => LEFT + ((time - overview.start) / (end - overview.start)) * (width - LEFT - RIGHT);
  const barWidth = Math.max(1, x(overview.start + overview.step) - LEFT - 1);

  const busiest = Math.max(...rows.get(ALL).values());
  const drawRow = (label, index) => {
    const base = TOP + index * (rowHeight + GAP) + rowHeight;
    // With a floor, the odd post of a rare emotion does not look like a surge.
    const peak = Math.max(3, Math.ceil(busiest / 4), ...rows.get(label).values());
    const name = { [ALL]: "all posts", [UNREAD]: "not read" }[label] ?? label;
    const bars = [...rows.get(label)].map(([time, posts]) => {
      const height = Math.max(1.5, (posts / peak) * rowHeight);
      const fill = label === ALL ? "var(--volume)" : colour(label);
      return element("rect", { x: x(time), y: base - height, width: barWidth, height, fill },
        element("title", {}, `${when(time, { seconds: true })}: ${count(posts)} ${name}`));
    });
    return element("g", { "data-label": name },
      element("line", { x1: LEFT, x2: width - RIGHT, y1: base, y2: base, class: "rule" }),
      element("text", { x: 0, y: base - 20, class: "name" }, name),
      element("text", { x: 0, y: base - 4 }, label === ALL ? count(total) : percent(sum(label) / total)),
      element("text", { x: width - RIGHT + 6, y: base - rowHeight + 10 }, count(peak)),
      bars);
  };
  const marker = (time, kind, symbol, title, properties = {}) =>
    time >= overview.start && time <= end && element("g", { class: `marker ${kind}`, ...properties },
      element("line", { x1: x(time), x2: x(time), y1: TOP - 2, y2: bottom }),
      element("text", { x: x(time), y: 12 }, symbol),
      element("title", {}, title));

  const tick = TICK_SECONDS.find((seconds) => x(overview.start + seconds) - LEFT > 95) ?? 345600;
  const ticks = [];
  for (let time = Math.ceil(overview.start / tick) * tick; time < end; time += tick) {
    ticks.push(element("text", { x: x(time), y: bottom + 17, class: "tick" }, when(time)));
  }
  const alerts = overview.alerts
    .filter((alert) => !chosen.group || !alert.group || alert.group === chosen.group)
    .map((alert) => marker(Math.min(Date.parse(alert.time) / 1000, overview.end), "alert", "▼",
      `Alert: ${alert.emotion ?? "silent feed"}`, { onclick: () => openAlert(alert) }));
  const models = Object.entries(overview.models).sort((a, b) => a[1] - b[1]).slice(1)
    .map(([version, time]) => marker(time, "swap", "◆", `Model ${version} began`));
  const length = overview.step < 60 ? `${overview.step} s` : `${overview.step / 60} min`;
  byId("chart").replaceChildren(
    element("svg", { width, height: bottom + AXIS, role: "img", "aria-label": "Posts over time, by emotion" },
      shown.map(drawRow), ticks, alerts, models),
    element("p", { class: "note" }, `Posts per ${length}, each row on its own scale. ▼ alert · ◆ new model`));
}
