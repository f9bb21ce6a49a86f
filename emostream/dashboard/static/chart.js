// Posts over time: a row for each emotion, on one time axis. Dragging chooses a range.

import { between, go } from "./address.js";
import { count, duration, percent, plural, span, toDate, toSeconds, when } from "./format.js";
import { Card, Failure, html, tint, useState } from "./ui.js";

const DAY = 86400;
const TICKS = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 30 * DAY, 91 * DAY, 365 * DAY];
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function ticks(start, end) {
  const most = innerWidth < 600 ? 3.5 : 5;
  const step = TICKS.find((size) => (end - start) / size <= most) ?? Math.ceil((end - start) / most / DAY) * DAY;
  const offset = toDate(start).getTimezoneOffset() * 60, found = [];
  for (let time = Math.ceil((start - offset) / step) * step + offset; time < end; time += step) {
    const date = toDate(time), isDay = step >= DAY || date.getHours() + date.getMinutes() + date.getSeconds() === 0;
    const options = { month: "short", ...(end - start > 300 * DAY ? { year: "numeric" } : { day: "numeric" }) };
    found.push({ time, text: isDay ? date.toLocaleDateString("en-GB", options) : when(time, { day: false, seconds: step < 60 }) });
  }
  return found;
}

function Row({ name, counts, total, floor, at, emotion }) {
  const most = Math.max(floor, 1, ...counts), isAll = name === "all";
  const bars = counts.map((posts, step) => (posts ? `M${step + 0.08},100v${-Math.max(2, (100 * posts) / most)}h0.84V100z` : "")).join("");
  const figure = at === null ? (isAll ? count(total) : percent(sum(counts) / (total || 1))) : count(counts[at]);
  return html`
    <div class="chart-row ${isAll ? "all" : ""}" data-label=${name} style=${tint(name)}>
      <button class="row-name" aria-pressed=${!isAll && emotion === name} title=${isAll ? "Show every emotion" : "Show only these posts"}
        onClick=${() => go({ emotion: isAll || emotion === name ? null : name })}>
        <b>${{ all: "all posts", unread: "not read" }[name] ?? name}</b> <span>${figure}</span>
      </button>
      <svg viewBox="0 0 ${counts.length} 100" preserveAspectRatio="none" role="img"
        aria-label="${plural(sum(counts), "post")}, and at most ${count(Math.max(...counts))} in one step"><path d=${bars} /></svg>
      <span class="scale" aria-hidden="true">${count(most)}</span>
    </div>`;
}

function Plot({ series, labels, alerts, emotion }) {
  const [pointer, setPointer] = useState(null); // Shares of the width: where it is, and where it went down.
  const { start, step, counts, total } = series;
  const steps = counts.all.length, end = start + steps * step;
  const place = (time) => Math.min(1, Math.max(0, (time - start) / (end - start)));
  const stretch = (from, to) => ({ left: `${100 * from}%`, width: `${100 * (to - from)}%` });
  const stepAt = (share) => Math.min(steps - 1, Math.floor(share * steps));
  const shareOf = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
  };
  const chosen = pointer && [stepAt(Math.min(pointer.at, pointer.from ?? 1)), stepAt(Math.max(pointer.at, pointer.from ?? 0)) + 1];
  const range = chosen?.map((at) => start + at * step);

  function press(event) {
    if (event.button) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    setPointer({ at: shareOf(event), from: shareOf(event) });
  }
  function release(event) {
    if (pointer?.from === undefined) return;
    const [first, last] = [pointer.from, shareOf(event)].map(stepAt).sort((a, b) => a - b);
    // A tap shows the figures of one step, as hovering does with a mouse.
    if (first === last && event.pointerType === "touch") return setPointer({ at: pointer.at });
    setPointer(null);
    go(between(start + first * step, start + (last + 1) * step));
  }
  const names = [...new Set(["all", ...labels, ...Object.keys(counts).filter((name) => sum(counts[name]))])];
  return html`
    <div class="chart">
      ${names.map((name) => html`
        <${Row} key=${name} name=${name} counts=${counts[name] ?? counts.all.map(() => 0)} total=${total} emotion=${emotion}
          floor=${Math.ceil(Math.max(...counts.all) / 4)} at=${pointer && pointer.from === undefined ? chosen[0] : null} />`)}
      <div class="overlay" onPointerDown=${press} onPointerUp=${release} onPointerCancel=${() => setPointer(null)}
        onPointerMove=${(event) => { const at = shareOf(event); setPointer((before) => ({ ...before, at })); }}
        onPointerLeave=${(event) => event.pointerType !== "touch" && setPointer(null)}>
        ${alerts.filter(({ time }) => toSeconds(time) >= start && toSeconds(time) <= end).map((alert) => html`
          <i class="marker alert-marker" style=${{ left: `${100 * place(toSeconds(alert.time))}%` }}></i>`)}
        ${Object.values(series.models).filter((time) => time >= start && time <= end).map((time) => html`
          <i class="marker model-marker" style=${{ left: `${100 * place(time)}%` }}></i>`)}
        ${chosen && html`<i class="chosen" style=${stretch(chosen[0] / steps, chosen[1] / steps)}></i>`}
      </div>
      <div class="axis" aria-hidden="true">
        ${ticks(start, end).map(({ time, text }) => html`<span style=${{ left: `${100 * place(time)}%` }}>${text}</span>`)}
      </div>
    </div>
    <p class="legend">
      ${range ? html`<b>${span(...range)}</b>` : html`
        <span>Drag to zoom. A bar is ${duration(step)}, and each row has its own scale.</span>
        <span><b class="alert-key">▼</b> alert · ◆ new model</span>`}
    </p>`;
}

export function Chart({ polled: { data, earlier, error }, status, alerts, emotion }) {
  const series = data ?? (!error && earlier);
  return html`
    <${Card} id="chart" title="Posts over time" aside=${data && html`<span id="chart-total" class="muted">${plural(data.total, "post")}</span>`}>
      ${error && html`<${Failure} what="The chart" error=${error} />`}
      ${data?.reaches_past_kept && html`
        <p class="notice">This range reaches past what is kept: posts stay for up to ${duration(status.keep_posts_days * DAY)}.${" "}
          ${data.archived ? `The chart still counts ${plural(data.archived, "older post")} that the list and the export cannot show.`
            : "Older posts are counted only by group and emotion, so with these filters they are missing."}</p>`}
      ${series ? html`<div class=${data && !error ? "" : "stale"}><${Plot} series=${series} labels=${status.labels} alerts=${alerts} emotion=${emotion} /></div>`
        : !error && html`<p class="empty">Loading…</p>`}
    <//>`;
}
