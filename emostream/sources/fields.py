"""Which field of a record, or column of a file, holds what."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from emostream.errors import EmostreamError
from emostream.settings import Settings

# In order of preference.
USUAL_NAMES = {
    "text": "text full_text tweet_text post_text comment_text body content message tweet post "
    "comment sentence review",
    "id": "id post_id tweet_id comment_id message_id status_id uri uuid",
    "time": "created_at time timestamp created_utc datetime date_time posted_at published_at "
    "created date",
    "lang": "lang language langs",
    "author": "author author_id user user_id username screen_name handle",
    "group": "group region subreddit",
    "labels": "labels label emotions emotion",
    **{name: name for name in ("clear", "possible", "english", "sampled", "by", "tags")},
}
MISSING: Any = object()
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def folded(name: str) -> str:
    """ "Created At", "createdAt" and "created_at" are one name."""
    return _NOT_ALPHANUMERIC.sub("", name.lower())


def usual_columns(names: Iterable[str]) -> dict[str, str]:
    """For each field that one of `names` usually stands for, that name."""
    present = {folded(name): name for name in reversed(list(names))}
    return {
        field: present[matches[0]]
        for field, usual in USUAL_NAMES.items()
        if (matches := [name for name in map(folded, usual.split()) if name in present])
    }


_columns_of_shape = lru_cache(256)(usual_columns)


def usual_values(document: dict[str, Any]) -> dict[str, Any]:
    names = tuple(document)
    is_small = len(names) <= 200 and sum(map(len, names)) <= 4000
    columns = (_columns_of_shape if is_small else usual_columns)(names)
    return {field: document[name] for field, name in columns.items()}


class FieldMap:
    """The user's own choice of fields: each a column's name or a JMESPath expression."""

    def __init__(self, settings: Settings) -> None:
        named = {field: getattr(settings, f"{field}_field", None) for field in USUAL_NAMES}
        self.names: dict[str, str] = {field: name for field, name in named.items() if name}
        self._paths = {field: _compile(field, name) for field, name in self.names.items()}

    def values(self, *documents: dict[str, Any]) -> dict[str, Any]:
        """From the first of `documents` that has each. A field that none has is `MISSING`."""
        values = dict.fromkeys(self.names, MISSING)
        for field, name in self.names.items():
            for document in documents:
                if values[field] is MISSING:
                    values[field] = document.get(name, MISSING)
                if values[field] is MISSING and self._paths[field]:
                    values[field] = _search(self._paths[field], document)
        return values


def _compile(field: str, name: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(name)
    except jmespath.exceptions.JMESPathError:
        if re.search(r"[\[\]|`]|\.\.|\.$", name):
            message = f"EMOSTREAM_{field.upper()}_FIELD is not a valid JMESPath expression: {name}"
            raise EmostreamError(message) from None
        return None  # A column's name, such as "Post text".


def _search(path: Any, document: dict[str, Any]) -> Any:
    try:
        found = path.search(document)
    except (ValueError, TypeError):  # A function met a value of the wrong type.
        return MISSING
    return MISSING if found is None else found
