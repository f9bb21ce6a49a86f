"""Public data sets that have no header: GoEmotions' `text<TAB>label ids<TAB>id` and CARER's
`text;label`. They come unquoted, but may have been through a spreadsheet since."""

import re

from emostream.errors import UnreadableError
from emostream.labels import GOEMOTIONS
from emostream.sources.decoding import Document
from emostream.sources.delimited import is_blank
from emostream.sources.opening import Line

_GOEMOTIONS = re.compile(r'(.*?)([\t;,]) ?"?(\d\d?(?:,\d\d?){0,27})"? ?\2 ?"?([a-z][a-z\d]{6})"?')
_CARER = re.compile(r'(.*)(?:[;\t] ?|,)"?(anger|fear|joy|love|sadness|surprise)"?', re.IGNORECASE)
_TRAILING = " \t\r\n;,"


def find_layout(head: list[Line]) -> re.Pattern[str] | None:
    lines = [line.rstrip(_TRAILING) for _, line in head if not is_blank(line)]
    for layout in (_GOEMOTIONS, _CARER):
        if 2 * sum(bool(layout.fullmatch(line)) for line in lines) > len(lines):
            return layout
    return None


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
