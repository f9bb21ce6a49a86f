// Views, filters and polling.

import { drawAlerts, openAlert } from "./alerts.js";
import { drawChart } from "./chart.js";
import { drawModel } from "./model.js";
import { moveFocus, postItem } from "./posts.js";
import { api, byId, element, empty, filters, state } from "./shared.js";

const VIEWS = ["live", "review", "model"];
const FEED_POSTS = 50;
const view = () => VIEWS.find((name) => location.hash === `#${name}`) ?? "live";
let feed = { query: null, after: 0 };

function setStatus(kind, text, banner = "") {
  byId("status").className = kind;
  byId("status").textContent = text;
  byId("banner").textContent = banner;
  byId("banner").hidden = !banner;
  document.body.classList.toggle("stale", kind === "down");
}

function showFailure(error) {
  byId("login").hidden = error.status !== 401;
  if (error.status === 401) setStatus("down", "Locked");
  else setStatus("down", "Disconnected", "The dashboard does not answer, so this page is out of date. Trying again.");
}

async function refreshOverview() {
  const overview = await api(`overview?${filters()}`);
  byId("login").hidden = true;
  if (overview.labels.join() !== state.labels.join()) {
    state.labels = overview.labels;
    byId("filters").emotion.replaceChildren(
      element("option", { value: "" }, "All emotions"),
      ...state.labels.map((label) => element("option", {}, label)),
      element("option", { value: "?" }, "not read"));
  }
  const minutes = Math.round(overview.idle_seconds / 60);
  if (overview.catching_up) setStatus("waiting", "Catching up");
  else if (overview.idle_seconds === null) setStatus("waiting", "No posts yet", "No predictions have arrived. Is a worker running, and are posts being sent?");
  else if (overview.silent) setStatus("silent", "Feed silent", `No posts for ${minutes} min. This is an outage, not calm.`);
  else setStatus("live", "Live");
  const chosen = Object.fromEntries(filters());
  drawAlerts(overview, chosen);
  if (view() === "live") drawChart(overview, chosen, openAlert);
  if (view() === "model") await drawModel();
}

async function refreshFeed() {
  const list = byId("feed");
  const query = String(filters());
  // Rows must not move under the pointer or the keyboard.
  const isInUse = list.querySelector(".post:hover, .post:focus-visible") && query === feed.query;
  byId("paused").hidden = !isInUse;
  if (view() !== "live" || isInUse || !state.labels.length) return;
  const after = query === feed.query ? feed.after : 0;
  const { posts, last } = await api(`posts?${query}&after=${after}`);
  if (!after) list.replaceChildren();
  feed = { query, after: last < after ? 0 : last }; // It counts anew after a restart.
  list.querySelector(".empty")?.remove();
  list.prepend(...posts.map(postItem));
  [...list.children].slice(FEED_POSTS).forEach((item) => item.remove());
  if (!list.children.length) list.append(empty("No posts match.", "li"));
}

async function fillQueue() {
  if (!state.labels.length) await refreshOverview();
  const { posts } = await api(`queue?${filters()}`);
  const more = element("button", { onclick: () => fillQueue().catch(showFailure) }, "Draw more posts");
  byId("queue").replaceChildren(
    ...posts.map(postItem),
    ...(posts.length ? [] : [empty("No unreviewed posts match.", "li")]),
    element("li", { class: "more", tabindex: -1, onfocus: () => more.focus() }, more));
  byId("queue").querySelector(".post")?.focus();
}

function showView() {
  for (const name of VIEWS) {
    byId(name).hidden = name !== view();
    document.querySelector(`nav [href="#${name}"]`).setAttribute("aria-current", name === view());
  }
  byId("filters").hidden = view() === "model";
  byId("export").href = `api/export?${filters()}`;
  (view() === "review" ? fillQueue() : refreshOverview()).catch(showFailure);
}

async function suggestGroups() {
  const { groups } = await api(`groups?${filters()}`);
  byId("groups").replaceChildren(...groups.map((name) => element("option", { value: name })));
}

async function logIn(event) {
  event.preventDefault();
  const field = event.target.token;
  const response = await fetch("login", { method: "POST", body: field.value });
  field.value = "";
  field.placeholder = response.ok ? "" : "That is not the token";
  showView();
}

async function poll(refresh, milliseconds) {
  await refresh().catch(showFailure);
  setTimeout(poll, milliseconds, refresh, milliseconds);
}

addEventListener("hashchange", showView);
addEventListener("keydown", moveFocus);
byId("login").addEventListener("submit", logIn);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("change", showView);
for (const event of ["focus", "input"]) {
  byId("filters").group.addEventListener(event, () => suggestGroups().catch(showFailure));
}
showView();
poll(refreshOverview, 1500);
poll(refreshFeed, 300);
