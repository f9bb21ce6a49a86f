// The alerts of a range, and one alert with its notes.

import { NO_FILTERS, between, go, linkTo, query } from "./address.js";
import { api, usePoll } from "./api.js";
import { analyst } from "./corrections.js";
import { count, plural, span, toSeconds, when } from "./format.js";
import { PostList } from "./post.js";
import { Card, Dialog, Failure, Label, html, useState } from "./ui.js";

const FEWEST_SHOWN = 2, MOST_SHOWN = 4;
const MARKS = { acknowledged: "Acknowledged", dismissed: "Dismissed as false", new: "Reopened" };

// The rules go by the posts' own times, so an alert stays open if a replay ends in the middle of it.
const isOngoing = (alert) => alert.status === "open" && (alert.kind === "silence" || Date.now() / 1000 - toSeconds(alert.until) < 6 * 3600);
export const needsAttention = (alert) => isOngoing(alert) && alert.state === "new";

function Title({ alert }) {
  const subject = alert.is_tag ? html`<bdi class="tag">${alert.emotion}</bdi>` : html`<${Label} name=${alert.emotion} />`;
  const what = { surge: html`Surge in ${subject}`, volume: "Rise in volume", silence: "The feed fell silent" }[alert.kind];
  return html`${what}${alert.group && html` in <bdi>${alert.group}</bdi>`}`;
}

function summary(alert) {
  const during = isOngoing(alert) ? `since ${when(alert.since)}` : `from ${span(alert.since, alert.until)}`;
  if (alert.kind === "silence") return `No posts ${during}`;
  const usual = alert.expected < 1 ? "under 1" : count(alert.expected);
  return `${plural(alert.observed, "post")} ${during}, where ${usual} would be usual`;
}

const Badges = ({ alert }) => html`
  <span class="badge ${alert.status}">${isOngoing(alert) ? "Ongoing" : alert.status === "open" ? "No end seen" : "Ended"}</span>
  ${alert.state !== "new" && html`<span class="badge">${MARKS[alert.state]}</span>`}`;

const Rows = ({ alerts }) => html`
  <ul class="alerts">
    ${alerts.map((alert) => html`
      <li key=${alert.id}>
        <a class="alert ${alert.state} ${alert.status}" ...${linkTo({ alert: alert.id })}>
          <b><${Title} alert=${alert} /></b>
          <span class="badges"><${Badges} alert=${alert} /></span>
          <span class="summary">${summary(alert)}${alert.terms.length > 0 && html` · <bdi>${alert.terms.slice(0, 4).join(", ")}</bdi>`}</span>
        </a>
      </li>`)}
  </ul>`;

/** Why there is no alert to show. It says "no alerts" only when that is known to be so. */
function nothingBecause(data, status, group) {
  if (!data.is_known_group) return `No post has had the group “${group}”, so nothing is known about it. Choose one of the suggested names.`;
  if (!status.is_connected) return "Kafka does not answer, so there may be alerts that have not been raised.";
  if (status.is_catching_up) return "Still catching up with the topic. Alerts may yet appear.";
  if (data.others.some((alert) => isOngoing(alert) && alert.state !== "dismissed")) return "None for this range and group, but one is ongoing elsewhere.";
  if (!status.is_ready) return "Too few posts so far to tell a surge.";
  return `No alerts in this range${group ? " for this group" : ""}.`;
}

export function Alerts({ polled: { data, error }, status, group, isPast, onMore }) {
  const [showsAll, setShowsAll] = useState(false);
  const byUrgency = (alerts) => alerts.toSorted((a, b) => needsAttention(b) - needsAttention(a));
  const firstOf = (alerts, fewest) => alerts.filter((alert, at) => showsAll || at < fewest || (at < MOST_SHOWN && needsAttention(alert)));
  // A range in the past is read from its start, as a story is.
  const inside = byUrgency((isPast ? data?.alerts.toReversed() : data?.alerts) ?? []);
  const shown = firstOf(inside, FEWEST_SHOWN);
  const shownOthers = firstOf(byUrgency(data?.others ?? []), FEWEST_SHOWN - inside.length);
  const hidden = data ? data.total + data.others_total - shown.length - shownOthers.length : 0;
  return html`
    <${Card} id="alerts" title="Alerts" aside=${data?.total > 0 && html`<span class="muted">${count(data.total)} in this range</span>`}>
      ${error && html`<${Failure} what="Alerts" error=${error} />`}
      ${!error && (!inside.length || !data.is_known_group) && html`<p class="empty">${data ? nothingBecause(data, status, group) : "Loading…"}</p>`}
      <${Rows} alerts=${shown} />
      ${shownOthers.length > 0 && html`<h3>Outside this range${group && " or group"}</h3><${Rows} alerts=${shownOthers} />`}
      ${hidden > 0 && html`<button class="quiet" onClick=${() => (showsAll ? onMore() : setShowsAll(true))}>Show ${count(hidden)} more</button>`}
    <//>`;
}

/** The list's view of an alert: its range, its group, and its emotion or tag. */
function viewOf(alert, changes = {}) {
  const range = between(toSeconds(alert.since), toSeconds(alert.until) + 1);
  const subject = alert.emotion && { [alert.is_tag ? "tag" : "emotion"]: alert.emotion };
  return { ...NO_FILTERS, ...range, ...(isOngoing(alert) && { end: null }), group: alert.group, ...subject, ...changes };
}

function Work({ alert, onSaved }) {
  const [text, setText] = useState("");
  const [{ isSending, error }, setSaving] = useState({});
  async function send(state) {
    setSaving({ isSending: true });
    try {
      await api("note", { id: alert.id, state, text, by: analyst.name });
      setText("");
      setSaving({});
      onSaved();
    } catch (error) {
      setSaving({ error });
    }
  }
  const mark = (state, name, style) => html`<button class=${style} disabled=${isSending} onClick=${() => send(state)}>${name}</button>`;
  return html`
    <h3>Notes</h3>
    <ul class="notes">
      ${alert.notes.map((note) => html`
        <li>
          <span class="byline"><bdi>${note.by ?? "someone"}</bdi><time>${when(note.time)}</time>${note.state && html`<b>${MARKS[note.state]}</b>`}</span>
          ${note.text && html`<p dir="auto">${note.text}</p>`}
        </li>`)}
    </ul>
    <textarea aria-label="Note" placeholder="What others should know" rows="2" maxlength="4000" value=${text}
      onInput=${(event) => setText(event.target.value)}></textarea>
    <div class="buttons">
      ${alert.state === "new" ? [mark("acknowledged", "Acknowledge", "primary"), mark("dismissed", "Dismiss as false")] : mark("new", "Reopen")}
      <button disabled=${isSending || !text.trim()} onClick=${() => send(null)}>Add note</button>
    </div>
    ${error && html`<p class="notice bad" role="alert">Not saved: ${error.message}.</p>`}`;
}

export function AlertDetail({ id, status, reportLink }) {
  const { data, error, reload } = usePoll(`alert?${query({ id })}`, 2000);
  const alert = data?.alert;
  const open = (changes) => linkTo({ ...viewOf(alert, changes), alert: null, view: "live" });
  const everyEmotion = { emotion: null, tag: null };
  return html`
    <${Dialog} id="alert" title=${alert ? html`<${Title} alert=${alert} />` : "Alert"} onClose=${() => go({ alert: null })}>
      ${error && html`<${Failure} what="The alert" error=${error} />`}
      ${alert && html`
        <p class="lead">${summary(alert)}.</p>
        <p class="byline">
          <span class="badges"><${Badges} alert=${alert} /></span>
          <span>raised ${when(alert.time, { withZone: true })}</span>
          ${alert.kind !== "silence" && html`<span>reposts count once</span>`}
        </p>
        <div class="buttons">
          <a class="button primary" ...${open()}>Read its posts</a>
          <a class="button" ...${open({ ...everyEmotion, ...between(toSeconds(alert.since) - 900, toSeconds(alert.since) + 3600) })}>Read that hour</a>
          <a class="button" target="_blank" href=${reportLink(viewOf(alert, everyEmotion))}>Situation report</a>
        </div>
        ${alert.terms.length > 0 && html`
          <h3>Top terms</h3>
          <p class="terms">${alert.terms.map((term) => html`<a class="chip" dir="auto" ...${open({ ...everyEmotion, q: term })}>${term}</a>`)}</p>`}
        <${Work} alert=${alert} onSaved=${reload} />
        ${alert.examples.some((example) => example.text) && html`
          <h3>Most telling</h3>
          <ul class="examples">
            ${alert.examples.map(({ id, text }) => html`<li><a class="text" dir="auto" ...${linkTo({ post: id })}>${text}</a></li>`)}
          </ul>`}
        ${data.posts.length > 0 && html`<h3>How it began</h3><${PostList} posts=${data.posts} labels=${status.labels} />`}`}
    <//>`;
}
