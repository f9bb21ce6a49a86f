"""Which layout a file has, by its first bytes and its name, and its rows in that layout."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from emostream.errors import EmostreamError, UnreadableError
from emostream.sources.data_sets import data_set_row, find_layout
from emostream.sources.decoding import MAX_RECORD_BYTES, TOO_LARGE, bare_text, parse_json, unquoted
from emostream.sources.delimited import find_header, is_blank, split_rows
from emostream.sources.fields import FieldMap
from emostream.sources.json_files import json_items
from emostream.sources.opening import (
    COMPRESSED_SUFFIXES,
    Line,
    as_text,
    check_decoded,
    numbered_lines,
)
from emostream.sources.platforms import page_items
from emostream.sources.tables import HEADER_LINES, no_header, table_rows

Rows = Iterable[tuple[int, Any]]
"""Each row's number, with its document or the `UnreadableError` that it is."""
Part = tuple[str, Rows]
"""What a message calls a row, such as "line", and the rows."""

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_ENOUGH_TO_JUDGE = 4096
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
_X_ARCHIVE = re.compile(r"^window\.YTD\.[\w.]+ *= *")
_OPENS_ARRAY = re.compile(r'\[\s*(?:$|\{\s*(?:"|$)|"[^"]*"\s*,|\]$)')
_LEAVES_OBJECT_OPEN = re.compile(r'\{$|\{\s*".*[\[{,]$')
_NOT_POSTS = {
    "JavaScript": r"(?:(?:export )?(?:var|let|const) |window\.|module\.)[\w.$]+ *= *[\[{]",
    "HTML or XML": r"(?i)<(?:!doctype|html|\?xml)",
    "PDF or RTF": r"%PDF-|\{\\rtf",
    "binary data": r"(?:[^\0-\x08]*[\0-\x08]){2}|\udc89PNG",
}


def file_parts(path: Path, file: io.BufferedReader, fields: FieldMap) -> Iterator[Part]:
    start = file.peek(8)
    if start.startswith(_WORKBOOK):
        from emostream.sources.workbooks import sheets

        yield from (
            (f"sheet {name!r}, row", rows) for name, rows in sheets(_seekable(file), fields)
        )
    elif start.startswith(_PARQUET):
        from emostream.sources.parquet import parquet_rows

        yield "row", enumerate(parquet_rows(_seekable(file), fields), 1)
    else:
        yield text_part(path, as_text(file), fields)


def text_part(path: Path, file: TextIO, fields: FieldMap | None) -> Part:
    """The rows of JSON, CSV or plain text. With no `fields`, the file must be JSON."""
    number, start = 1, file.readline(_ENOUGH_TO_JUDGE)
    while start and is_blank(start):
        number, start = number + start.endswith("\n"), file.readline(_ENOUGH_TO_JUDGE)
    if not start:
        return "line", ()
    suffix = _suffix(path)
    start = _X_ARCHIVE.sub("", start)
    opening = start.strip()
    is_json = fields is None or suffix in _JSON_SUFFIXES
    # In JSON Lines, an object left open is a line cut short, which spoils only itself.
    if _is_not_by_lines(start, is_json) and not (suffix == ".jsonl" and opening.startswith('{"')):
        return "item", _parsed(json_items(file, start), _json_row)
    lines = numbered_lines(file, start, number)
    if fields is None or re.match(r'\{\s*["\']', opening):
        return "line", _parsed(lines, _json_row)
    for kind, pattern in _NOT_POSTS.items():
        if re.match(pattern, opening) or (kind, suffix) == ("JavaScript", ".js"):
            raise EmostreamError(f"it holds {kind}; save the posts as CSV or JSON Lines")
    if is_json:
        return "line", _parsed(lines, _json_row)
    # A pipe is judged by its first line alone, so that it can be followed live.
    head = list(islice(lines, 1 if str(path) == "-" else HEADER_LINES + 1))
    return "line", _text_rows(head, chain(head, lines), fields, suffix in (".csv", ".tsv"))


def _is_not_by_lines(start: str, is_json: bool) -> bool:
    """Whether a file that starts so is a JSON array, or JSON that is spread over lines."""
    opening = start.strip()
    if opening.startswith("["):
        return is_json or bool(_OPENS_ARRAY.match(opening))
    return start.endswith("\n") and bool(_LEAVES_OBJECT_OPEN.match(opening))


def _seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else io.BytesIO(file.read())


def _suffix(path: Path) -> str:
    is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
    return (Path(path.stem) if is_compressed else path).suffix.lower()


def _text_rows(head: list[Line], lines: Iterator[Line], fields: FieldMap, is_table: bool) -> Rows:
    if found := find_header(head, fields, is_table):
        at, header, delimiter = found
        rows = split_rows(islice(lines, at + 1, None), delimiter, len(header.names))
        return table_rows(header, rows, fields)
    if layout := find_layout(head):
        return _parsed(lines, lambda line: data_set_row(layout, _checked(line)))
    if is_table or "text" in fields.required:
        raise no_header(fields)
    return _parsed(lines, lambda line: bare_text(_checked(line).strip()))


def _parsed(lines: Iterable[Line], parse: Callable[[str], Any]) -> Rows:
    for number, line in lines:
        try:
            if not line.isspace():
                yield number, parse(line)
        except UnreadableError as error:
            yield number, error


def _checked(line: str) -> str:
    check_decoded(line)
    if len(line) > MAX_RECORD_BYTES:
        raise UnreadableError(TOO_LARGE)
    return line


def _json_row(source: str) -> Any:
    check_decoded(source)
    document = parse_json(source.lstrip("\ufeff"))
    if len(source) > MAX_RECORD_BYTES and not (isinstance(document, dict) and page_items(document)):
        raise UnreadableError(TOO_LARGE)
    return unquoted(document) if isinstance(document, str) else document
