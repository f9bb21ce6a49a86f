// The competence table, the feedback behind it, and the trainer's latest report.

import { api, byId, count, element, empty, meter, percent, when } from "./shared.js";

let drawn = null;
const card = (title, ...content) => element("section", { class: "card" }, element("h2", {}, title), ...content);

function band(edges, index, unit) {
  if (!edges.length) return `any ${unit}`;
  const edge = (at) => Math.round(edges[at] * 10) / 10;
  if (index === 0) return `${unit} ≤ ${edge(0)}`;
  return index === edges.length ? `${unit} > ${edge(index - 1)}` : `${unit} ${edge(index - 1)} to ${edge(index)}`;
}

function competenceTable({ labels, regions, competence, weights }) {
  const perLength = regions.ambiguity_edges[0].length + 1;
  const bodies = competence.map((members, bucket) => {
    const length = Math.floor(bucket / perLength);
    const name = [band(regions.length_edges, length, "words"), element("br"),
      band(regions.ambiguity_edges[length], bucket % perLength, "ambiguity")];
    return element("tbody", {}, members.map((scores, member) => {
      const weight = weights[bucket][member];
      return element("tr", { class: weight ? "chosen" : "" },
        member === 0 && element("th", { rowspan: members.length, scope: "rowgroup" }, name),
        element("td", {}, `m${member}`),
        element("td", {}, weight ? `${(100 * weight).toFixed(2)}%` : "–"),
        scores.map((score) => element("td", {}, (100 * score).toFixed(1))));
    }));
  });
  const headings = ["Posts", "Member", "Weight", ...labels].map((name) => element("th", { scope: "col" }, name));
  return element("div", { class: "scrolls" },
    element("table", { id: "competence" }, element("thead", {}, element("tr", {}, headings)), bodies));
}

function reportSummary(report) {
  if (!report) return [empty("No report yet. The trainer writes one at each cycle.")];
  const drift = report.drift;
  return [
    element("p", {}, `${when(report.time, { date: true })}: ${report.reason}`),
    report.comparison && element("p", {}, report.comparison.meaning),
    drift && element("h3", {}, drift.drifted ? "Traffic has drifted" : "Traffic has not drifted"),
    ...Object.entries(drift?.effect_sizes ?? {}).map(([name, size]) =>
      meter(name.replace("_", " "), size / 2, size.toFixed(2), "var(--volume)")),
    element("p", {}, element("a", { href: "api/report", target: "_blank" }, "Open the full report")),
  ];
}

export async function drawModel() {
  const table = await api("table");
  if (JSON.stringify(table) === drawn) return;
  drawn = JSON.stringify(table);
  const most = Math.max(1, ...table.feedback_by_label);
  byId("model").replaceChildren(
    card(["Competence ", element("small", {}, `model ${table.model}`)],
      element("p", { class: "note" }, "How often each member is right about each label, in percent. The members in bold answer for that kind of post."),
      competenceTable(table)),
    element("div", { class: "column" },
      card(["Feedback ", element("small", { id: "feedback-count" }, `${count(table.feedback)} posts`)],
        table.labels.map((label, at) => meter(label, table.feedback_by_label[at] / most, count(table.feedback_by_label[at]))),
        element("p", { class: "note" }, table.recalibration
          ? `Feedback shows new kinds of mistake, so labels are recalibrated at ${percent(table.recalibration)} strength.`
          : "Labels are recalibrated once feedback shows new kinds of mistake.")),
      card("Latest drift report", ...reportSummary(table.report))));
}
