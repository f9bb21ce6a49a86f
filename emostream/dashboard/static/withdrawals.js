// Withdrawing many corrections together: one analyst's, or those of a range of time.

import { api, usePoll } from "./api.js";
import { plural, toIso, when } from "./format.js";
import { Card, Failure, html, useState } from "./ui.js";

export function Withdrawals() {
  const { data, error } = usePoll("analysts", 3000);
  const [step, setStep] = useState({});
  const failed = (error) => setStep({ message: `${error.status === 504 ? "Not confirmed" : "Not withdrawn"}: ${error.message}.` });

  function propose(event) {
    event.preventDefault();
    const { by, from, to } = event.target;
    const time = (field) => (field.value ? toIso(new Date(field.value) / 1000) : null);
    const chosen = { by: JSON.parse(by.value), start: time(from), end: time(to) };
    if (Object.values(chosen).every((value) => value === null)) return setStep({ message: "Choose an analyst, a time, or both." });
    api("withdraw-many", { ...chosen, dry_run: true }).then(({ posts }) => setStep(posts ? { chosen, posts } : { message: "No labels match." }), failed);
  }
  const confirm = () => api("withdraw-many", step.chosen)
    .then(({ posts }) => setStep({ message: `Withdrew the labels of ${plural(posts, "post")}.` }), failed);

  const analysts = data?.analysts ?? [], nameOf = (by) => by || "(no name)";
  return html`
    <${Card} id="withdrawals" title="Who labelled">
      ${error && html`<${Failure} what="The analysts" error=${error} />`}
      ${data && !analysts.length && html`<p class="muted">No correction stands.</p>`}
      ${analysts.map(({ by, posts, last }) => html`<p><b><bdi>${nameOf(by)}</bdi></b> <span class="muted">${plural(posts, "post")}, the last at ${when(last)}</span></p>`)}
      ${analysts.length > 0 && html`
        <h3>Withdraw together</h3>
        <form class="fields" onSubmit=${propose} onInput=${() => setStep({})}>
          <label>Analyst
            <select name="by">
              <option value="null">Anyone</option>
              ${analysts.map(({ by }) => html`<option key=${by} value=${JSON.stringify(by)}>${nameOf(by)}</option>`)}
            </select>
          </label>
          <label>Given from <input name="from" type="datetime-local" /></label>
          <label>Given until <input name="to" type="datetime-local" /></label>
          <button>Withdraw…</button>
        </form>`}
      <div role="status">
        ${step.message && html`<p class="notice">${step.message}</p>`}
        ${step.chosen && html`
          <p class="notice">This cannot be undone.${" "}
            <button class="danger" onClick=${confirm}>Withdraw the labels of ${plural(step.posts, "post")}</button>${" "}
            <button onClick=${() => setStep({})}>Cancel</button>
          </p>`}
      </div>
    <//>`;
}
