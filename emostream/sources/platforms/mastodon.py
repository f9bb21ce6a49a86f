"""Mastodon: statuses, and the events of its streaming API."""

import re

from emostream.errors import UnreadableError
from emostream.sources.decoding import Document, parse_json
from emostream.sources.platforms.nodes import Outcome, as_object, as_text, deletion

MAX_TAGS = 10_000
"""HTML's parsing rules take quadratic time over tags that are left open."""
_BLOCK_EDGE = re.compile(
    r"(?=<(?:br|hr)\b)|(?=</(?:p|li|h[1-6]|div|pre|t[dh]|d[dt])\s*>)"
    r"|(?<=[^>\s])(?=<(?:p|[uo]l|h[1-6]|div|pre|blockquote)\b)",
    re.IGNORECASE,
)
_NOT_THE_AUTHORS = "blockquote, .quote-inline, script, style"


def event(message: Document) -> Outcome:
    kind, payload = message["event"], message["payload"]
    if kind == "delete":
        return deletion(payload)
    if kind not in ("update", "status.update"):
        return None if "stream" in message or kind == "notification" else {}
    inside = as_object(parse_json(payload) if isinstance(payload, str) else payload)
    return status(inside) if "content" in inside else {}


def status(status: Document) -> Outcome:
    shown = as_object(status.get("reblog")) or status
    parts = (as_text(shown.get("spoiler_text")), _own_words(as_text(shown.get("content"))))
    return {
        "id": status.get("uri"),
        "alias": status.get("id"),  # A delete event names only this.
        "text": "\n".join(filter(None, parts)),
        "time": status.get("created_at"),
        "edited_at": status.get("edited_at"),
        "lang": shown.get("language"),
        "author": as_object(status.get("account")).get("acct"),
        "link": shown.get("url") or shown.get("uri"),
    }


def _own_words(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    if markup.count("<") > MAX_TAGS:
        raise UnreadableError(f"the text has more than the limit of {MAX_TAGS} HTML tags")
    page = LexborHTMLParser(_BLOCK_EDGE.sub("\n", markup).encode(errors="ignore"))
    for node in reversed(page.css(_NOT_THE_AUTHORS)):  # Inner ones first.
        node.decompose()
    return page.text().strip()
