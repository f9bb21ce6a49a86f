"""A record's fields, checked and brought to their types."""

import base64
import re
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

from emostream.errors import UnreadableError
from emostream.records import Post
from emostream.sources.decoding import MAX_NESTING, TOO_DEEP, whole_characters
from emostream.sources.fields import MISSING, Values
from emostream.sources.times import read_time

MAX_NAME_LENGTH = 1024
"""For ids, authors and groups, which become keys in memory and in Redis."""
_LINK = re.compile(r"https?://[^\s\x00-\x1f\ud800-\udfff]{1,2000}").fullmatch
_LABEL_SEPARATOR = re.compile(r"[,;|]")


def to_post(values: Values) -> Post:
    """Raises `UnreadableError` if the text is missing or no string, or a name is too long."""
    # This runs for every record, so a field that is absent costs no call.
    text = values.get("text", MISSING)
    if type(text) is not str:
        if text is MISSING:
            raise UnreadableError("no text field; if it has another name, set EMOSTREAM_TEXT_FIELD")
        if text is not None and text == text:  # NaN is how pandas writes a missing text.
            raise UnreadableError(f"the text must be a string, not {type(text).__name__}")
        text = ""
    post = Post(whole_characters(text), name_in(values, "id"))
    if "time" in values:
        post.time = read_time(values["time"])
    if "lang" in values:
        post.lang = _language(values["lang"])
    if "author" in values:
        post.author = name_in(values, "author")
    if "group" in values:
        post.group = name_in(values, "group")
    if "link" in values and isinstance(values["link"], str) and _LINK(values["link"]):
        post.link = values["link"]
    if "alias" in values:
        post.alias = name_in(values, "alias")
    if "edited_at" in values:
        post.edited_at = read_time(values["edited_at"])
    if "extra" in values:
        post.extra = _fit_for_json(values["extra"], MAX_NESTING) or None
    return post


def name_in(values: Values, field: str) -> str | None:
    """An id, author or group as a string. None if it is absent or empty."""
    value = values.get(field)
    if type(value) is not str:
        if isinstance(value, dict):  # Such as {"$oid": ...}, or a user with an id.
            value = value.get("id", value.get("$oid", value.get("$numberLong")))
        if not isinstance(value, str | int | float | UUID | Decimal) or value != value:
            return None
        value = number_as_text(value) if isinstance(value, float) else str(value)
    name = value.strip() if value.isascii() else whole_characters(value.strip())
    if len(name) > MAX_NAME_LENGTH:
        raise UnreadableError(f"the {field} is longer than {MAX_NAME_LENGTH} characters")
    return name or None


def number_as_text(number: float) -> str:
    """Writes 12.0 as "12", as spreadsheets hold ids as floats. Those are exact up to 2**53."""
    return str(int(number) if number.is_integer() and abs(number) <= 2**53 else number)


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


def _language(tags: Any) -> str | None:
    if isinstance(tags, list):
        tags = min(tags, key=lambda tag: not str(tag).startswith("en"), default=None)
    return whole_characters(tags[:35]) if tags and isinstance(tags, str) else None


def _fit_for_json(value: Any, levels_left: int) -> Any:
    """`value` with strings in place of bytes, times, decimals and integers beyond 64 bits."""
    if isinstance(value, dict | list | tuple):
        if not levels_left:
            raise UnreadableError(TOO_DEEP)
        if not isinstance(value, dict):
            return [_fit_for_json(item, levels_left - 1) for item in value]
        return {
            whole_characters(str(key)): _fit_for_json(item, levels_left - 1)
            for key, item in value.items()
        }
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return value.isoformat() if isinstance(value, datetime) else whole_characters(str(value))
