"""CSV and TSV as spreadsheets save them and people type them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from emostream.errors import UnreadableError
from emostream.sources.decoding import MAX_RECORD_BYTES, TOO_LARGE
from emostream.sources.fields import FieldMap
from emostream.sources.opening import MAX_LINE, Line, check_decoded
from emostream.sources.tables import Cells, Header, best_header, read_header

_DELIMITERS = "\t,;|"
_NO_DELIMITER = "\x1f"
_MAX_OPEN_QUOTE = 8 * MAX_RECORD_BYTES
_BAD_QUOTE = "a quote is not closed, or not doubled within quotes"
_PROSE = re.compile(r", |[.!?]$")
_SPACE, _DIGIT = re.compile(r"\s").search, re.compile(r"\d").search
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n,;")


def find_header(
    head: list[Line], fields: FieldMap, is_table: bool
) -> tuple[int, Header, str] | None:
    """The header's index in `head`, the header and its delimiter. None if there is no header.

    `is_table` is whether the file's suffix is .csv or .tsv. In other files a header must look less
    like prose, so that "Call me, text, anything!" is read as a post.
    """
    headers, delimiters = [], {}
    for at, (_, line) in enumerate(head):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            above = head[at - 1][1].split(delimiter) if at else []
            if header := read_header(cells, above, fields):
                is_plain = at == 0 and len(cells) > 1 and not _PROSE.search(line)
                if is_table or is_plain or header.known_columns > 1:
                    headers.append((at, header))
                    # With one column nothing needs splitting, so a comma is part of the text.
                    delimiters[at] = delimiter if len(cells) > 1 else _NO_DELIMITER
                break
        if headers and headers[-1][1].known_columns > 1:
            break
    best = best_header(headers)
    return best and (*best, delimiters[best[0]])


def split_rows(lines: Iterator[Line], delimiter: str, width: int) -> Iterator[Cells]:
    """Yields each row's line number with its cells, or with the error that it has.

    A stray quote fails only its own line: the lines that it swallowed are read again. A quote that
    opens among those would run on to the same failure, so all but the last of them are read as rows
    of one line. No line is read more than three times.
    """
    taken: list[Line] = []
    again: list[Line] = []

    def feed() -> Iterator[str]:
        size = 0
        for line in chain(again, lines):
            size = size + len(line[1]) if taken else 0
            taken.append(line)
            if size > _MAX_OPEN_QUOTE:
                raise csv.Error
            yield line[1]

    while True:
        try:
            for cells in _parse(feed(), delimiter):
                if len(taken) > 1 and _is_rows_merged(cells, delimiter, width):
                    raise csv.Error
                yield _checked(taken[0][0], cells)
                taken.clear()
            return
        except csv.Error:
            swallowed, again = (taken[1:-1], taken[-1:]) if len(taken) > 1 else ([], [])
            yield _unquoted_row(taken[0], delimiter, width)
            for line in swallowed:
                if not is_blank(line[1]):
                    yield _one_line_row(line, delimiter, width)
            taken.clear()


def _parse(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)


def _checked(number: int, cells: list[str]) -> Cells:
    whole = "".join(cells)
    try:
        check_decoded(whole)
    except UnreadableError as error:
        return number, error
    return number, UnreadableError(TOO_LARGE) if len(whole) > MAX_RECORD_BYTES else cells


def _unquoted_row(line: Line, delimiter: str, width: int) -> Cells:
    """Splits a line with no regard to quotes, which TSV and one-column files often do not use."""
    cells = line[1].rstrip("\n").split(delimiter)
    if len(cells) == width and delimiter in ("\t", _NO_DELIMITER):
        return _checked(line[0], cells)
    return line[0], UnreadableError(_BAD_QUOTE)


def _one_line_row(line: Line, delimiter: str, width: int) -> Cells:
    """Parses one line as a row. With too few cells it is an error: likely part of a broken post."""
    try:
        cells = next(_parse(iter([line[1]]), delimiter))
    except csv.Error:
        return _unquoted_row(line, delimiter, width)
    return (
        _checked(line[0], cells) if len(cells) == width else (line[0], UnreadableError(_BAD_QUOTE))
    )


def _is_rows_merged(cells: list[str], delimiter: str, width: int) -> bool:
    """Whether a stray quote and a later one have made one cell of what were whole rows.

    That is valid CSV. It shows in that each line has a row's cells, and that outside the quoted
    column they are of the same kind in every line.
    """
    broken = [at for at, cell in enumerate(cells) if "\n" in cell]
    if width == 1 or len(broken) != 1:
        return False
    at = broken[0]
    first, *middle, last = (line.split(delimiter) for line in cells[at].split("\n"))
    rows = [*(row for row in middle if row != [""]), last + cells[at + 1 :]]
    # The first line's author meant to quote its cell, so that may hold the delimiter.
    trailing = width - at - 1
    if len(first) <= trailing or any(len(row) != width for row in rows):
        return False
    rows.append([*cells[:at], "", *first[len(first) - trailing :]])
    if len(rows[-1]) != width:
        return False
    others = [column for index, column in enumerate(zip(*rows, strict=True)) if index != at]
    kinds = [{(not _SPACE(cell), not _DIGIT(cell)) for cell in column if cell} for column in others]
    if any(len(kind) > 1 for kind in kinds):
        return False
    is_single_words = (all(column) and not any(map(_SPACE, column)) for column in others)
    is_numbered = (all(map(_DIGIT, column)) for column in others)
    return delimiter == "\t" or any(is_numbered) or (len(rows) > 2 and any(is_single_words))
