"""CSV and TSV as spreadsheets save them and people type them."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from emostream.errors import EmostreamError, UnreadableError
from emostream.sources.decoding import MAX_RECORD_BYTES
from emostream.sources.fields import folded, usual_columns
from emostream.sources.reader import Values

Line = tuple[int, str]
DELIMITERS = "\t,;|"
_PROSE = re.compile(r", |[.!?]$")
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Header:
    delimiter: str
    width: int
    columns: dict[str, int]


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n,;")


def find_header(
    head: list[Line], chosen: dict[str, str], is_table: bool
) -> tuple[int, Header] | None:
    """Its place among the first lines. A title can be a lone word such as "Comment", so a line
    that names two known columns goes first. `is_table` is whether the file's name says so."""
    headers = [(at, h) for at, (_, line) in enumerate(head) if (h := _read_header(line, chosen))]
    # Unless the name says otherwise, "Call me, text, anything!" is a post.
    plain = [(at, h) for at, h in headers if not _PROSE.search(head[at][1])]
    candidates = [
        *((at, h) for at, h in headers if len(h.columns) > 1),
        *(headers if is_table else ((at, h) for at, h in plain if at == 0 and h.width > 1)),
    ]
    return candidates[0] if candidates else None


def _read_header(line: str, chosen: dict[str, str]) -> Header | None:
    """The header that `line` is, if it names a text column. `chosen` is the user's own names."""
    for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
        names = next(csv.reader([line[:20_000]], delimiter=delimiter, skipinitialspace=True), [])
        by_fold = {folded(name): name for name in reversed(names)}
        found = usual_columns(names) | {f: by_fold.get(folded(n), "") for f, n in chosen.items()}
        if not found.get("text"):
            continue
        if absent := [chosen[field] for field, name in found.items() if not name]:
            raise EmostreamError(f"no column named {absent[0]!r}; there are: {', '.join(names)}")
        if names.count(found["text"]) > 1:
            raise EmostreamError(f"two columns are named {found['text']!r}; rename one")
        return Header(delimiter, len(names), {f: names.index(name) for f, name in found.items()})
    return None


def table_rows(
    header: Header, lines: Iterator[Line]
) -> Iterator[tuple[int, Values | UnreadableError]]:
    for number, cells in _records(lines, header):
        if isinstance(cells, UnreadableError):
            yield number, cells
        elif any(cell.strip() for cell in cells[header.width :]):
            hint = f"a cell that holds {header.delimiter!r} needs quotes"
            yield (
                number,
                UnreadableError(f"{len(cells)} cells under {header.width} columns; {hint}"),
            )
        elif any(cell.strip() for cell in cells):
            if header.columns["text"] >= len(cells):
                yield number, UnreadableError("the row ends before its text column")
            else:
                yield (
                    number,
                    {f: cells[at].strip() for f, at in header.columns.items() if at < len(cells)},
                )


def _records(
    lines: Iterator[Line], header: Header
) -> Iterator[tuple[int, list[str] | UnreadableError]]:
    """A stray quote spoils its own line only: the lines that it swallowed are read again."""
    again: deque[Line] = deque()
    taken: list[Line] = []

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            yield line[1]

    # With one column nothing needs splitting, so a comma is part of the text.
    delimiter = header.delimiter if header.width > 1 else "\x1f"
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, strict=True, skipinitialspace=True
            ):
                if len(taken) > 1 and _swallows_rows(taken, delimiter, header.width):
                    raise csv.Error
                yield taken[0][0], cells
                taken.clear()
            return
        except csv.Error:
            (number, first), *swallowed = taken
            taken.clear()
            again.extendleft(reversed(swallowed))
            as_typed = first.rstrip("\r\n").split(delimiter)
            if len(as_typed) == header.width and delimiter in "\t\x1f":
                yield number, as_typed  # Such files often have no quoting at all.
            else:
                yield number, UnreadableError("a quote is not closed, or not doubled within quotes")


def _swallows_rows(taken: list[Line], delimiter: str, width: int) -> bool:
    """Whether each line of one quoted cell looks like a whole row of its own."""
    if width == 1:
        return False
    has_all_cells = all(line.count(delimiter) == width - 1 for _, line in taken)
    return has_all_cells and (delimiter == "\t" or len(taken) > 3)
