"""A user's file as a stream of rows, whichever layout it has."""

import gzip
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeVar

from emostream.errors import EmostreamError, UnreadableError
from emostream.labels import GOEMOTIONS
from emostream.sources.decoding import MAX_RECORD_BYTES, decode
from emostream.sources.reader import RecordReader, Values
from emostream.sources.tables import Line, read_header, table_rows

Item = TypeVar("Item")
Row = tuple[int, Values | UnreadableError | None]

HEADER_LINES = 20
"""How far down a header may be, below titles and notes."""
_GOEMOTIONS_ROW = re.compile(r"([^\t]*)\t\"?(\d\d?(?:,\d\d?)*)\"?\t(\w{5,9})\s*")
_CARER_ROW = re.compile(r"(.+);(anger|fear|joy|love|sadness|surprise)\s*")
_UNDECODABLE = re.compile("[\udc80-\udcff]")


class FileReader:
    """Reports each bad row and goes on. `failures` counts them, for the exit code."""

    def __init__(self, records: RecordReader, report: Callable[[str], None]) -> None:
        self._records = records
        self._report = report
        self.failures = 0

    def read(self, path: Path, convert: Callable[[Values, int], Item]) -> Iterator[Item]:
        """`convert` gets each row with its line number. The path `-` is standard input."""
        return self._converted(path, partial(self._rows, path), convert)

    def read_documents(self, path: Path, convert: Callable[[Values, int], Item]) -> Iterator[Item]:
        """For JSON Lines that are not posts, and so are passed on as they are."""
        return self._converted(path, partial(_json_rows, decode), convert)

    def _converted(
        self,
        path: Path,
        rows: Callable[[Iterator[Line]], Iterator[Row]],
        convert: Callable[[Values, int], Item],
    ) -> Iterator[Item]:
        with _opened(path) as file:
            for number, row in rows(self._lines(path, file)):
                try:
                    if isinstance(row, UnreadableError):
                        raise row
                    if row is not None:
                        yield convert(row, number)
                except UnreadableError as error:
                    self._fail(path, number, error)

    def _fail(self, path: Path, number: int, reason: object) -> None:
        self.failures += 1
        self._report(f"{path}, line {number}: {reason}")

    def _lines(self, path: Path, file: TextIO) -> Iterator[Line]:
        next_line = partial(file.readline, MAX_RECORD_BYTES + 1)
        for number, line in enumerate(iter(next_line, ""), 1):
            if number == 1 and ("\0" in line or line.startswith("PK\x03\x04")):
                raise EmostreamError(
                    f"{path} is not UTF-8 text; save it as CSV UTF-8 or JSON Lines"
                )
            if len(line) > MAX_RECORD_BYTES:
                self._fail(path, number, f"longer than the limit of {MAX_RECORD_BYTES} bytes")
                while line and not line.endswith("\n"):
                    line = next_line()
            elif not line.isascii() and _UNDECODABLE.search(line):
                self._fail(path, number, "not UTF-8; save the file as UTF-8")
            else:
                yield number, line

    def _rows(self, path: Path, lines: Iterator[Line]) -> Iterator[Row]:
        first = next((line for line in lines if line[1].strip(" \t\r\n,;")), None)
        if first is None:
            return iter(())
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        opening = first[1].strip()
        if opening in ("[", "{") or opening.startswith('[{"'):
            raise EmostreamError(
                f"{path} is one JSON document, not JSON Lines; convert it with: jq -c '.[]'"
            )
        if suffix in (".jsonl", ".ndjson", ".json") or opening.startswith('{"'):
            return _json_rows(self._records.values, chain([first], lines))
        is_table = suffix in (".csv", ".tsv")
        # A pipe is judged by its first line alone, so that it can be followed live.
        head = [first, *islice(lines, 0 if str(path) == "-" else HEADER_LINES)]
        lines = chain(head, lines)
        for pattern in (_GOEMOTIONS_ROW, _CARER_ROW):
            if 2 * sum(bool(pattern.fullmatch(line)) for _, line in head) > _filled(head):
                return _data_set_rows(pattern, lines, has_header=self._is_header(opening))
        headers = [read_header(line, self._records.fields.names) for _, line in head]
        # A title can be a lone word such as "Comment", so the first wide header goes before it.
        for is_wanted in (lambda h: len(h.columns) > 1, lambda h: is_table or h.width > 1):
            for at, header in enumerate(headers if is_table else headers[:1]):
                if header and is_wanted(header) and (is_table or not _is_prose(opening)):
                    return table_rows(header, islice(lines, at + 1, None))
        if is_table or "text" in self._records.fields.names:
            raise EmostreamError(
                f"{path} has no header with a text column in its first {HEADER_LINES} lines; "
                "add one named text, or name yours with --text-field"
            )
        return ((number, {"text": line.strip()}) for number, line in lines if line.strip())

    def _is_header(self, line: str) -> bool:
        return read_header(line, self._records.fields.names) is not None


def _json_rows(parse: Callable[[bytes], Any], lines: Iterator[Line]) -> Iterator[Row]:
    for number, line in lines:
        try:
            if line.strip() and not line.lstrip("\ufeff \t").startswith(("{", '"', "[")):
                raise UnreadableError("not JSON")
            yield number, parse(line.encode())
        except UnreadableError as error:
            yield number, error


def _filled(lines: list[Line]) -> int:
    return sum(bool(line.strip()) for _, line in lines)


def _is_prose(line: str) -> bool:
    """Tells "Call me, text, anything!" from a header."""
    return line.endswith((".", "!", "?")) or ", " in line


def _data_set_rows(
    pattern: re.Pattern[str], lines: Iterator[Line], has_header: bool
) -> Iterator[Row]:
    """GoEmotions' `text<TAB>label ids<TAB>id` and CARER's `text;label`, which have no quoting."""
    for number, line in islice(lines, has_header, None):
        row = pattern.fullmatch(line)
        if row is None:
            yield (
                number,
                UnreadableError("not laid out as the other rows") if line.strip() else None,
            )
        elif pattern is _CARER_ROW:
            yield number, {"text": row[1], "labels": row[2]}
        elif max(ids := [int(id) for id in row[2].split(",")]) >= len(GOEMOTIONS):
            yield number, UnreadableError(f"label ids end at {len(GOEMOTIONS) - 1}")
        else:
            yield number, {"text": row[1], "labels": [GOEMOTIONS[id] for id in ids], "id": row[3]}


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    source = sys.stdin.fileno() if str(path) == "-" else path
    try:
        with opener(source, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise EmostreamError(f"cannot read {path}: {reason}") from error
