// The whole view is in the address, so a reload, Back and a shared link all show the same thing.

import { toIso } from "./format.js";
import { useEvent } from "./ui.js";

export const VIEWS = ["live", "review", "model"];
export const FILTERS = ["q", "group", "emotion", "fine", "tag", "lang", "corrected", "copies_of"];
export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, null]));

export function useAddress() {
  useEvent(window, "popstate");
  const view = VIEWS.find((name) => location.hash === `#${name}`) ?? VIEWS[0];
  return { ...Object.fromEntries(new URLSearchParams(location.search)), view };
}

/** The present address with some parameters changed. An empty one is removed. */
export function link({ view, ...changes }) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    value ? address.searchParams.set(name, value) : address.searchParams.delete(name);
  }
  if (view) address.hash = view;
  return address.href;
}

export function go(changes, { replace = false } = {}) {
  if (link(changes) === location.href) return;
  history[replace ? "replaceState" : "pushState"](null, "", link(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** For a link within the page, which can still be opened in a new tab. */
export const linkTo = (changes) => ({
  href: link(changes),
  onClick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  },
});

export const between = (start, end) => ({
  seconds: null, start: toIso(Math.max(0, Math.floor(start))), end: toIso(Math.ceil(end)),
});

export const periodRange = ({ start, end }) => between(start - (start % 60), end + 60 - (end % 60));

export const query = (parameters) => String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
