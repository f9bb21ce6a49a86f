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
from emostream.sources.data_sets import data_set_rows, find_layout
from emostream.sources.decoding import MAX_RECORD_BYTES, decode
from emostream.sources.reader import RecordReader, Values
from emostream.sources.tables import Line, find_header, is_blank, table_rows

Item = TypeVar("Item")
Row = tuple[int, Values | UnreadableError | None]

HEADER_LINES = 20
"""How far down a header may be, below titles and notes."""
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
            if number == 1 and (line.count("\0") > 1 or line.startswith("PK\x03\x04")):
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
        first = next((line for line in lines if not is_blank(line[1])), None)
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
        if found := find_header(head, self._records.fields.names, is_table):
            return table_rows(found[1], islice(lines, found[0] + 1, None))
        if layout := find_layout(head):
            return data_set_rows(layout, lines)
        if is_table or "text" in self._records.fields.names:
            raise EmostreamError(
                f"{path} has no header with a text column in its first {HEADER_LINES} lines; "
                "add one named text, or name yours with --text-field"
            )
        return ((number, {"text": line.strip()}) for number, line in lines if line.strip())


def _json_rows(parse: Callable[[bytes], Any], lines: Iterator[Line]) -> Iterator[Row]:
    for number, line in lines:
        try:
            if line.strip() and not line.lstrip("\ufeff \t").startswith(("{", '"', "[")):
                raise UnreadableError("not JSON")
            yield number, parse(line.encode())
        except UnreadableError as error:
            yield number, error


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
