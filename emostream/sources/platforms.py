"""The shapes in which platforms send posts, each brought to the plain one."""

import html
from collections.abc import Callable
from typing import Any

from emostream.errors import UnreadableError
from emostream.sources.decoding import parse_json

Document = dict[str, Any]

_BLUESKY_POST = "app.bsky.feed.post"
_REDDIT_GONE = ("[deleted]", "[removed]", "[ Removed by Reddit ]")
_X_NOTICES = frozenset(
    "delete limit scrub_geo status_withheld user_withheld disconnect warning withheld drop "
    "undrop tweet_edit user_delete user_undelete user_protect user_unprotect user_suspend "
    "user_unsuspend errors".split()
)


def unwrap(document: Document) -> Document | None:
    """The record inside a Kafka Connect envelope; None if that is empty."""
    if "schema" not in document or "payload" not in document:
        return document
    payload = document["payload"]
    if isinstance(payload, str):
        return _embedded(payload) if payload.startswith("{") else {"text": payload}
    return None if payload is None else _object(payload)


def plain_shape(document: Document) -> Document | None:
    """None for an event that is not a post. An unknown shape comes back as it is."""
    keys = document.keys()
    for marks, reader in _SHAPES:
        if marks <= keys:
            return reader(document)
    if keys <= _X_NOTICES and keys:
        return None
    data = _object(document.get("data"))
    if not data or "text" in document:
        return document
    if "text" in data:
        return _x_v2(document)
    return None if data.keys() <= _X_NOTICES else document


def _jetstream(event: Document) -> Document | None:
    return _bluesky(_object(event.get("commit")), event["did"], event["time_us"])


def _jetstream_v2(message: Document) -> Document | None:
    event = _object(message["payload"])
    return _bluesky(event, event.get("did"), event.get("time"))


def _bluesky(commit: Document, author: Any, seen_at: Any) -> Document | None:
    """The relay's time is used: `createdAt` is whatever the author's client claims."""
    if commit.get("collection") != _BLUESKY_POST or commit.get("operation") == "delete":
        return None
    record = _object(commit.get("record"))
    return {
        "id": f"at://{author}/{_BLUESKY_POST}/{commit.get('rkey')}",
        "text": record.get("text"),
        "created_at": seen_at,
        "lang": record.get("langs"),
        "author": author,
    }


def _mastodon_event(event: Document) -> Document | None:
    payload = event["payload"]
    if event["event"] in ("update", "status.update"):
        return plain_shape(_embedded(payload) if isinstance(payload, str) else _object(payload))
    is_mastodon = "stream" in event or event["event"] in ("delete", "notification")
    return None if is_mastodon else event


def _mastodon(status: Document) -> Document:
    shown = _object(status.get("reblog")) or status
    parts = (_string(shown.get("spoiler_text")), _html_text(_string(shown.get("content"))))
    return {
        "id": status["uri"],
        "text": "\n".join(filter(None, parts)),
        "created_at": status.get("created_at"),
        "lang": shown.get("language"),
        "author": _object(status["account"]).get("acct"),
    }


def _html_text(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    broken_up = markup.replace("</p>", "</p>\n").replace("</li>", "</li>\n").replace("<br", "\n<br")
    return LexborHTMLParser(broken_up.encode(errors="ignore")).text().strip()


def _reddit_thing(thing: Document) -> Document | None:
    if thing["kind"] in ("t1", "t3"):
        return _reddit(_object(thing["data"]))
    return None if thing["kind"] in ("t2", "t4", "t5", "t6", "more") else thing


def _reddit(item: Document) -> Document | None:
    parts = [_string(item[name]) for name in ("title", "selftext", "body") if name in item]
    if not parts:
        return item
    kept = [part for part in parts if part not in _REDDIT_GONE]
    if not kept:
        return None
    return {
        "id": item.get("id"),
        "text": html.unescape("\n".join(filter(None, kept))),
        "created_at": item.get("created_utc", item.get("created_at")),
        "author": None if item.get("author") in _REDDIT_GONE else item.get("author"),
        "group": item.get("group", item.get("subreddit")),
    }


def _x_v2(message: Document) -> Document:
    post = _object(message.get("data", message))
    whole = _object(post.get("note_tweet") or post.get("note_post")) or post
    rules = message.get("matching_rules")
    return {
        "id": post.get("id"),
        "text": html.unescape(_string(whole.get("text"))),
        "created_at": post.get("created_at"),
        "lang": post.get("lang"),
        "author": post.get("author_id"),
        "group": _object(rules[0]).get("tag") if rules and isinstance(rules, list) else None,
    }


def _x_v1(tweet: Document) -> Document:
    shown = _object(tweet.get("retweeted_status")) or tweet  # A retweet's own text is cut short.
    whole = _object(shown.get("extended_tweet")) or shown
    if "full_text" not in whole and "text" not in whole:
        return tweet
    return {
        "id": tweet["id_str"],
        "text": html.unescape(_string(whole.get("full_text") or whole.get("text"))),
        "created_at": tweet.get("created_at"),
        "lang": shown.get("lang"),
        "author": _object(tweet.get("user")).get("id_str"),
    }


def _embedded(text: str) -> Document:
    try:
        return _object(parse_json(text))
    except ValueError as error:
        raise UnreadableError(f"invalid JSON in the payload: {error}") from None


def _object(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def _string(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise UnreadableError(f"the text must be a string, not {type(value).__name__}")
    return value or ""


_SHAPES: tuple[tuple[set[str], Callable[[Document], Document | None]], ...] = (
    ({"did", "time_us"}, _jetstream),
    ({"$type", "payload"}, _jetstream_v2),
    ({"event", "payload"}, _mastodon_event),
    ({"uri", "account", "content"}, _mastodon),
    ({"kind", "data"}, _reddit_thing),
    ({"subreddit"}, _reddit),
    ({"id_str"}, _x_v1),
    ({"edit_history_tweet_ids", "text"}, _x_v2),
)
