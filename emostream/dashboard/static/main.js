// The frame of the page: signing in, the state of the feed, and the three views.

import { render } from "preact";
import { FILTERS, VIEWS, go, periodRange, query, useAddress } from "./address.js";
import { AlertDetail, Alerts, needsAttention } from "./alerts.js";
import { usePoll } from "./api.js";
import { Chart } from "./chart.js";
import { analyst } from "./corrections.js";
import { PostDetail } from "./detail.js";
import { Feed } from "./feed.js";
import { Filters } from "./filters.js";
import { count, duration, plural, zone } from "./format.js";
import { Model } from "./model.js";
import { Review } from "./review.js";
import { html, useEffect, useState } from "./ui.js";

const reportLink = (filters) => `api/situation?${query({ ...filters, zone })}`;

/** A kind, a word for the header, and what the banner says, if anything. */
function condition(status, error) {
  if (error?.status === 401) return ["waiting", "Locked"];
  if (error) return ["down", "Disconnected", "The dashboard does not answer, so this page is out of date. Trying again."];
  if (!status) return ["waiting", "Connecting"];
  if (!status.is_connected) return ["down", "No Kafka", "Kafka does not answer, so no post arrives and no alert can be raised."];
  if (status.is_catching_up) return ["waiting", "Catching up", status.lag_records > 0 && `Reading ${plural(status.lag_records, "earlier prediction")}. Counts and alerts are not up to date yet.`];
  if (!status.last_arrival) return ["waiting", "No posts yet", "No predictions have arrived. Is a worker running, and are posts being sent?"];
  const idle = status.now - status.last_arrival;
  if (status.is_silent) return ["down", "Feed silent", `No posts for ${duration(idle)}. This is an outage, not calm.`];
  return idle > 300 ? ["waiting", `Last post ${duration(idle)} ago`] : ["live", "Live"];
}

const clockWarning = ({ clock_offset: offset }) => offset !== 0
  && `The feed’s clock is off: its posts are dated ${duration(Math.abs(offset))} ${offset > 0 ? "ahead of" : "before"} their arrival.`;

function remarks({ late_posts: late, future_posts: future, model_problem: problem }) {
  return [
    late + future > 0 && `Late so far, and shown at their own time: ${plural(late, "post")}. Dated in the future, and shown at their arrival: ${count(future)}.`,
    problem && `The model did not load (${problem}). Alerts go on, but posts cannot be explained.`,
  ].filter(Boolean);
}

/** The range in the address. With none, the last hour, or a replay of older posts if that is all there is. */
function useRange({ start, end, seconds }, status) {
  const latest = status.periods.at(-1), isChosen = start || end || seconds;
  const replay = !isChosen && latest && status.last_arrival - latest.end > 3600 && periodRange(status.periods.toSorted((a, b) => a.posts - b.posts).at(-1));
  const hasEnded = Boolean(replay) && !status.is_catching_up && status.now - status.last_arrival > 10;
  // Once in the address, the replay stays in view when a live post arrives.
  useEffect(() => { if (hasEnded) go(replay, { replace: true }); }, [hasEnded]);
  if (start || end) return { start, end };
  return replay || { seconds: seconds === "all" ? null : seconds ?? 3600 };
}

function Live({ filters, scope, status, isCovered }) {
  const [limit, setLimit] = useState(50);
  const alerts = usePoll(`alerts?${query({ ...scope, limit })}`, 2000);
  const series = usePoll(`series?${query(filters)}`, 2000);
  const urgent = [...(alerts.data?.alerts ?? []), ...(alerts.data?.others ?? [])].filter(needsAttention).length;
  useEffect(() => {
    document.title = urgent ? `(${plural(urgent, "alert")}) emostream` : "emostream";
    return () => { document.title = "emostream"; };
  }, [urgent]);
  return html`
    <div id="live" class="columns">
      <div class="column">
        <${Alerts} polled=${alerts} status=${status} group=${scope.group} isPast=${Boolean(scope.end)} onMore=${() => setLimit(1000)} />
        <${Chart} polled=${series} status=${status} alerts=${alerts.data?.alerts ?? []} emotion=${filters.emotion} />
      </div>
      <${Feed} filters=${filters} labels=${status.labels} isCovered=${isCovered} />
    </div>`;
}

function Views({ address, status }) {
  const range = useRange(address, status), scope = { ...range, group: address.group };
  const filters = { ...range, ...Object.fromEntries(FILTERS.map((name) => [name, address[name]])) };
  const actions = html`
    <a class="button" target="_blank" href=${reportLink(filters)}>Situation report</a>
    <a class="button" download href="api/export?${query(filters)}">Export CSV</a>`;
  return html`
    ${address.view !== "model" && html`<${Filters} address=${address} range=${range} status=${status} actions=${actions} />`}
    ${address.view === "live" && html`<${Live} filters=${filters} scope=${scope} status=${status} isCovered=${Boolean(address.post || address.alert)} />`}
    ${address.view === "review" && html`<${Review} address=${address} scope=${scope} labels=${status.labels} />`}
    ${address.view === "model" && html`<${Model} />`}
    ${address.alert && html`<${AlertDetail} key=${`alert ${address.alert}`} id=${address.alert} status=${status} reportLink=${reportLink} />`}
    ${address.post && html`<${PostDetail} key=${`post ${address.post}`} id=${address.post} status=${status} />`}
    <footer>${remarks(status).map((remark) => html`<p>${remark}</p>`)}</footer>`;
}

function SignIn({ onDone }) {
  const [problem, setProblem] = useState("");
  async function submit(event) {
    event.preventDefault();
    const response = await fetch("login", { method: "POST", body: event.target.token.value }).catch(() => null);
    if (response?.ok) return onDone();
    setProblem(response?.status === 401 ? "That is not the token." : "The dashboard does not answer, or refuses this address.");
  }
  return html`
    <form id="sign-in" class="card" onSubmit=${submit}>
      <h2>Sign in</h2>
      <label>This dashboard needs its token <input type="password" name="token" autocomplete="current-password" required autofocus /></label>
      <button class="primary">Sign in</button>
      <b class="failed" role="alert">${problem}</b>
    </form>`;
}

function App() {
  const address = useAddress();
  const { data: status, error, reload } = usePoll("status", 2000);
  const [kind, word, banner] = condition(status, error);
  const isLocked = error?.status === 401, isOpen = status && !isLocked;
  const signOut = () => fetch("logout", { method: "POST" }).then(() => location.reload());
  return html`
    <header>
      <h1><img src="static/icon.svg" alt="" width="24" height="24" />emostream</h1>
      <nav aria-label="Views">
        ${isOpen && VIEWS.map((view) => html`<a href="#${view}" aria-current=${view === address.view && "page"}>${view[0].toUpperCase() + view.slice(1)}</a>`)}
      </nav>
      <p id="status" class=${kind} role="status">${word}</p>
      ${isOpen && html`
        <div class="account">
          <input aria-label="Your name" placeholder="Your name" title="Shown with your corrections and notes" maxlength="80" autocomplete="name"
            defaultValue=${analyst.name} onInput=${(event) => { analyst.name = event.target.value; }} />
          ${status.has_token && html`<button class="quiet" onClick=${signOut}>Sign out</button>`}
        </div>`}
    </header>
    <div role="alert">
      ${banner && html`<p class="banner ${kind}">${banner}</p>`}
      ${isOpen && clockWarning(status) && html`<p class="banner">${clockWarning(status)}</p>`}
    </div>
    <main class="view-${address.view} ${error && !isLocked ? "stale" : ""}">
      ${isLocked && html`<${SignIn} onDone=${reload} />`}
      ${isOpen && html`<${Views} address=${address} status=${status} />`}
    </main>`;
}

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const area = [...document.querySelectorAll("dialog")].at(-1) ?? document;
  const target = { j: ".post", k: ".post", "/": "[name=q]" }[event.key];
  if (!target) return;
  event.preventDefault();
  area.querySelector(target)?.focus();
});
render(html`<${App} />`, document.getElementById("app"));
