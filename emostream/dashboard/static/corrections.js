// Saving corrections. The server is the truth; this holds only what is on its way there.

import { api } from "./api.js";
import { useEvent } from "./ui.js";

const changed = new EventTarget();
const edits = new Map(); // By post id.
const announce = () => changed.dispatchEvent(new Event("change"));
const age = (known) => Number(known?.feedback_revision?.split("-")[2] ?? -1);

export const analyst = {
  get name() { return localStorage.getItem("emostream.name") ?? ""; },
  set name(name) { localStorage.setItem("emostream.name", name.trim()); },
};

/** The `ids` that Review has drawn, and from which `scope`. They are shared by this browser's tabs, and outlast a reload. */
export const batches = {
  get: (kind) => JSON.parse(localStorage.getItem(`emostream.batch.${kind}`)),
  set: (kind, batch) => localStorage.setItem(`emostream.batch.${kind}`, JSON.stringify(batch)),
};

export const useCorrections = () => useEvent(changed, "change");
export const canLearn = (post) => Boolean(post.text?.trim());
export const lastEdited = () => [...edits.values()].at(-1)?.post;

/** What the server last said, whether with the post or in answer to a save. */
function stored(post) {
  const answer = edits.get(post.id)?.answer;
  return age(answer) > age(post) ? answer : post;
}

/** The feedback to show, the labels and tags that follow from it, and how its saving stands. */
export function stateOf(post) {
  const edit = edits.get(post.id), known = stored(post);
  const feedback = edit?.isSending ? edit.wanted : known.feedback;
  const modelTags = Object.fromEntries(Object.keys(post.tags ?? {}).map((tag) => [tag, true]));
  const hasArrived = edit?.error && age(known) > edit.ageAtFailure && isSame(known.feedback, edit.wanted);
  return {
    feedback,
    labels: feedback?.labels ?? post.labels,
    tags: { ...modelTags, ...feedback?.tags },
    isSending: edit?.isSending,
    error: hasArrived ? null : edit?.error,
    isMine: edit?.answer && edit.answer.feedback_revision === known.feedback_revision,
    wasOverwritten: edit?.answer?.feedback_revision && age(known) > age(edit.answer),
    replaced: edit?.replaced,
  };
}

export function chooseLabel(post, label, adds) {
  const { labels } = stateOf(post);
  const others = labels.filter((name) => name !== label);
  const chosen = !adds ? [label] : labels.includes(label) ? others : [...others, label];
  if (chosen.length) change(post, { labels: chosen });
}

export const agree = (post) => change(post, { labels: stateOf(post).labels });
export const setTag = (post, tag, applies) => change(post, { tags: { ...stateOf(post).feedback?.tags, [tag]: applies } });
export const withdraw = (post) => save(post, null);
export const retry = (post) => save(post, edits.get(post.id).wanted);

export function dismissError(post) {
  edits.get(post.id).error = null;
  announce();
}

function change(post, changes) {
  const { labels = null, tags = {}, sampled = false } = stateOf(post).feedback ?? {};
  const wasDrawn = batches.get("random")?.ids.includes(post.id) ?? false;
  save(post, { labels, tags, sampled: sampled || wasDrawn, by: analyst.name || null, ...changes });
}

function isSame(one, other) {
  const said = (feedback) => JSON.stringify([feedback?.labels?.toSorted(), Object.entries(feedback?.tags ?? {}).sort()]);
  return said(one) === said(other);
}

/** One request a post is in flight, and the latest wish follows it, so none overtakes another. */
async function save(post, wanted) {
  const edit = edits.get(post.id) ?? {};
  edits.delete(post.id);
  edits.set(post.id, Object.assign(edit, { post, wanted, error: null }));
  if (!edit.isSending) {
    const before = stored(post).feedback;
    edit.replaced = before && !stateOf(post).isMine && (before.by ?? "") !== analyst.name ? before : null;
    edit.isSending = true;
    announce();
    await sendAll(edit, stored(post).feedback_revision);
    edit.isSending = false;
  }
  announce();
}

async function sendAll(edit, replaces) {
  const { id, text, group } = edit.post;
  try {
    for (let sent; sent !== edit.wanted;) {
      sent = edit.wanted;
      const body = { id, replaces, ...(sent && { text, group: group ? String(group) : null, ...sent }) };
      const answer = await api(sent ? "feedback" : "withdraw", body);
      replaces = answer.feedback_revision;
      edit.answer = answer;
    }
  } catch (error) {
    Object.assign(edit, { error, ageAtFailure: age(stored(edit.post)) });
    if (error.status !== 409) return;
    // So that the row shows what the other analyst said, and a retry knowingly replaces that.
    const { posts } = await api("lookup", { ids: [id] }).catch(() => ({ posts: [] }));
    edit.answer = posts[0] ?? edit.answer;
  }
}

addEventListener("beforeunload", (event) => {
  if ([...edits.values()].some((edit) => edit.isSending)) event.preventDefault();
});
