// One post: why it has its labels, and the controls to correct and tag it.

import { go } from "./address.js";
import { api, usePoll } from "./api.js";
import { canLearn, setTag, stateOf, useCorrections } from "./corrections.js";
import { languageName, percent } from "./format.js";
import { Byline, Choices, Saving, Text, labelByKey, whyUnread } from "./post.js";
import { Dialog, Failure, Meter, html, tint, useEffect, useState } from "./ui.js";

const MOST_TAG_LETTERS = 40;

function Words({ post, label }) {
  const [answer, setAnswer] = useState({});
  useEffect(() => {
    const body = { text: post.text, label, group: post.group && String(post.group), lang: post.lang };
    api("explain", body).then(setAnswer, (error) => setAnswer({ error }));
  }, [post.text, label]);
  if (answer.error) return html`<${Failure} what="The words behind “${label}”" error=${answer.error} />`;
  const strongest = Math.max(0.3, ...(answer.words ?? []).map(([, weight]) => weight));
  const marked = answer.words?.map(([word, weight]) => [
    weight > strongest / 4 ? html`<mark style=${{ ...tint(label), "--share": weight / strongest }}>${word}</mark>` : word, " ",
  ]);
  return html`<h3>Words behind “${label}”</h3><p class="words" dir="auto">${marked ?? "Weighing the words…"}</p>`;
}

function Tags({ post, known }) {
  const { tags, feedback } = stateOf(post);
  function add(event) {
    event.preventDefault();
    const typed = event.target.tag.value.trim().replace(/\s+/g, " ");
    if (typed) setTag(post, known.find((tag) => tag.toLowerCase() === typed.toLowerCase()) ?? typed, true);
    event.target.reset();
  }
  const said = (tag) => (Object.hasOwn(feedback?.tags ?? {}, tag) ? feedback.tags[tag] : null);
  return html`
    <h3>Tags</h3>
    <ul class="tag-list">
      ${[...new Set([...known, ...Object.keys(tags)])].sort().map((tag) => html`
        <li key=${tag} role="group" aria-label=${tag}>
          <bdi class="tag">${tag}</bdi>
          <span class="muted">${Object.hasOwn(post.tags ?? {}, tag) && `the model says ${percent(post.tags[tag])}`}</span>
          <button aria-pressed=${said(tag) === true} onClick=${() => setTag(post, tag, true)}>Yes</button>
          <button aria-pressed=${said(tag) === false} onClick=${() => setTag(post, tag, false)}>No</button>
        </li>`)}
    </ul>
    <form class="inline" onSubmit=${add}>
      <input name="tag" aria-label="New tag" placeholder="New tag, such as “rumour”" maxlength=${MOST_TAG_LETTERS} autocomplete="off" />
      <button>Add tag</button>
    </form>`;
}

function Scores({ title, scores }) {
  const rows = Object.entries(scores ?? {}).sort((a, b) => b[1] - a[1]);
  return rows.length > 0 && html`
    <h3>${title}</h3>${rows.map(([name, score]) => html`<${Meter} name=${name} share=${score} text=${percent(score)} />`)}`;
}

function Post({ post, status }) {
  useCorrections();
  useEffect(() => {
    const dialog = document.getElementById("post"), listener = (event) => labelByKey(event, post, status.labels);
    dialog.addEventListener("keydown", listener);
    return () => dialog.removeEventListener("keydown", listener);
  }, [post, status.labels]);
  return html`
    <p class="text whole" dir="auto"><${Text} post=${post} /></p>
    <div class="byline">
      <${Byline} post=${post} />
      ${post.lang && html`<span>${languageName(String(post.lang))}</span>`}
      ${/^https?:\/\//.test(post.link) && html`<a href=${post.link} target="_blank" rel="noopener noreferrer">Open the original</a>`}
    </div>
    ${!post.labels.length && html`<p class="notice">${whyUnread(post)}</p>`}
    ${post.truncated && html`<p class="notice">This post is long, and only its start was read.</p>`}
    <h3>Labels</h3>
    <${Choices} post=${post} labels=${status.labels} isOpen />
    <p class="byline"><${Saving} post=${post} /></p>
    ${canLearn(post) && html`<${Tags} post=${post} known=${status.tags} />`}
    ${post.text && post.labels.map((label) => html`<${Words} key=${label} post=${post} label=${label} />`)}
    <div class="pair">
      <div><${Scores} title="Scores" scores=${post.scores} /></div>
      <div><${Scores} title="Finer emotions" scores=${post.fine} /></div>
    </div>
    <details>
      <summary>Technical details</summary>
      <p class="muted">Post <bdi>${post.id}</bdi>, read by model ${String(post.model)}, with an ambiguity of ${post.ambiguity ?? "none"}.</p>
      <${Scores} title="Members chosen" scores=${post.members} />
    </details>`;
}

export function PostDetail({ id, status }) {
  const { data, error } = usePoll("lookup", 2000, { ids: [id] });
  const post = data?.posts.at(-1);
  return html`
    <${Dialog} id="post" title="Post" onClose=${() => go({ post: null })}>
      ${error && html`<${Failure} what="The post" error=${error} />`}
      ${post ? html`<${Post} post=${post} status=${status} />`
        : !error && html`<p class="empty">${data ? "This post was deleted, or is no longer kept." : "Loading…"}</p>`}
    <//>`;
}
