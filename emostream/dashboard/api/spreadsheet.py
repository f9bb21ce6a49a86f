"""Posts as CSV that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FIRST = ("id", "time", "group", "status", "text", "model")
_LAST = ("author", "link", "lang")


def csv_header(labels: Sequence[str]) -> bytes:
    more = ("fine", "tags", "correction", "corrected_by", "corrected_at")
    # Excel needs the byte order mark.
    return "\ufeff".encode() + _lines([[*_FIRST, "labels", *labels, *_LAST, *more]])


def csv_rows(posts: Iterable[Mapping[str, Any]], labels: Sequence[str]) -> bytes:
    return _lines(_row(post, labels) for post in posts)


def _row(post: Mapping[str, Any], labels: Sequence[str]) -> list[Any]:
    feedback = post.get("feedback", {})
    scores, fine, tags = (_scores(post.get(field)) for field in ("scores", "fine", "tags"))
    said = dict.fromkeys(tags, True) | feedback.get("tags", {})
    return [
        *(post.get(column) for column in _FIRST),
        ",".join(post["labels"]),
        *(scores.get(label) for label in labels),
        *(post.get(column) for column in _LAST),
        ",".join(fine),
        ",".join(tag for tag in said if said[tag]),
        ",".join(post.get("correction", ())),
        feedback.get("by"),
        f"{feedback['time']:%Y-%m-%dT%H:%M:%SZ}" if feedback else None,
    ]


def _scores(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _lines(rows: Iterable[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a cell from being run as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if is_formula else cell
