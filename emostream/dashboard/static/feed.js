// The list of posts. It follows the stream until the reader touches it, and then holds still.

import { go, query } from "./address.js";
import { api, useRepeat } from "./api.js";
import { count, plural } from "./format.js";
import { Keys, PostList, refreshed } from "./post.js";
import { Card, Failure, html, useLayoutEffect, useRef, useState } from "./ui.js";

const MOST_REFRESHED = 1000;
// A finger gives no warning before it lands, so there the list never moves by itself.
const isTouchScreen = matchMedia("(hover: none)");

export function Feed({ filters, labels, isCovered }) {
  const path = `posts?${query({ ...filters, fold: !filters.copies_of })}`;
  const [state, setState] = useState({});
  const [turns, setTurns] = useState(0);
  const scroller = useRef(), wasTouched = useRef(false);
  const list = state.path === path ? state : {};
  const update = (change) => setState((before) => (before.path === path ? { ...before, ...change(before) } : before));
  const hold = () => { wasTouched.current = true; };
  const isHeld = () => wasTouched.current || isTouchScreen.matches || scroller.current.matches(":hover") || scrollY > 0;
  if (isCovered) hold();

  useLayoutEffect(() => {
    wasTouched.current = false;
    scroller.current.scrollTop = 0;
  }, [path, turns]);

  useRepeat(async (isCurrent) => {
    const isFresh = list.turns !== turns || !list.posts?.length;
    try {
      if (isFresh || !isHeld()) {
        const page = await api(path);
        if (isCurrent() && (isFresh || !isHeld())) setState({ ...page, path, turns });
        return;
      }
      const ids = list.posts.slice(-MOST_REFRESHED).map((post) => post.id);
      const [arrived, found] = await Promise.all([api(`${path}&limit=0&after=${list.last}`), api("lookup", { ids })]);
      const asked = new Set(ids);
      if (!isCurrent()) return;
      update(({ posts }) => {
        const now = refreshed(posts, found.posts);
        return { posts: posts.map((post, at) => (asked.has(post.id) ? now[at] : post)), arrived: arrived.total, error: null };
      });
    } catch (error) {
      if (isCurrent()) setState((before) => ({ ...(before.path === path && before), path, error }));
    }
  }, `${turns} ${path}`, 1500);

  async function loadOlder() {
    hold();
    update(() => ({ isLoading: true }));
    try {
      let page = { posts: [], cursor: list.cursor };
      // A stretch of nothing but reposts gives an empty page.
      while (page.cursor && !page.posts.length) page = await api(`${path}&cursor=${page.cursor}`);
      update(({ posts, cursor }) => (cursor === list.cursor ? { posts: [...posts, ...page.posts], cursor: page.cursor } : {}));
    } catch (error) {
      update(() => ({ error }));
    }
    update(() => ({ isLoading: false }));
  }

  function showNew() {
    setTurns(turns + 1);
    if (scroller.current.getBoundingClientRect().top < 0) scroller.current.parentNode.scrollIntoView();
  }

  const aside = html`
    <span id="total" class="muted">${list.posts && `${count(list.total)} matching`}</span>
    ${list.arrived > 0 && html`<button class="primary arrivals" onClick=${showNew}>${plural(list.arrived, "new post")}</button>`}`;
  return html`
    <${Card} id="feed" title="Posts" aside=${aside}>
      <div class="scroller" ref=${scroller} onScroll=${(event) => event.target.scrollTop && hold()} onPointerDown=${hold} onFocusIn=${hold}>
        ${list.error && html`<${Failure} what="Posts" error=${list.error} />`}
        ${list.is_exact === false && html`
          <p class="notice">These words are too common to check their order in so many posts. Narrow the range to match the exact phrase.</p>`}
        ${filters.copies_of && html`
          <p class="notice">These are the copies of one text. <button class="quiet" onClick=${() => go({ copies_of: null })}>Show all posts</button></p>`}
        ${list.posts ? html`<${PostList} posts=${list.posts} labels=${labels} />` : !list.error && html`<p class="empty">Loading…</p>`}
        ${list.posts?.length === 0 && html`<p class="empty">No kept post matches this range and these filters.</p>`}
        ${list.cursor && html`
          <p class="more"><button disabled=${list.isLoading} onClick=${loadOlder}>Load older posts</button></p>`}
      </div>
      <${Keys} />
    <//>`;
}
