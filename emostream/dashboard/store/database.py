"""The file, its one writer and its readers."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import orjson
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from emostream.errors import EmostreamError

FORMAT = 1
PAGE_BYTES = 16_384
IN_LIST = "IN (SELECT value FROM json_each(?))"
"""For a parameter made by `as_json`, which has no limit on its length."""
_READERS = 3
_MOST_PARAMETERS = 30_000

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(slots=True)
class Indexes:
    """By segment. They are in memory only, and the writer builds them again at each start."""

    keys: dict[int, NDArray[np.uint32]] = field(default_factory=dict)
    """Of a sealed segment: the low half of each id's and alias's key, sorted."""
    words: dict[int, dict[str, list[int]]] = field(default_factory=dict)
    """Of the open segment, and of the one before it, which a reader may still take for open."""


class Connection(sqlite3.Connection):
    indexes: Indexes

    def value(self, query: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def values(self, query: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.execute(query, parameters)]

    def insert(self, start: str, rows: Sequence[Sequence[Any]], end: str = "") -> None:
        """Many rows a statement: `executemany` would wait for the interpreter's lock after each."""
        if not rows:
            return
        marks, most = f"({','.join('?' * len(rows[0]))})", _MOST_PARAMETERS // len(rows[0])
        for at in range(0, len(rows), most):
            part = rows[at : at + most]
            self.execute(f"{start} VALUES {','.join([marks] * len(part))} {end}", [*chain(*part)])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        with self:
            yield


class Database:
    """The state that follows one emotions topic. Each topic has a file of its own in `folder`.

    Raises `EmostreamError` if that is in use, damaged, unwritable or of a newer format.
    """

    def __init__(self, folder: Path, topic: str) -> None:
        self.path = folder / f"{topic[:240]}.sqlite"
        self._indexes = Indexes()
        self._lock = FileLock(self.path.with_suffix(".lock"), mode=0o600, thread_local=False)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self.path.touch(mode=0o600)  # SQLite gives its log the same mode.
            self.writer = self._connect()
            self._create()
        except Timeout:
            raise EmostreamError(
                f"another dashboard is using {self.path}; give each its own EMOSTREAM_STATE_DIR"
            ) from None
        except OSError as error:
            raise EmostreamError(
                f"cannot keep state in {folder}: {error.strerror}; set EMOSTREAM_STATE_DIR"
            ) from None
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from None
        self._readers = threading.local()
        self._reading = ThreadPoolExecutor(_READERS, "query")
        self._writing = ThreadPoolExecutor(1, "store")
        self._has_failed = False

    async def read(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Runs `query` on a thread, over one snapshot. The writer does not wait for it."""

        def run() -> Result:
            if not hasattr(self._readers, "db"):
                self._readers.db = self._connect()
                self._readers.db.execute("PRAGMA query_only = ON")
            with self._readers.db.transaction():
                return query(self._readers.db, *arguments, **options)

        return await asyncio.wrap_future(self._reading.submit(run))

    async def write(
        self,
        change: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Runs `change` on the writer's thread, in one transaction.

        After a failure every write fails: memory is then ahead of the file, until a restart.
        """

        def run() -> Result:
            if self._has_failed:
                raise EmostreamError(f"an earlier write to {self.path} failed")
            self._has_failed = True
            try:
                with self.writer.transaction():
                    result = change(*arguments, **options)
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from error
            self._has_failed = False
            return result

        return await asyncio.wrap_future(self._writing.submit(run))

    async def truncate_log(self) -> bool:
        """Empties the write-ahead log, with its old pages. False if a reader was in the way."""
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
        return not await asyncio.wrap_future(self._writing.submit(self.writer.value, checkpoint))

    def close(self) -> None:
        self._writing.shutdown()
        self._reading.shutdown(wait=False, cancel_futures=True)
        self.writer.close()
        self._lock.release()

    def _connect(self) -> Connection:
        db = sqlite3.connect(
            self.path,
            timeout=0.5,
            isolation_level=None,
            check_same_thread=False,
            factory=Connection,
            cached_statements=0,  # Those with many rows would hold megabytes each.
        )
        db.indexes = self._indexes
        return db

    def _create(self) -> None:
        db = self.writer
        found = db.value("PRAGMA user_version")
        if found > FORMAT:
            raise EmostreamError(
                f"{self.path} has format {found}, and this release reads {FORMAT}; upgrade it"
            )
        db.executescript(
            f"PRAGMA page_size = {PAGE_BYTES};"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000;"
        )
        if not found:
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")

    def _failure(self, error: sqlite3.DatabaseError) -> EmostreamError:
        is_damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        advice = "; move it away, and the state is rebuilt from the topics" if is_damaged else ""
        return EmostreamError(f"cannot use {self.path}: {error}{advice}")


def as_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
