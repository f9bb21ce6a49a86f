import { postItem } from "./posts.js";
import { api, byId, count, element, empty, showDialog, tag, when } from "./shared.js";

let drawn = null;

const headline = (alert) => alert.kind === "silence"
  ? ["Feed went silent"]
  : ["Surge in ", tag(alert.emotion), alert.group && ` in ${alert.group}`];

const figures = (alert) => alert.kind === "silence"
  ? `No posts after ${when(alert.since)}`
  : `${count(alert.observed)} posts since ${when(alert.since)}, where ${alert.expected < 1 ? "under 1 is" : `${count(alert.expected)} are`} usual`;

export function drawAlerts(overview, chosen) {
  const alerts = overview.alerts.filter((alert) =>
    (!chosen.group || !alert.group || alert.group === chosen.group)
    && (!chosen.emotion || !alert.emotion || alert.emotion === chosen.emotion));
  const isRecent = (alert) => Date.parse(alert.time) / 1000 > overview.end - 3600;
  const recent = overview.alerts.filter(isRecent).length;
  document.title = recent ? `(${recent}) emostream` : "emostream";
  const key = alerts.map((alert) => alert.id + isRecent(alert)).join();
  if (key === drawn) return; // Redrawing would take the keyboard's focus away.
  drawn = key;
  byId("alerts").replaceChildren(...alerts.map((alert) => element("li", {},
    element("button", { class: isRecent(alert) ? "alert recent" : "alert", onclick: () => openAlert(alert) },
      element("b", {}, headline(alert)),
      element("time", {}, when(alert.time)),
      element("span", {}, figures(alert))))));
  if (!alerts.length) byId("alerts").append(empty("No alerts.", "li"));
}

export async function openAlert(alert) {
  const body = element("div");
  showDialog("alert-dialog", element("span", {}, headline(alert)), element("p", {}, figures(alert)), body);
  if (alert.kind === "silence") {
    return body.append("Check the workers and whatever feeds them. No surge can be seen without posts.");
  }
  const { posts, terms } = await api(`alert?id=${encodeURIComponent(alert.id)}`).catch(() => ({ posts: [], terms: [] }));
  const examples = alert.examples.map((example) => element("li", { class: "post" }, example.text ?? example.id));
  body.append(
    element("h3", {}, "Terms that set them apart"),
    terms.length
      ? element("p", { class: "terms" }, terms.map(([term, posts]) => element("span", {}, term, element("small", {}, posts))))
      : empty("Too few posts to tell."),
    element("h3", {}, posts.length ? "Posts" : "Examples"),
    element("ul", { class: "posts" }, posts.length ? posts.map(postItem) : examples));
}
