"""How far Jetstream has been read, and the file that keeps that across restarts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from emostream.errors import EmostreamError

MICROSECONDS = 1_000_000
REWIND_US = 5 * MICROSECONDS
"""Jetstream's docs advise going back a few seconds, since a cursor is only a time."""


class Cursor(msgspec.Struct):
    time_us: int | None = None
    """Jetstream's time of the latest event. None before the first."""
    recent: dict[str, int] = {}
    """The times of the events that were passed on and that a rewind brings again, by digest."""

    def advance(self, time_us: int) -> None:
        self.time_us = max(time_us, self.time_us or 0)

    def is_repeat(self, digest: str, time_us: int) -> bool:
        """Whether this event was passed on before. Remembers it."""
        was_seen = digest in self.recent
        self.recent[digest] = time_us
        return was_seen

    def forget_old(self) -> None:
        oldest = (self.time_us or 0) - REWIND_US
        self.recent = {digest: time for digest, time in self.recent.items() if time >= oldest}


@contextmanager
def open_cursor(path: Path) -> Iterator[Cursor]:
    """The stored cursor, or a new one. Raises `EmostreamError` if it is in use or damaged."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise EmostreamError(
            f"another follower is using {path}; give this one its own --state-dir"
        ) from None
    except OSError as error:
        raise _unusable(path, error) from None
    with lock:
        yield _load(path)


def save_cursor(cursor: Cursor, path: Path) -> None:
    """A crash leaves either the old cursor or the new one."""
    temporary = path.with_suffix(".tmp")
    try:
        with temporary.open("wb") as file:
            file.write(msgspec.json.encode(cursor))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise _unusable(path, error) from None


def _load(path: Path) -> Cursor:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Cursor)
    except FileNotFoundError:
        return Cursor()
    except OSError as error:
        raise _unusable(path, error) from None
    except msgspec.DecodeError:
        raise EmostreamError(f"{path} is damaged; delete it to start from the present") from None


def _unusable(path: Path, error: OSError) -> EmostreamError:
    return EmostreamError(f"cannot keep the cursor in {path}: {error.strerror}; see --state-dir")
