"""Reddit: comments and submissions, from its API, from Pushshift or in a table."""

import re
from collections.abc import Iterator

from emostream.sources.decoding import Document
from emostream.sources.fields import usual_values
from emostream.sources.platforms.nodes import Outcome, as_object, as_objects, unescaped

_GONE = re.compile(r"\[ ?(?:deleted|removed)(?: by .{1,200})? ?\]", re.IGNORECASE).fullmatch
# Not a spoiler (>!) or a face, such as >:( or >_<. Some exports spell a line break as \n.
_QUOTED_LINE = re.compile(r"(?:^|(?<=\\n)) {0,3}>(?![!:;=]|[_.]<).*?(?:\n|\\n|$)", re.MULTILINE)


def thing(thing: Document) -> Outcome:
    if thing["kind"] in ("t1", "t3"):
        return item(as_object(thing["data"]))
    return None if thing["kind"] in ("t2", "t4", "t5", "t6", "more") else {}


def item(item: Document) -> Outcome:
    if "title" not in item and "body" not in item and "selftext" not in item:
        return {}
    title = unescaped(item.get("title"))
    body = unescaped(item.get("selftext") or item.get("body") or usual_values(item).get("text"))
    if _GONE(title) or _GONE(body):
        title, body = ("" if _GONE(part) else part for part in (title, body))
        if not title and not body:
            return None
    if ">" in body:
        body = _QUOTED_LINE.sub("", body).strip()
    link = str(item.get("permalink") or "")
    return {
        "id": item.get("id"),
        "text": f"{title}\n{body}" if title and body else title or body,
        "time": item.get("created_utc"),
        "edited_at": item.get("edited") or None,
        "author": "" if item.get("author") == "[deleted]" else item.get("author"),
        "group": item.get("subreddit"),
        "link": f"https://www.reddit.com{link}" if link.startswith("/") else link,
    }


def listed_things(listing: Document) -> Iterator[Document]:
    """Each comment is followed by its replies."""
    for child in as_objects(as_object(listing.get("data")).get("children")):
        yield child
        yield from listed_things(as_object(as_object(child.get("data")).get("replies")))
