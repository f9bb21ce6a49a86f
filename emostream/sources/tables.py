"""Rows of cells under a header, from any kind of table, to documents."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from emostream.errors import EmostreamError, UnreadableError
from emostream.sources.decoding import Document
from emostream.sources.fields import FieldMap

Cells = tuple[int, list[str] | UnreadableError]

HEADER_LINES = 20
"""How far down a header may be, below titles and notes."""
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Header:
    names: list[str]
    text_column: int
    known_columns: int


def read_header(cells: list[str], above: list[str], fields: FieldMap) -> Header | None:
    """The header that `cells` are, if they name a text column. `above` is the row before."""
    names = [_name(cell) for cell in cells]
    columns = fields.columns(names)
    if "subreddit" in names and "title" in names and "text" not in fields.required:
        columns.setdefault("text", "title")
    if "text" not in columns:
        return None
    if len(columns) == 1 and 1 < _filled(cells) <= _filled(above):
        return None  # A row of data, with a value such as "comment".
    return Header(names, names.index(columns["text"]), len(columns))


def best_header(headers: list[tuple[int, Header]]) -> tuple[int, Header] | None:
    """The first with two known columns, else the first: a lone "Comment" may be a title."""
    return min(headers, key=lambda found: found[1].known_columns < 2, default=None)


def no_header(fields: FieldMap) -> EmostreamError:
    where = f"in its first {HEADER_LINES} lines"
    if "text" in fields.required:
        return EmostreamError(f"no column named {fields.chosen['text'].name!r} {where}")
    return EmostreamError(
        f"no header with a text column {where}; add one named text, or name yours with --text-field"
    )


def table_rows(
    header: Header, rows: Iterable[Cells], fields: FieldMap
) -> Iterator[tuple[int, Document | UnreadableError]]:
    _check(header, fields)
    names, width = header.names, len(header.names)
    # Of two columns with one name, the first counts.
    columns = [(name, at) for at, name in reversed(list(enumerate(names))) if name]
    columns = sorted(dict(columns).items(), key=lambda column: column[1])
    text_name = names[header.text_column]
    for number, cells in rows:
        if isinstance(cells, UnreadableError):
            yield number, cells
        elif len(cells) > width and "".join(cells[width:]).strip():
            reason = f"{len(cells)} cells under {width} columns; does one of them need quotes?"
            yield number, UnreadableError(reason)
        elif not "".join(cells).strip():
            continue
        elif len(cells) <= header.text_column:
            yield number, UnreadableError("the row ends before its text column")
        elif _name(cells[header.text_column]) == text_name and list(map(_name, cells)) == names:
            continue  # Files that were joined repeat their header.
        else:
            cells += [""] * (width - len(cells))
            yield number, {name: cells[at].strip() for name, at in columns}


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _name(cell: str) -> str:
    return cell.strip().lstrip("\ufeff").lower()


def _check(header: Header, fields: FieldMap) -> None:
    names = header.names
    if absent := sorted(fields.required - fields.columns(names).keys()):
        shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN])
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        wanted = fields.chosen[absent[0]].name
        raise EmostreamError(f"no column named {wanted!r}; there are {shown}{more}")
    if names.count(text_name := names[header.text_column]) > 1:
        raise EmostreamError(f"two columns are named {text_name!r}; rename one")
