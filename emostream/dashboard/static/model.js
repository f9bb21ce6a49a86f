// How well the model does on the analysts' own labels, and what their feedback has changed.

import { linkTo } from "./address.js";
import { usePoll } from "./api.js";
import { count, percent, plural, when } from "./format.js";
import { Card, Failure, Label, Meter, html } from "./ui.js";
import { Withdrawals } from "./withdrawals.js";

const VERDICTS = {
  better: "Your feedback has made the model better on your posts.",
  worse: "The model does worse with your feedback than without it. Look for labels that are wrong, and withdraw them.",
  unclear: "Your feedback has made no clear difference so far.",
  "too few": "That is too few to say whether feedback has helped. It takes about 100.",
};

function Outcome({ posts, rates: { recall, precision } }) {
  const found = Math.round((recall ?? 0) * posts);
  return html`
    <td>
      ${posts > 0 && html`<b>found ${count(found)}</b>, missed ${count(posts - found)}<i class="bar" style=${{ "--share": found / posts }}></i>`}
      <small>${precision === null ? "never gave this label" : `${percent(precision)} right when it gave this label`}</small>
    </td>`;
}

function Scores({ scores }) {
  const rows = Object.entries(scores.labels).filter(([, { posts, model }]) => posts || model.precision !== null);
  return html`
    <table class="scores">
      <thead><tr><th scope="col">You said</th><th scope="col">The model alone</th><th scope="col">With your feedback</th></tr></thead>
      <tbody>
        ${rows.map(([label, { posts, enough, model, feedback }]) => html`
          <tr data-label=${label}>
            <th scope="row"><${Label} name=${label} /><small>${plural(posts, "post")}${!enough && ", too few to rely on"}</small></th>
            <${Outcome} posts=${posts} rates=${model} /><${Outcome} posts=${posts} rates=${feedback} />
          </tr>`)}
      </tbody>
    </table>`;
}

function Quality({ scores: { sampled, picked } }) {
  return html`
    <${Card} id="quality" title="How well is it doing on your posts?">
      ${sampled.posts ? html`
        <p class="lead">You have labelled ${plural(sampled.posts, "random post")}. ${VERDICTS[sampled.verdict]}</p>
        <${Scores} scores=${sampled} />`
      : html`<p class="lead">Nobody knows yet. <a ...${linkTo({ view: "review", queue: null })}>Label a random sample</a> to find out.</p>`}
      ${picked.posts > 0 && html`
        <h3>Posts that you picked</h3>
        <p class="muted">People pick the posts that are wrong, so these ${count(picked.posts)} make the model look worse than it is.</p>
        <${Scores} scores=${picked} />`}
      ${sampled.posts + picked.posts > 0 && html`<p class="muted">Each post was scored before the model learned from it.</p>`}
    <//>`;
}

function band(edges, index, unit) {
  if (!edges.length) return `any ${unit}`;
  const edge = (at) => Math.round(edges[at] * 10) / 10;
  if (index === 0) return `${unit} ≤ ${edge(0)}`;
  return index === edges.length ? `${unit} > ${edge(index - 1)}` : `${unit} ${edge(index - 1)} to ${edge(index)}`;
}

function Competence({ table: { trunk, regions, competence, weights }, labels }) {
  const perLength = regions.ambiguity_edges[0].length + 1;
  const kindOf = (bucket, length = Math.floor(bucket / perLength)) => html`
    ${band(regions.length_edges, length, "words")}<br />${band(regions.ambiguity_edges[length], bucket % perLength, "ambiguity")}`;
  return html`
    <div class="scrolls" tabindex="0">
      <table class="competence">
        <caption>The ${trunk} encoder</caption>
        <thead><tr>${["Posts", "Member", "Weight", ...labels].map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
        ${competence.map((members, bucket) => html`
          <tbody>${members.map((scores, member) => html`
            <tr class=${weights[bucket][member] ? "chosen" : ""}>
              ${member === 0 && html`<th rowspan=${members.length} scope="rowgroup">${kindOf(bucket)}</th>`}
              <td>m${member}</td><td>${weights[bucket][member] ? percent(weights[bucket][member]) : "–"}</td>
              ${scores.map((score) => html`<td>${(100 * score).toFixed(1)}</td>`)}
            </tr>`)}
          </tbody>`)}
      </table>
    </div>`;
}

function Feedback({ feedback }) {
  const most = Math.max(1, ...Object.values(feedback.by_label));
  return html`
    <${Card} title="Feedback" aside=${html`<span id="feedback-count" class="muted">${plural(feedback.feedback, "post")}</span>`}>
      ${Object.entries(feedback.by_label).map(([label, posts]) => html`<${Meter} name=${label} share=${posts / most} text=${count(posts)} />`)}
      ${Object.entries(feedback.tags).map(([tag, { yes, no }]) => html`<p><bdi class="tag">${tag}</bdi> ${count(yes)} yes, ${count(no)} no</p>`)}
      <p class=${feedback.has_moved ? "notice" : "muted"}>
        ${feedback.has_moved ? `Feedback now changes the labels of about ${percent(feedback.moved)} of ordinary posts, so the chart can shift with no change in mood.`
          : "Feedback changes posts like the ones that you labelled, and has left ordinary posts almost as they were."}
      </p>
    <//>`;
}

const Retraining = ({ report }) => html`
  <${Card} title="Retraining">
    ${report ? html`
      <p>${when(report.time)}: ${report.reason}</p>
      ${report.comparison && html`<p>${report.comparison.meaning}</p>`}
      ${report.drift && html`<p>Recent posts ${report.drift.drifted ? "have drifted from" : "are close to"} those that the model was trained on.</p>`}
      <a href="api/report" target="_blank">Open the full report</a>`
    : html`<p class="muted">No report yet. The trainer writes one at each cycle.</p>`}
  <//>`;

export function Model() {
  const { data, error } = usePoll("model", 3000);
  return html`
    <div id="model" class="columns">
      <div class="column">
        ${error && html`<${Failure} what="The model’s figures" error=${error} />`}
        ${data ? html`
          <${Quality} scores=${data.feedback.scores} />
          <details class="card">
            <summary>Competence table of model ${data.version}</summary>
            <p class="muted">
              The model is a team of members, and for each kind of post those in bold answer. A cell says how often a member is
              right about a label, in percent. Saying “no” to a rare label is nearly always right, so these figures are high even for
              a label that is often missed: they only serve to rank the members.
            </p>
            ${data.feedback.tables.map((table) => html`<${Competence} table=${table} labels=${data.labels} />`)}
          </details>` : !error && html`<p class="empty">Loading…</p>`}
      </div>
      <div class="column">
        ${data && html`<${Feedback} feedback=${data.feedback} />`}
        <${Withdrawals} />
        ${data && html`<${Retraining} report=${data.retraining} />`}
      </div>
    </div>`;
}
