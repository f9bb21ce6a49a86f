"""Bluesky: Jetstream's events, and the posts that its API gives."""

import re
from typing import Any

from emostream.sources.decoding import Document, whole_characters
from emostream.sources.fields import Values
from emostream.sources.platforms.nodes import Outcome, as_object, as_objects, as_text, deletion

_POST = "app.bsky.feed.post"
_URI = re.compile(r"at://([^/]+)/app\.bsky\.feed\.post/([^/]+)")


def jetstream(event: Document) -> Outcome:
    return _commit(as_object(event.get("commit")), event["did"], event["time_us"])


def jetstream_v2(message: Document) -> Outcome:
    event = as_object(message["payload"])
    return _commit(event, event.get("did"), event.get("time"))


def post_view(view: Document) -> Outcome:
    uri = _URI.fullmatch(str(view["uri"]))
    return _post(uri[1], uri[2], as_object(view["record"]), view["indexedAt"]) if uri else {}


def _commit(commit: Document, author: Any, seen_at: Any) -> Outcome:
    if commit.get("collection") != _POST:
        return None
    post = _post(author, commit.get("rkey"), as_object(commit.get("record")), seen_at)
    if commit.get("operation") == "delete":
        return deletion(post["id"], seen_at)
    if commit.get("operation") == "update":
        post["edited_at"] = seen_at
    return post


def _post(author: Any, key: Any, record: Document, seen_at: Any) -> Values:
    """The relay's time is used: `createdAt` is whatever the author's client claims."""
    return {
        "id": f"at://{author}/{_POST}/{key}",
        "text": _with_whole_links(as_text(record.get("text")), as_objects(record.get("facets"))),
        "time": seen_at,
        "lang": record.get("langs"),
        "author": author,
        "link": f"https://bsky.app/profile/{author}/post/{key}",
    }


def _with_whole_links(text: str, facets: list[Document]) -> str:
    """Restores links that a client cut to "example.com/so-happ...", which would read as words."""
    links = []
    for facet in facets:
        start, end = map(as_object(facet.get("index")).get, ("byteStart", "byteEnd"))
        for feature in as_objects(facet.get("features"))[:1]:
            uri = feature.get("uri")
            if isinstance(uri, str) and isinstance(start, int) and isinstance(end, int):
                links.append((start, end, whole_characters(uri).encode()))
    if not links:
        return text
    data, parts, done = whole_characters(text).encode(), [], 0
    for start, end, address in sorted(links):
        if done <= start < end <= start + len(address) + len("..."):
            shown = data[start:end].removesuffix(b"...").removesuffix("…".encode())
            if b"." in shown and shown in address:  # Otherwise the link is on the author's words.
                parts += [data[done:start], address]
                done = end
    return b"".join([*parts, data[done:]]).decode(errors="replace")
