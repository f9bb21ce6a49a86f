// Labelling posts in batches: a random sample, or the posts that would teach the model most.

import { linkTo, query } from "./address.js";
import { api, usePoll } from "./api.js";
import { batches, stateOf, useCorrections } from "./corrections.js";
import { Keys, PostList, refreshed } from "./post.js";
import { Card, Failure, html, useEffect, useEvent, useState } from "./ui.js";

const QUEUES = {
  random: {
    name: "Random sample",
    about: "These are drawn at random, so your labels show how well the model does, and teach it about the whole stream. Agreeing counts as much as correcting.",
  },
  informative: {
    name: "Would teach most",
    about: "The model is least sure of these. Your labels teach it about posts like them, and are kept apart from the random sample’s scores.",
  },
};

function Queue({ kind, scope, labels }) {
  useEvent(window, "storage");
  useCorrections();
  const [{ isDrawing, error }, setDrawing] = useState({});
  const { ids = [], scope: drawnFrom } = batches.get(kind) ?? {};
  const polled = usePoll("lookup", 2000, { ids });
  const posts = polled.data ? refreshed(ids.map((id) => ({ id, key: id })), polled.data.posts).filter((post) => !post.isGone) : [];
  const done = posts.filter((post) => stateOf(post).feedback?.labels).length;

  async function draw() {
    setDrawing({ isDrawing: true });
    try {
      const { posts: drawn } = await api(`queue?${query({ ...scope, kind })}`);
      batches.set(kind, { ids: drawn.map((post) => post.id), scope: query(scope) });
      setDrawing({});
    } catch (error) {
      setDrawing({ error });
    }
  }
  const hasLoaded = Boolean(polled.data);
  useEffect(() => {
    if (hasLoaded && !posts.length) draw();
  }, [hasLoaded, posts.length === 0, query(scope)]);
  useEffect(() => {
    // Never out of a field, where the next key would then label a post.
    if (document.activeElement.matches("input, select, textarea") || document.querySelector("dialog")) return;
    document.querySelector("#review .post:not(.labelled)")?.focus();
  }, [hasLoaded && ids.join()]);

  const failure = error ?? polled.error;
  return html`
    <p class="muted">${QUEUES[kind].about}</p>
    ${posts.length > 0 && html`
      <p class="progress"><progress aria-label="Progress" value=${done} max=${posts.length}></progress> <b id="progress">${done} of ${posts.length} labelled</b></p>`}
    ${posts.length > 0 && drawnFrom !== query(scope) && html`
      <p class="notice">This batch is from another range or group. <button class="quiet" onClick=${draw}>Draw from this one</button></p>`}
    ${failure && html`<${Failure} what="Posts to review" error=${failure} />`}
    <${PostList} posts=${posts} labels=${labels} isReview />
    <p class="more">
      ${!posts.length && !failure && html`
        <span class="empty">${isDrawing || !hasLoaded ? "Drawing posts…" : "This range and group have no post left that was not already served."}</span>`}
      <button class=${done === posts.length ? "primary" : ""} disabled=${isDrawing} onClick=${draw}>Draw new posts</button>
    </p>`;
}

export function Review({ address, scope, labels }) {
  const kind = Object.hasOwn(QUEUES, address.queue) ? address.queue : "random";
  const tabs = html`
    <nav class="segments" aria-label="Queues">
      ${Object.entries(QUEUES).map(([queue, { name }]) => html`<a aria-current=${queue === kind} ...${linkTo({ queue })}>${name}</a>`)}
    </nav>`;
  return html`
    <${Card} id="review" title="Review" aside=${tabs}>
      <${Queue} key=${kind} kind=${kind} scope=${scope} labels=${labels} />
      <${Keys} isReview />
    <//>`;
}
