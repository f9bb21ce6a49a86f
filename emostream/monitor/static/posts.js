// A post in a list: its labels are the buttons that correct it.

import { api, colour, element, empty, meter, percent, showDialog, state, when } from "./shared.js";

const UNREAD = { empty: "nothing to read", unsupported_language: "not in English" };
const taught = new Map(); // By post id, the labels that were sent from this page.

export function postItem(post) {
  const item = element("li", { class: "post", tabindex: 0, "data-id": post.id });
  const note = element("span", { class: "saved", role: "status" });
  const canLearn = post.labels.length > 0 && Boolean(post.text);
  const current = () => taught.get(post.id) ?? post.labels;

  async function save(labels) {
    note.textContent = "Saving";
    try {
      await api(labels ? "feedback" : "withdraw", { id: post.id, text: post.text, labels });
      labels ? taught.set(post.id, labels) : taught.delete(post.id);
      show();
    } catch (error) {
      note.replaceChildren(element("b", { class: "failed" }, `Not saved: ${error.message}`));
    }
  }
  function choose(label, adds) {
    const others = current().filter((name) => name !== label);
    const labels = !adds ? [label] : current().includes(label) ? others : [...others, label];
    if (labels.length) save(labels);
  }
  const buttons = state.labels.map((label, index) => element("button", {
    class: "tag", "--colour": colour(label), title: `Key ${index + 1}`, tabindex: -1,
    onclick: (event) => choose(label, event.shiftKey),
  }, label));
  function show() {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", current().includes(state.labels[at])));
    const undo = element("button", { class: "link", onclick: () => save(null) }, "undo");
    note.replaceChildren(...(taught.has(post.id) ? ["✓ Saved ", undo] : []));
  }

  item.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter" && event.target === item) { event.preventDefault(); openPost(post); }
    if (!canLearn) return;
    const label = state.labels[/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] - 1];
    if (label) choose(label, event.shiftKey);
    if (event.key === "y") save(current());
    if (event.key === "u" && taught.has(post.id)) save(null);
    const isAnswered = event.key === "y" || (label && !event.shiftKey);
    if (isAnswered && item.closest("#queue")) item.nextElementSibling?.focus();
  });
  const fixed = post.labels.length ? post.labels.join(", ") : UNREAD[post.status] ?? "not read";
  item.append(
    element("p", { class: "text", dir: "auto", onclick: () => openPost(post) },
      post.text ?? "(text left out)"),
    element("div", { class: "about" },
      element("span", { class: "choices" }, canLearn ? buttons : element("i", {}, fixed)),
      note,
      element("time", {}, [post.group, when(post.time, { seconds: true })].filter(Boolean).join(" · "))));
  show();
  return item;
}

export function moveFocus(event) {
  const step = { j: "nextElementSibling", k: "previousElementSibling" }[event.key];
  if (!step || event.target.matches("input, select")) return;
  const here = document.activeElement.closest(".post");
  const area = document.querySelector("dialog[open]") ?? document.querySelector(".view:not([hidden])");
  (here && area.contains(here) ? here[step] : area.querySelector(".post"))?.focus();
}

async function openPost(post) {
  const meters = (values) => Object.entries(values ?? {}).sort((a, b) => b[1] - a[1])
    .map(([name, value]) => meter(name, value, percent(value)));
  const section = (title, rows) => rows.length > 0 && element("section", {}, element("h3", {}, title), rows);
  const drivers = element("div", { class: "drivers" });
  showDialog("post-dialog", "Post",
    element("p", { class: "text", dir: "auto" }, post.text ?? "(text left out)"),
    drivers,
    element("div", { class: "pair" },
      section("Scores", meters(post.scores)),
      element("div", {}, section("Members chosen", meters(post.members)), section("Finer emotions", meters(post.fine)))),
    element("p", { class: "note" },
      `${post.id} · model ${post.model} · ambiguity ${post.ambiguity ?? "none"}`,
      post.truncated && " · only its start was read"));
  try {
    for (const label of post.text ? post.labels : []) {
      const { words } = await api("explain", { text: post.text, label });
      const strongest = Math.max(0.5, ...words.map(([, weight]) => weight));
      const marked = words.flatMap(([word, weight]) => [
        weight > strongest / 4
          ? element("mark", { "--colour": colour(label), "--share": weight / strongest }, word) : word,
        " ",
      ]);
      drivers.append(element("h3", {}, `Words behind “${label}”`), element("p", { dir: "auto" }, marked));
    }
  } catch (error) {
    drivers.append(empty(`The words could not be weighed: ${error.message}`));
  }
}
