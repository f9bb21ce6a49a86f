"""One record, from a topic or a file, to a post or to feedback."""

import re
from collections.abc import Sequence
from typing import Any

from emostream.errors import UnreadableError
from emostream.labels import known_labels
from emostream.records import Feedback, Post
from emostream.settings import Settings
from emostream.sources.decoding import decode
from emostream.sources.fields import MISSING, FieldMap, usual_values
from emostream.sources.platforms import plain_shape, unwrap
from emostream.sources.times import read_time

MAX_NAME_LENGTH = 1024
"""For ids, authors and groups, which become keys in memory and in Redis."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_LABEL_SEPARATOR = re.compile(r"[,;|]")

Values = dict[str, Any]
"""A record's fields under their plain names: text, id, time, lang, author, group, labels."""


class RecordReader:
    """Raises nothing but `UnreadableError`, whatever the bytes."""

    def __init__(self, settings: Settings) -> None:
        self.fields = FieldMap(settings)

    def post(self, value: bytes | None) -> Post | None:
        """None for what is not a post: a like, a delete, a tombstone."""
        values = self.values(value)
        return None if values is None else to_post(values)

    def values(self, value: bytes | None) -> Values | None:
        outer = None if value is None else decode(value)
        if not isinstance(outer, dict):
            return None if outer is None else {"text": outer}
        inner = unwrap(outer)
        if inner is None:
            return None
        plain = inner if "text" in self.fields.names else plain_shape(inner)
        if plain is None:
            return None
        values = usual_values(plain)
        if plain is not inner and "labels" in inner:
            values["labels"] = inner["labels"]
        return values | self.fields.values(outer, inner) if self.fields.names else values


def to_post(values: Values) -> Post:
    text = values.get("text", MISSING)
    if text is MISSING:
        raise UnreadableError("no text field; if it has another name, set EMOSTREAM_TEXT_FIELD")
    if text is not None and not isinstance(text, str):
        raise UnreadableError(f"the text must be a string, not {type(text).__name__}")
    lang = values.get("lang")
    if isinstance(lang, list):
        lang = min(lang, key=lambda tag: not str(tag).startswith("en"), default=None)
    return Post(
        _whole_characters(text or ""),
        _name(values, "id"),
        read_time(values.get("time")),
        _whole_characters(lang[:35]) if isinstance(lang, str) else None,
        _name(values, "author"),
        _name(values, "group"),
    )


def label_names(values: Values, field: str = "labels") -> list[str]:
    """From a list, or from a cell such as `fear, sadness` or `['fear']`."""
    labels = values.get(field, MISSING)
    if labels is MISSING:
        raise UnreadableError(f"no {field} field")
    if isinstance(labels, list):
        return [str(label).strip().lower() for label in labels]
    cell = "" if labels is None else str(labels)
    names = (name.strip(" \t[]'\"").lower() for name in _LABEL_SEPARATOR.split(cell))
    return [name for name in names if name]


def to_feedback(values: Values, stand_in_id: str, valid: Sequence[str]) -> Feedback:
    post = to_post(values)
    return Feedback(post.id or stand_in_id, post.text, known_labels(label_names(values), valid))


def _name(values: Values, field: str) -> str | None:
    value = values.get(field)
    if value is None:
        return None
    if isinstance(value, dict):  # Such as {"$oid": ...}, or a user with an id.
        value = value.get("id", value.get("$oid"))
    if not isinstance(value, str | int | float):
        return None
    name = _whole_characters(str(value).strip())
    if len(name) > MAX_NAME_LENGTH:
        raise UnreadableError(f"the {field} is longer than {MAX_NAME_LENGTH} characters")
    return name or None


def _whole_characters(text: str) -> str:
    """A string cut in the middle of an emoji leaves half of one, which JSON cannot carry."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
