"""Public data sets that have no header: GoEmotions' `text<TAB>label ids<TAB>id` and CARER's
`text;label`. They come unquoted, but may have been through a spreadsheet since."""

import re
from collections.abc import Callable

from emostream.errors import EmostreamError, UnreadableError
from emostream.labels import GOEMOTIONS
from emostream.sources.decoding import Document
from emostream.sources.delimited import is_blank
from emostream.sources.opening import Line

_GOEMOTIONS = re.compile(r'(.*?)([\t;,]) ?"?(\d\d?(?:,\d\d?){0,27})"? ?\2 ?"?([a-z][a-z\d]{6})"?')
_LABEL = '"?(anger|fear|joy|love|sadness|surprise)"?'
_CARER = re.compile(rf"(.*)(?:[;\t] ?|,){_LABEL}", re.IGNORECASE)
_OTHER_COLUMNS = re.compile(
    rf"(?:^|[;\t] ?|,){_LABEL}(?:[;\t]|,\S)"  # A cell after the label.
    rf"|^[A-Za-z_-]*\d+(?:[;\t]|,\S).*[;\t,] ?{_LABEL}$",  # An id before the text.
    re.IGNORECASE,
)
_TRAILING = " \t\r\n;,"


def find_layout(head: list[Line]) -> re.Pattern[str] | None:
    """The layout that most of the first lines have, or None if they are plain text.

    Raises `EmostreamError` if they have labels in other columns, which would be read as text.
    """
    lines = [line.rstrip(_TRAILING) for _, line in head if not is_blank(line)]

    def most_lines(match: Callable[[str], object]) -> bool:
        return 2 * sum(bool(match(line)) for line in lines) > len(lines)

    if most_lines(_GOEMOTIONS.fullmatch):
        return _GOEMOTIONS
    if len(lines) > 1 and most_lines(_OTHER_COLUMNS.search):
        raise EmostreamError(
            "it has a column of labels but no header; add one that names the columns text and label"
        )
    return _CARER if most_lines(_CARER.fullmatch) else None


def data_set_row(layout: re.Pattern[str], line: str) -> Document | None:
    row = layout.fullmatch(line.rstrip(_TRAILING))
    if row is None:
        if is_blank(line):
            return None
        raise UnreadableError("not laid out as the other rows")
    if layout is _CARER:
        return {"text": _unquoted(row[1]), "labels": row[2]}
    ids = [int(id) for id in row[3].split(",")]
    if max(ids) >= len(GOEMOTIONS):
        raise UnreadableError(f"label ids end at {len(GOEMOTIONS) - 1}")
    is_as_published = row[2] == "\t" and "\t" not in row[1] and not row[0].endswith('"')
    text = row[1] if is_as_published else _unquoted(row[1])
    return {"text": text, "labels": [GOEMOTIONS[id] for id in ids], "id": row[4]}


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    inside = cell[1:-1]
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inside.replace('""', "")
    return inside.replace('""', '"') if is_quoted else cell
