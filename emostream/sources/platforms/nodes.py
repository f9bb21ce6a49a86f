"""Parts of a document that may be of any type, whatever the platform's docs say."""

import html
import re
from typing import Any

from emostream.errors import UnreadableError
from emostream.records import Deletion
from emostream.sources.decoding import Document
from emostream.sources.fields import Values
from emostream.sources.posts import name_in
from emostream.sources.times import read_time

Outcome = Values | Deletion | None
"""A post's fields, a deletion, or None for an event that is neither."""

_ENTITY = re.compile(r"&#?\w{1,10};")


def as_object(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Document]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise UnreadableError(f"the text must be a string, not {type(value).__name__}")
    return value or ""


def unescaped(value: Any) -> str:
    """Decodes HTML entities that end in a semicolon, so the `&copy=1` of a link is unchanged."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), as_text(value))


def deletion(id: Any, time: Any = None) -> Deletion:
    name = name_in({"id": id}, "id")
    if name is None:
        raise UnreadableError("a deletion that names no id")
    return Deletion(name, read_time(time))
