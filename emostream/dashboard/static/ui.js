// What every part of the page is built from. Preact only ever puts text into text nodes.

import { h } from "preact";
import htm from "./vendor/htm.js";
import { useEffect, useLayoutEffect, useRef, useState } from "./vendor/preact-hooks.js";

export { useEffect, useLayoutEffect, useRef, useState };
export const html = htm.bind(h);

// Okabe and Ito's colours. A label's name always stands beside its colour.
const COLOURS = {
  anger: "#d55e00", disgust: "#009e73", fear: "#cc79a7", joy: "#e69f00",
  neutral: "#8a94a0", sadness: "#0072b2", surprise: "#56b4e9",
};

export const tint = (label) => ({ "--colour": Object.hasOwn(COLOURS, label) ? COLOURS[label] : "var(--volume)" });

/** Draws the component again whenever `target` has an event of this name. */
export function useEvent(target, name) {
  const [, redraw] = useState(0);
  useLayoutEffect(() => {
    const listener = () => redraw((count) => count + 1);
    target.addEventListener(name, listener);
    return () => target.removeEventListener(name, listener);
  }, [target, name]);
}

export const Label = ({ name }) => html`<span class="chip on" style=${tint(name)}>${name}</span>`;

export const Card = ({ id, title, aside, children }) => html`
  <section class="card" id=${id} aria-label=${title}>
    <div class="card-head"><h2>${title}</h2>${aside}</div>
    ${children}
  </section>`;

export const Meter = ({ name, share, text }) => html`
  <div class="meter" style=${{ ...tint(name), "--share": Math.min(share, 1) }}>
    <span>${name}</span><i></i><span>${text}</span>
  </div>`;

export const Failure = ({ what, error }) => html`
  <p class="notice bad" role="alert">${what} could not be loaded: ${error.message}.</p>`;

export function Dialog({ id, title, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current.showModal();
    return () => setTimeout(() => opener?.focus({ preventScroll: true }));
  }, []);
  const cancel = (event) => {
    event.preventDefault();
    onClose();
  };
  return html`
    <dialog id=${id} tabindex="-1" ref=${dialog} aria-labelledby="${id}-title" onCancel=${cancel}
      onMouseDown=${(event) => event.target === dialog.current && onClose()}>
      <div class="dialog-head">
        <h2 id="${id}-title">${title}</h2>
        <button onClick=${onClose}>Close</button>
      </div>
      <div class="dialog-body">${children}</div>
    </dialog>`;
}
