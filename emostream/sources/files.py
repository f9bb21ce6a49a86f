"""A user's file as a stream of rows, whichever layout it has."""

from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeVar

from emostream.errors import EmostreamError, UnreadableError
from emostream.records import Deletion, Post
from emostream.sources.fields import Values
from emostream.sources.layouts import Part, file_parts, text_part
from emostream.sources.opening import as_text, opened
from emostream.sources.platforms import page_items
from emostream.sources.posts import to_post
from emostream.sources.reader import RecordReader
from emostream.sources.times import UNREADABLE_TIME, read_time

Item = TypeVar("Item")


class FileReader:
    """Reports each bad row and goes on. `failures` counts them, for the exit code.

    A file that cannot be read further raises `EmostreamError`. The path `-` is standard input.
    """

    def __init__(self, records: RecordReader, report: Callable[[str], None]) -> None:
        self._records = records
        self._report = report
        self.failures = 0

    def read(self, path: Path, convert: Callable[[Values, int], Item]) -> Iterator[Item]:
        """`convert` gets each post's fields with its row's number. Deletions are left out."""
        return (item for item in self._read(path, convert) if not isinstance(item, Deletion))

    def read_events(self, path: Path) -> Iterator[Post | Deletion]:
        return self._read(path, lambda values, _: to_post(values))

    def read_documents(self, path: Path, convert: Callable[[Any, int], Item]) -> Iterator[Item]:
        """`convert` gets each JSON value unchanged, with its row's number."""
        rows = _rows(path, lambda file: [text_part(path, as_text(file), None)])
        for unit, number, document in rows:
            try:
                if isinstance(document, UnreadableError):
                    raise document
                if document is not None:
                    yield convert(document, number)
            except UnreadableError as error:
                self._fail(f"{path}, {unit} {number}: {error}")

    def _read(
        self, path: Path, convert: Callable[[Values, int], Item]
    ) -> Iterator[Item | Deletion]:
        fields, has_warned, place = self._records.fields, False, 0
        for unit, number, row in _rows(path, lambda file: file_parts(path, file, fields)):
            documents = [row]
            while documents:
                try:
                    if isinstance(document := documents.pop(), UnreadableError):
                        raise document
                    values = self._records.outcome(document, fields.required)
                    if not isinstance(values, dict):
                        yield from [values] if values else []
                    elif "text" not in values and (items := page_items(document)) is not None:
                        documents += reversed(items)
                    else:
                        if _loses_time(values) and not has_warned:
                            has_warned = True
                            where = f"{path}, {unit} {number} and maybe others"
                            self._report(_printable(f"warning: {where}: {UNREADABLE_TIME}"))
                        # The posts of one page, or of several sheets, each need their own.
                        place = max(place + 1, number)
                        yield convert(values, place)
                except UnreadableError as error:
                    self._fail(f"{path}, {unit} {number}: {error}")

    def _fail(self, message: str) -> None:
        self.failures += 1
        self._report(_printable(message))


def _rows(
    path: Path, parts: Callable[[BufferedReader], Iterable[Part]]
) -> Iterator[tuple[str, int, Any]]:
    try:
        with opened(path) as file:
            for unit, rows in parts(file):
                for number, document in rows:
                    yield unit, number, document
    except EmostreamError as error:
        raise EmostreamError(_printable(f"{path}: {error}")) from None


def _loses_time(values: Values) -> bool:
    """Replaces `values["time"]` with its parsed value. True if it was given but is unreadable."""
    written = values.get("time")
    if written:
        values["time"] = read_time(written)
    return bool(written) and values["time"] is None


def _printable(message: str) -> str:
    """Escapes control characters, which a file's name or header may hold."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
