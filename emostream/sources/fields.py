"""Which field of a record, or column of a file, holds what."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from emostream.errors import EmostreamError
from emostream.settings import Settings
from emostream.sources.decoding import Document

Values = dict[str, Any]
"""A record's fields as they came, under the keys of `USUAL_NAMES`, `alias` and `extra`."""

# In order of preference.
USUAL_NAMES = {
    "text": "text full_text tweet_text post_text comment_text body content message tweet post "
    "comment sentence review selftext",
    "id": "id post_id tweet_id comment_id message_id status_id uri uuid",
    "time": "created_at time timestamp created_utc datetime date_time posted_at published_at "
    "created date",
    "lang": "lang language langs",
    "author": "author author_id user user_id username screen_name handle",
    "group": "group region subreddit",
    "link": "link permalink post_url tweet_url url",
    "edited_at": "edited_at",
    "labels": "labels label emotions emotion",
    **{name: name for name in ("clear", "possible", "english", "sampled", "by", "tags")},
}
MISSING: Any = object()
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_TIME_OF_DAY = re.compile(r"\s*\d\d?(?::\d\d|\s*[AaPp]\.?[Mm])")


def folded(name: str) -> str:
    """The name's letters and digits in lower case, so that "Created At" matches "created_at"."""
    return _NOT_ALPHANUMERIC.sub("", name.lower())


_USUAL_FOLDED = {field: list(map(folded, names.split())) for field, names in USUAL_NAMES.items()}


class _Layout(NamedTuple):
    by_fold: dict[str, str]
    usual: tuple[tuple[str, str], ...]
    has_date_apart: bool


class _Layouts(dict[tuple[str, ...], _Layout]):
    """A bounded cache, by a record's field names, of which name holds which field."""

    _MAX_BYTES = 16_000_000
    _bytes = 0

    def __missing__(self, names: tuple[str, ...]) -> _Layout:
        by_fold = {folded(name): name for name in reversed(names)}
        usual = {
            field: by_fold[present[0]]
            for field, folds in _USUAL_FOLDED.items()
            if (present := [fold for fold in folds if fold in by_fold])
        }
        has_date_apart = "date" in by_fold and usual["time"] != by_fold["date"]
        if self._bytes > self._MAX_BYTES:
            self.clear()
            self._bytes = 0
        self._bytes += 1000 + sum(200 + 2 * len(name) for name in names)
        layout = self[names] = _Layout(by_fold, tuple(usual.items()), has_date_apart)
        return layout


_LAYOUTS = _Layouts()


def usual_values(document: Document) -> Values:
    by_fold, usual, has_date_apart = _LAYOUTS[tuple(document)]
    values = {}
    for field, name in usual:
        values[field] = document[name]
    if has_date_apart and _TIME_OF_DAY.match(str(values["time"])):
        zone = document[by_fold["timezone"]] if "timezone" in by_fold else None
        values["time"] = f"{document[by_fold['date']]} {values['time']} {zone or ''}"
    return values


class Selector:
    """A column's name or a JMESPath expression, from the setting `setting`."""

    def __init__(self, setting: str, name: str) -> None:
        import jmespath

        self.name = name
        self._folded = folded(name)
        self._path: Any = None
        try:
            if not name.isidentifier():
                self._path = jmespath.compile(name)
        except jmespath.exceptions.JMESPathError:
            # Otherwise it is a column's name, such as "Post text".
            if re.search(r"[\[\]|`]|\.\.|\.$", name):
                raise EmostreamError(
                    f"EMOSTREAM_{setting.upper()} is not a valid JMESPath expression: {name!r}"
                ) from None

    def column_in(self, names: Iterable[str]) -> str | None:
        return _LAYOUTS[tuple(names)].by_fold.get(self._folded)

    def find(self, document: Document) -> Any:
        """`MISSING` if the document has no such field."""
        if self.name in document:
            return document[self.name]
        try:
            if self._path and (found := self._path.search(document)) is not None:
                return found
        except (ValueError, TypeError):  # A function met a value of the wrong type.
            pass
        column = self.column_in(document)
        return MISSING if column is None else document[column]


class FieldMap:
    """The selectors of the `*_field` settings (`chosen`) and of `pass_fields` (`passed`)."""

    def __init__(self, settings: Settings) -> None:
        self.chosen = {
            field: Selector(f"{field}_field", name)
            for field in USUAL_NAMES
            if (name := getattr(settings, f"{field}_field", None))
        }
        passed = filter(None, map(str.strip, (settings.pass_fields or "").split(",")))
        self.passed = {name: Selector("pass_fields", name) for name in passed}
        self.required = _given_as_flags(settings) & self.chosen.keys() if self.chosen else set()
        """The fields named by command-line flags, which the input must have. One that is named
        in the environment describes the posts topic, so other input may use the usual names."""

    def columns(self, names: list[str]) -> dict[str, str]:
        """For each field that a table with this header has, the name of its column."""
        columns = dict(_LAYOUTS[tuple(names)].usual)
        for field, selector in self.chosen.items():
            if column := selector.column_in(names):
                columns[field] = column
            elif field in self.required:
                columns.pop(field, None)
        return columns


def select(selectors: dict[str, Selector], outer: Document, inner: Document) -> Values:
    """What each selector finds in a record, or else in the record that it wraps."""
    values = {}
    for key, selector in selectors.items():
        found = selector.find(outer)
        if found is MISSING and inner is not outer:
            found = selector.find(inner)
        if found is not MISSING:
            values[key] = found
    return values


def _given_as_flags(settings: Settings) -> set[str]:
    """The fields whose settings differ from those of the environment and the settings file."""
    standing = Settings(**{name: value for name, value in settings if not name.endswith("_field")})
    changed = (name for name, value in settings if value != getattr(standing, name))
    return {name.removesuffix("_field") for name in changed}
