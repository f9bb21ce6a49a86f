// What every part of the page uses. Text only ever enters it as text nodes, never as markup.

const SVG_TAGS = new Set(["svg", "g", "rect", "line", "text", "path", "title"]);
// Okabe and Ito's colours. A label's name always stands beside its colour.
const COLOURS = {
  anger: "#d55e00", disgust: "#009e73", fear: "#cc79a7", joy: "#e69f00",
  neutral: "#8a94a0", sadness: "#0072b2", surprise: "#56b4e9",
};

export const state = { labels: [] };
export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export function colour(label) {
  if (Object.hasOwn(COLOURS, label)) return COLOURS[label];
  const palette = Object.values(COLOURS);
  return palette[state.labels.indexOf(label) % palette.length] ?? "var(--volume)";
}

export const tag = (label) => element("span", { class: "tag", "--colour": colour(label) }, label);
export const empty = (text, name = "p") => element(name, { class: "empty" }, text);
export const count = (number) => Math.round(number).toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(share && share < 0.0995 ? 1 : 0)}%`;

export function when(time, { seconds = false, date = false } = {}) {
  const moment = new Date(typeof time === "number" ? time * 1000 : time);
  if (!time || Number.isNaN(moment.getTime())) return "";
  const showDate = date || moment.toDateString() !== new Date().toDateString();
  return moment.toLocaleString([], {
    ...(showDate && { month: "short", day: "numeric" }),
    hour: "2-digit", minute: "2-digit", ...(seconds && { second: "2-digit" }), hourCycle: "h23",
  });
}

export function meter(label, share, text, barColour = colour(label)) {
  return element("div", { class: "meter" },
    element("span", {}, label),
    element("i", { "--colour": barColour, "--share": Math.min(share, 1) }),
    element("span", {}, text));
}

export function filters(extra = {}) {
  return new URLSearchParams({ ...Object.fromEntries(new FormData(byId("filters"))), ...extra });
}

export async function api(path, body) {
  const sending = body && {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}`, { ...sending, signal: AbortSignal.timeout(15000) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}

export function showDialog(id, title, ...content) {
  const dialog = byId(id);
  const close = element("button", { onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(element("div", {}, element("h2", {}, title, close), ...content));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  if (!dialog.open) dialog.showModal();
}
