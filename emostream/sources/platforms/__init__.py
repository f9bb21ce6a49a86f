"""The shapes in which platforms send posts, each brought to the plain fields."""

import base64
from collections.abc import Callable
from typing import Any

from emostream.errors import UnreadableError
from emostream.sources.decoding import Document, decode, decode_text
from emostream.sources.fields import usual_values
from emostream.sources.platforms import bluesky, mastodon, reddit, x
from emostream.sources.platforms.nodes import Outcome, as_object, as_objects
from emostream.sources.writing import MARK

Shape = tuple[tuple[str, ...], Callable[[Document], Outcome]]
"""The fields that a shape is known by, its rarest first, and its reader. A reader gives the
fields that it knows better than their usual names do, so none if the shape is not its own."""

_PAGE_FIELDS = "data posts statuses tweets feed comments messages results items records".split()


def unwrap(document: Document) -> Document | None:
    """The record inside a Kafka Connect envelope; None if that is empty."""
    if "schema" not in document or "payload" not in document:
        return document
    payload: Any = document["payload"]
    if isinstance(payload, str) and as_object(document["schema"]).get("type") == "bytes":
        try:
            payload = decode(base64.b64decode(payload, validate=True))
        except ValueError:
            raise UnreadableError("the envelope's bytes are not valid base64") from None
    elif isinstance(payload, str):
        payload = decode_text(payload)
    if isinstance(payload, str):
        return {"text": payload}
    return None if payload is None else as_object(payload)


def read_shape(document: Document) -> Outcome:
    """A shape that is not known is read by the usual names."""
    usual = usual_values(document)
    if _MARKS.isdisjoint(document):
        return usual
    if _is_status_message(document, usual.get("text")):
        del usual["text"]
    # A record with a text of its own is no envelope or notice, whatever its other fields are.
    has_text = isinstance(usual.get("text"), str)
    if not has_text and document.keys() <= x.NOTICES:
        return x.notice(document)
    for marks, reader in _POSTS if has_text else _POSTS + _ENVELOPES:
        if marks[0] in document and all(mark in document for mark in marks):
            known = reader(document)
            if not isinstance(known, dict):
                return known
            if "group" in document:  # The user's own, added to the platform's record.
                known.pop("group", None)
            usual.update((field, value) for field, value in known.items() if value is not None)
            if known:
                break
    return usual


def page_items(document: Document) -> list[Any] | None:
    """The records in a page of results; None if it is no page."""
    if document.get("kind") == "Listing":
        return list(reddit.listed_things(document))
    if "result_count" in as_object(document.get("meta")) or (
        "includes" in document and isinstance(document.get("data"), list)
    ):
        return x.v2_page(document)
    if "id" in document:  # A post, which may come with a list of its comments.
        return None
    lists = (document.get(name) for name in _PAGE_FIELDS)
    return next((items for items in lists if as_objects(items)), None)


def _is_status_message(document: Document, text: Any) -> bool:
    """Whether `text` is the "OK" of a reply such as {"message": "OK", "data": [posts]}."""
    if text is None or text is not document.get("message") or "id" in document:
        return False
    return any("text" in usual_values(item) for item in as_objects(document.get("data"))[:1])


def _own(record: Document) -> Outcome:
    return {"alias": record.get("alias"), "extra": as_object(record.get("extra"))}


def _inside(field: str) -> Shape:
    return (field,), lambda outer: read_shape(as_object(outer[field]))


_POSTS: tuple[Shape, ...] = (
    ((MARK,), _own),
    (("account", "uri", "content"), mastodon.status),
    (("subreddit",), reddit.item),
    (("selftext",), reddit.item),
    (("id_str",), x.v1_post),
    (("full_text", "text"), x.v1_post),
    (("edit_history_tweet_ids", "text"), x.v2_post),
    (("edit_history_post_ids", "text"), x.v2_post),
    (("referenced_tweets", "text"), x.v2_post),
    (("note_tweet", "text"), x.v2_post),
)
_ENVELOPES: tuple[Shape, ...] = (
    (("time_us", "did"), bluesky.jetstream),
    (("$type", "payload"), bluesky.jetstream_v2),
    (("indexedAt", "uri", "record"), bluesky.post_view),
    (("event", "payload"), mastodon.event),
    (("data", "kind"), reddit.thing),
    (("data",), x.v2_message),
    (("redacted_at", "action", "id"), x.batch_compliance),
    _inside("tweet"),  # X's archive.
    _inside("post"),  # Bluesky's feeds.
)
_MARKS = x.NOTICES | {marks[0] for marks, _ in _POSTS + _ENVELOPES}
