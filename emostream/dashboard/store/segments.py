"""Segments, and their columns: one array for each thing that posts are filtered by."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from emostream.arrays import IntArray
from emostream.dashboard.store.database import Connection, as_json

CAPACITY = 32_768
"""A post's `seq` is its segment's number times this, plus its position there."""
ERASED = -1
"""The time of an erased post, which no range holds."""
DAY = 86_400_000
COLUMNS: dict[str, type[np.integer[Any]]] = {
    "time": np.int64,
    "key": np.int64,
    "alias": np.int64,
    "fingerprint": np.int64,
    # These five hold ids from the table `names`. Labels and tags are those after any correction.
    "group": np.int32,
    "lang": np.int32,
    "labels": np.int32,
    "fine": np.int32,
    "tags": np.int32,
    "is_corrected": np.int8,
}
_SLOTS = {name: slot for slot, name in enumerate(COLUMNS)}
_FILTER_BITS = 18


@dataclass(slots=True)
class Segment:
    number: int
    size: int
    days: list[list[int]]
    """For each day that has posts: the day, its oldest and newest time, and how many."""
    first_arrival: float
    last_arrival: float
    is_sealed: bool

    @property
    def first_seq(self) -> int:
        return self.number * CAPACITY

    def overlaps(self, start: int, end: int) -> bool:
        return any(oldest < end and newest >= start for _, oldest, newest, _ in self.days)

    def read(self, db: Connection, column: str) -> IntArray:
        dtype = np.dtype(COLUMNS[column])
        with db.blobopen("columns", "data", self._row_id(column), readonly=True) as blob:
            return np.frombuffer(blob.read(self.size * dtype.itemsize), dtype)

    def write(self, db: Connection, column: str, position: int, values: ArrayLike) -> None:
        cells = np.asarray(values, COLUMNS[column])
        with db.blobopen("columns", "data", self._row_id(column)) as blob:
            blob.seek(position * cells.itemsize)
            blob.write(cells.tobytes())

    def save(self, db: Connection) -> None:
        """After its posts have changed."""
        times = np.sort(self.read(db, "time"))
        times = times[times != ERASED]
        days, firsts, counts = np.unique(times // DAY, return_index=True, return_counts=True)
        self.days = np.column_stack(
            [days, times[firsts], times[firsts + counts - 1], counts]
        ).tolist()
        db.execute(
            "UPDATE segments SET size = ?, days = ?, last_arrival = ? WHERE number = ?",
            (self.size, as_json(self.days), self.last_arrival, self.number),
        )

    def seal(self, db: Connection) -> None:
        """No more posts are added, so the columns give back the room that they kept for them."""
        for column in COLUMNS if self.size < CAPACITY * 0.9 else ():
            data = self.read(db, column).tobytes()
            db.execute("UPDATE columns SET data = ? WHERE id = ?", (data, self._row_id(column)))
        db.execute("UPDATE segments SET is_sealed = 1 WHERE number = ?", [self.number])
        self.is_sealed = True

    def drop(self, db: Connection) -> None:
        for column in COLUMNS:
            db.execute("DELETE FROM columns WHERE id = ?", [self._row_id(column)])
        db.execute("DELETE FROM segments WHERE number = ?", [self.number])

    @classmethod
    def create(cls, db: Connection, arrival: float) -> "Segment":
        number = db.execute(
            "INSERT INTO segments (first_arrival, last_arrival) VALUES (?, ?)", (arrival, arrival)
        ).lastrowid
        segment = cls(number or 0, 0, [], arrival, arrival, False)
        for column, dtype in COLUMNS.items():
            room = CAPACITY * np.dtype(dtype).itemsize
            db.execute(
                "INSERT INTO columns VALUES (?, zeroblob(?))", (segment._row_id(column), room)
            )
        return segment

    def _row_id(self, column: str) -> int:
        return self.number * len(COLUMNS) + _SLOTS[column]


def segments(db: Connection) -> list[Segment]:
    """In the order of their arrival."""
    # As one row, since each row costs a wait for the interpreter's lock.
    rows = db.value(
        "SELECT json_group_array(json_array("
        "number, size, json(days), first_arrival, last_arrival, is_sealed)) FROM segments"
    )
    return [Segment(*row) for row in sorted(orjson.loads(rows))]


def key_of(id: str) -> int:
    """A 64-bit hash of an id or an alias."""
    digest = hashlib.blake2b(id.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


class KeySet:
    """Finds some hashes in a long column, much faster than `np.isin` does."""

    def __init__(self, keys: Iterable[int]) -> None:
        self.keys = np.unique(np.fromiter(keys, np.int64))
        self._may_hold = np.zeros(1 << _FILTER_BITS, bool)
        self._may_hold[self.keys & (1 << _FILTER_BITS) - 1] = True

    def search(self, column: IntArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The positions in `column` that hold a key, and for each its index in `keys`."""
        positions = np.flatnonzero(self._may_hold.take(column & (1 << _FILTER_BITS) - 1))
        values = column[positions]
        indices = self.keys.searchsorted(values).clip(max=len(self.keys) - 1)
        is_found = self.keys[indices] == values
        return positions[is_found], indices[is_found]
