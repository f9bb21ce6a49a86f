// A post in a list. Its labels are the buttons that correct it.

import { go, linkTo } from "./address.js";
import {
  agree, canLearn, chooseLabel, dismissError, lastEdited, retry, stateOf, useCorrections, withdraw,
} from "./corrections.js";
import { count, languageName, when } from "./format.js";
import { html, tint, useState } from "./ui.js";

export function whyUnread(post) {
  if (post.status === "empty") return "Not read: it has no words or emoji once links and handles are taken out.";
  if (post.status !== "unsupported_language") return "Not read.";
  const language = post.lang ? `It was taken for ${languageName(String(post.lang))}, which` : "It is in a language that";
  return `Not read. ${language} the model does not know.`;
}

export const Text = ({ post }) => post.text ?? html`<i>The workers leave the text out.</i>`;

export function Byline({ post }) {
  const isMisdated = post.time && Math.abs(new Date(post.time) / 1000 - post.filed_at) > 1;
  return html`
    ${[post.author, post.group].filter(Boolean).map((name) => html`<bdi>${String(name)}</bdi>`)}
    <time title=${when(post.filed_at, { seconds: true, withZone: true })}>${when(post.filed_at, { seconds: true })}</time>
    ${isMisdated && when(post.time) && html`<span>dated ${when(post.time, { withZone: true })}</span>`}
    ${post.edited_at && html`<span>edited</span>`}`;
}

export function Choices({ post, labels, isOpen }) {
  const [adds, setAdds] = useState(false);
  const [wasOpened, setOpened] = useState(false);
  const state = stateOf(post), open = isOpen || wasOpened;
  const names = [...new Set([...labels, ...state.labels])];
  const choose = (event, label) => {
    // On a narrow screen only the post's own labels show, and a tap on one brings out the rest.
    if (!open && event.currentTarget.parentNode.querySelector(".opener").checkVisibility()) return setOpened(true);
    chooseLabel(post, label, adds || event.shiftKey);
    setAdds(false);
  };
  return html`
    <div class="choices ${open ? "open" : ""}" role="group" aria-label="Labels">
      ${names.map((label, at) => html`
        <button class="chip" style=${tint(label)} aria-pressed=${state.labels.includes(label)} aria-label=${label}
          aria-keyshortcuts=${at < 9 ? at + 1 : undefined} tabindex=${isOpen ? 0 : -1} disabled=${!canLearn(post)}
          onClick=${(event) => choose(event, label)}>${at < 9 && html`<kbd>${at + 1}</kbd>`}${label}</button>`)}
      ${canLearn(post) && html`
        <button class="chip adder" aria-pressed=${adds} aria-label="Add or remove a second label" tabindex=${isOpen ? 0 : -1}
          title="The next label is added or removed, as with Shift" onClick=${() => setAdds(!adds)}>+<span> add</span></button>`}
      <button class="opener quiet" disabled=${!canLearn(post)} onClick=${() => setOpened(true)}>Correct</button>
    </div>`;
}

export function Saving({ post }) {
  const { feedback, isSending, error, isMine, wasOverwritten, replaced } = stateOf(post);
  function action(name, run) {
    const press = (event) => {
      event.target.closest(".post, dialog").focus({ preventScroll: true }); // The button is about to go.
      run(post);
    };
    return html` <button class="quiet" onClick=${press}>${name}</button>`;
  }
  const said = ({ by, labels }) => `${by ?? "someone"}’s ${labels?.join(" and ") ?? "tags"}`;
  let content;
  if (isSending) content = "Saving…";
  else if (error) {
    const isConflict = error.status === 409;
    content = html`
      <b class="failed">${error.status === 504 ? "Not confirmed" : "Not saved"}: ${error.message}.</b>
      ${action(isConflict ? "Use mine" : "Retry", retry)}${action(isConflict ? "Keep theirs" : "Discard", dismissError)}`;
  } else if (feedback) {
    const who = html`<bdi>${feedback.by ?? "someone"}</bdi>, ${when(feedback.time)}`;
    const isChanged = feedback.labels && feedback.labels.toSorted().join() !== post.labels.toSorted().join();
    content = html`
      ${isMine ? html`<b class="done">✓ Saved</b>${replaced && `, in place of ${said(replaced)}`}`
        : wasOverwritten ? html`<b class="failed">Changed after you by ${who}</b>`
        : html`${!feedback.labels ? "Tagged" : isChanged ? "Corrected" : "Confirmed"} by ${who}`}
      ${isChanged && post.labels.length > 0 && ` · the model said ${post.labels.join(", ")}`}${action("Withdraw", withdraw)}`;
  } else if (wasOverwritten) content = html`<b class="failed">Your correction was withdrawn by someone else.</b>`;
  return html`<span class="saving" role="status">${content}</span>`;
}

/** Whether the key was one of those that label a post. A held key counts once. */
export function labelByKey(event, post, labels) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return false;
  const label = labels[/^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1] - 1];
  if (event.repeat || !canLearn(post)) return false;
  const { feedback, labels: shown } = stateOf(post);
  if (label) chooseLabel(post, label, event.shiftKey);
  else if (event.key === "y" && shown.length && !feedback?.labels) agree(post);
  else if (event.key === "u" && feedback) withdraw(post);
  else return false;
  return true;
}

function moveFocus(row, step) {
  const next = row[step > 0 ? "nextElementSibling" : "previousElementSibling"];
  (next ?? (step > 0 ? row.parentNode.nextElementSibling?.querySelector("button") : null))?.focus();
}

function PostRow({ post, labels, isReview }) {
  const { tags, feedback } = stateOf(post);
  function onKeyDown(event) {
    const row = event.currentTarget, wasTaken = !post.isGone && labelByKey(event, post, labels);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "j" || event.key === "k") moveFocus(row, event.key === "j" ? 1 : -1);
    else if (event.key === "Enter" && event.target === row) go({ post: post.id });
    else if (isReview && event.key === "y" && !event.repeat) moveFocus(row, 1);
    else if (isReview && event.key === "u" && !event.repeat && !wasTaken) undoTheLast(row.parentNode);
    else if (!wasTaken) return;
    event.preventDefault();
    event.stopPropagation();
  }
  const confirm = (event) => {
    agree(post);
    moveFocus(event.target.closest(".post"), 1);
  };
  if (post.isGone) {
    return html`<li class="post gone" tabindex="0" onKeyDown=${onKeyDown}>This post was deleted, or is no longer kept.</li>`;
  }
  return html`
    <li class="post ${feedback ? "labelled" : ""}" tabindex="0" data-id=${post.id} onKeyDown=${onKeyDown}>
      <a class="text" dir="auto" tabindex="-1" ...${linkTo({ post: post.id })}><${Text} post=${post} /></a>
      <div class="byline">
        <${Byline} post=${post} />
        ${post.copies > 1 && html`<a ...${linkTo({ copies_of: post.fingerprint })}>${count(post.copies)} copies</a>`}
        ${!post.labels.length && html`<span title=${whyUnread(post)}>not read</span>`}
        ${Object.keys(tags).filter((tag) => tags[tag]).map((tag) => html`<bdi class="tag">${tag}</bdi>`)}
        <${Saving} post=${post} />
      </div>
      <div class="row-actions">
        <${Choices} post=${post} labels=${labels} isOpen=${isReview} />
        ${isReview && html`<button class="agree" disabled=${Boolean(feedback?.labels)} onClick=${confirm}><kbd>y</kbd>Agree</button>`}
      </div>
    </li>`;
}

/** `y` has moved on by then, so `u` on an unlabelled post means the one that was just labelled. */
function undoTheLast(list) {
  const post = lastEdited(), row = [...list.children].find((item) => item.dataset.id === post?.id);
  if (!row || !stateOf(post).feedback) return;
  withdraw(post);
  row.focus();
}

export function PostList({ posts, labels, isReview = false }) {
  useCorrections();
  return html`
    <ul class="posts">
      ${posts.map((post) => html`<${PostRow} key=${post.key ?? post.seq} post=${post} labels=${labels} isReview=${isReview} />`)}
    </ul>`;
}

/** The same rows in the same places, each as the server has it now. */
export function refreshed(rows, found) {
  const byId = Map.groupBy(found, (post) => post.id);
  return rows.map((row) => {
    const versions = byId.get(row.id) ?? [];
    const now = versions.find((post) => post.seq === row.seq) ?? versions.at(-1);
    return { id: row.id, isGone: !now, ...now, copies: row.copies, key: row.key ?? row.seq };
  });
}

export const Keys = ({ isReview }) => html`
  <p class="keys">
    <span><kbd>j</kbd><kbd>k</kbd> move</span><span><kbd>1</kbd>–<kbd>9</kbd> set a label</span>
    <span><kbd>Shift</kbd> adds one</span><span><kbd>y</kbd> agree${isReview && " and go on"}</span>
    <span><kbd>u</kbd> withdraw</span><span><kbd>Enter</kbd> open</span>
  </p>`;
