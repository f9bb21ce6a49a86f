// The range and the filters. They live in the address, and these controls only change that.

import { FILTERS, NO_FILTERS, between, go, linkTo, periodRange, query } from "./address.js";
import { api } from "./api.js";
import { duration, languageName, plural, span, toField, toSeconds, when } from "./format.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";

const PRESETS = [300, 900, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400];
const MORE = ["fine", "tag", "lang", "corrected"];
const SEARCH_HELP = 'All the words must be there. Also: flood OR fire, "main street", -drill, evac*';

/** What is being typed is left alone until the address changes. */
function Field({ value = "", ...properties }) {
  const input = useRef();
  useLayoutEffect(() => { input.current.value = value; }, [value]);
  return html`<input ref=${input} autocomplete="off" ...${properties} />`;
}

function Choice({ title, name, all, options, value = "", text = (option) => option, ...properties }) {
  return html`
    <label ...${properties}>${title}
      <select value=${value} onChange=${(event) => go({ [name]: event.target.value })}>
        <option value="">${all}</option>
        ${[...new Set([...options, value])].filter(Boolean).map((option) => html`<option value=${option}>${text(option)}</option>`)}
      </select>
    </label>`;
}

function Group({ value }) {
  const [names, setNames] = useState([]);
  const suggest = (event) => api(`groups?${query({ group: event.target.value })}`).then(({ groups }) => setNames(groups), () => {});
  return html`
    <label>Group
      <${Field} type="search" list="groups" placeholder="All groups" value=${value} onFocus=${suggest}
        onInput=${(event) => (event.target.value ? suggest(event) : go({ group: null }))}
        onChange=${(event) => go({ group: event.target.value.trim() })} />
      <datalist id="groups">${names.map((name) => html`<option value=${name}></option>`)}</datalist>
    </label>`;
}

function RangeFields({ start, end }) {
  const [problem, setProblem] = useState("");
  function apply(event) {
    event.preventDefault();
    const [from, to] = [event.target.from, event.target.to].map((field) => new Date(field.value) / 1000);
    setProblem(from < to ? "" : "The end must be after the start.");
    if (from < to) go(between(from, to));
  }
  return html`
    <form class="fields" onSubmit=${apply}>
      <label>From <${Field} name="from" type="datetime-local" required value=${toField(start)} /></label>
      <label>To <${Field} name="to" type="datetime-local" required value=${toField(end)} /></label>
      <button>Apply</button>
      ${problem && html`<b class="failed" role="alert">${problem}</b>`}
    </form>`;
}

/** The first and last second of a range, with its open ends closed. */
function edges(range, { now, periods }) {
  const end = range.end ? toSeconds(range.end) : now;
  const start = range.start ? toSeconds(range.start) : range.seconds ? end - range.seconds : periods[0]?.start ?? now - 3600;
  return Number.isFinite(start + end) ? [start, end] : [now - 3600, now];
}

export function Filters({ address, range, status, actions }) {
  const [showsMore, setShowsMore] = useState(MORE.some((name) => address[name]));
  const [editedFrom, setEditedFrom] = useState(null); // The range when its fields were opened.
  const [start, end] = edges(range, status), length = end - start;
  const isLive = address.view === "live", isCustom = Boolean(range.start || range.end);
  const shift = (from, to) => go(to >= status.now ? { start: null, end: null, seconds: Math.round(to - from) } : between(from, to));
  const elsewhere = status.periods.filter((period) => period.end <= start || period.start >= end).toSorted((a, b) => b.posts - a.posts);
  function choosePreset({ target: { value } }) {
    setEditedFrom(value === "custom" ? [start, end] : null);
    if (value !== "custom") go({ seconds: value, start: null, end: null });
  }
  const search = (event) => {
    event.preventDefault();
    go({ q: event.target.q.value.trim() });
  };
  return html`
    <section id="filters" class=${showsMore || address.emotion ? "more-shown" : ""} aria-label="Filters">
      <div class="fields">
        ${isLive && html`
          <form class="search" role="search" onSubmit=${search}>
            <label>Search
              <${Field} name="q" type="search" dir="auto" placeholder="Words in any language" title=${SEARCH_HELP} value=${address.q}
                enterkeyhint="search" onInput=${(event) => event.target.value || go({ q: null })} />
            </label>
            <button>Find</button>
          </form>`}
        <label>Time
          <select value=${isCustom || editedFrom ? "custom" : String(range.seconds ?? "all")} onChange=${choosePreset}>
            ${[...new Set([...PRESETS, Number(range.seconds)])].filter(Boolean).sort((a, b) => a - b).map((seconds) => html`
              <option value=${seconds}>Last ${duration(seconds).replace(/^1 /, "")}</option>`)}
            <option value="all">All that is kept</option>
            <option value="custom">From … to …</option>
          </select>
        </label>
        <${Group} value=${address.group} />
        ${isLive && html`
          <${Choice} class="secondary" title="Emotion" name="emotion" all="All emotions" options=${[...status.labels, "unread"]} value=${address.emotion}
            text=${(name) => (name === "unread" ? "not read" : name)} />
          <button class="more-button" aria-label="More filters" aria-expanded=${showsMore} onClick=${() => setShowsMore(!showsMore)}>
            More${MORE.some((name) => address[name]) && ` (${MORE.filter((name) => address[name]).length})`}
          </button>
          <div class="buttons actions">${actions}</div>`}
      </div>
      ${isLive && showsMore && html`
        <div class="fields">
          <${Choice} title="Fine label" name="fine" all="All fine labels" options=${status.fine_labels} value=${address.fine} />
          <${Choice} title="Tag" name="tag" all="All tags" options=${status.tags} value=${address.tag} />
          <${Choice} title="Language" name="lang" all="All languages" options=${status.languages} value=${address.lang} text=${languageName} />
          <${Choice} title="Labelled by" name="corrected" all="Anyone" options=${["true"]} value=${address.corrected} text=${() => "An analyst"} />
          <p class="muted help">Search: ${SEARCH_HELP}</p>
        </div>`}
      ${(isCustom || editedFrom) && html`
        <${RangeFields} start=${range.start ? start : editedFrom?.[0] ?? start} end=${range.end ? end : editedFrom?.[1] ?? end - (end % 3600) + 3600} />`}
      <div class="range">
        <b id="range">${range.end ? span(start, end, { withZone: true }) : `${when(start, { withZone: true })} to now`}</b>
        <span class="steps">
          <button class="quiet" onClick=${() => shift(start - length, start)}>‹ Earlier</button>
          <button class="quiet" disabled=${!range.end} onClick=${() => shift(end, end + length)}>Later ›</button>
          <button class="quiet" onClick=${() => shift(start - length, end + length)}>Zoom out</button>
          ${isLive && FILTERS.some((name) => address[name]) && html`<button class="quiet" onClick=${() => go(NO_FILTERS)}>Clear filters</button>`}
        </span>
        ${elsewhere.length > 0 && html`
          <span class="muted periods">Also kept:
            ${elsewhere.slice(0, 3).map((period) => html`
              <a ...${linkTo(status.now - period.end < 3600 ? { start: null, end: null, seconds: 3600 } : periodRange(period))}>
                ${plural(period.posts, "post")} from ${when(period.start)}
              </a>`)}
          </span>`}
      </div>
    </section>`;
}
