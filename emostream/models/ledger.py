"""The last word on each feedback id, so that repeats, replays and withdrawals count once."""

import struct
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from emostream.models.table import REMEMBERED, Evidence

CAPACITY = 4 * REMEMBERED
"""Ids kept, withdrawn ones included. More than a table reads, so a withdrawal leaves no hole."""
ENTRIES_FILE = "feedback.json"
_STAMP = struct.Struct("<qqq")


class Stamp(NamedTuple):
    """Where a feedback record stands in its topic."""

    timestamp: int
    partition: int
    offset: int

    @staticmethod
    def of(record: Any) -> "Stamp":
        return Stamp(record.timestamp, record.partition, record.offset)

    def follows(self, other: "Stamp") -> bool:
        """Within a partition the offset decides, since producers' clocks can disagree."""
        return self.offset > other.offset if self.partition == other.partition else self > other


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    stamp: Stamp
    observation: bytes
    """One row of `observation_type`. Empty when the id is withdrawn or its text is unreadable."""

    def pack(self) -> bytes:
        return _STAMP.pack(*self.stamp) + self.observation

    @staticmethod
    def unpack(id: str, packed: bytes) -> "Entry":
        return Entry(id, Stamp(*_STAMP.unpack_from(packed)), packed[_STAMP.size :])


def save_entries(entries: Iterable[Entry], folder: Path) -> None:
    """Into a bundle, whose table then starts from them. They hold ids and scores, but no text."""
    stored = {entry.id: b64encode(entry.pack()).decode() for entry in entries}
    (folder / ENTRIES_FILE).write_bytes(orjson.dumps(stored))


def load_entries(folder: Path) -> list[Entry]:
    stored = orjson.loads((folder / ENTRIES_FILE).read_bytes())
    return [Entry.unpack(id, b64decode(packed)) for id, packed in stored.items()]


def observation_type(members: int, outputs: int, labels: int) -> np.dtype[np.void]:
    return np.dtype(
        [("bucket", "<u2"), ("probabilities", "<f4", (members, outputs)), ("truth", "?", (labels,))]
    )


class Ledger:
    def __init__(self, row_type: np.dtype[np.void]) -> None:
        self.row_type = row_type
        self.entries: dict[str, Entry] = {}
        self._horizon: Stamp | None = None  # What is older was dropped for lack of room.

    def __len__(self) -> int:
        """The ids that count: neither withdrawn nor unreadable."""
        return sum(bool(entry.observation) for entry in self.entries.values())

    def is_news(self, id: str, stamp: Stamp) -> bool:
        if held := self.entries.get(id):
            return stamp.follows(held.stamp)
        return self._horizon is None or stamp > self._horizon

    def record(self, entries: Iterable[Entry]) -> bool:
        """Whether anything changed."""
        changed = False
        for entry in entries:
            if self.is_news(entry.id, entry.stamp):
                self.entries[entry.id] = entry
                changed = True
        if len(self.entries) > CAPACITY:
            kept = self._in_order()[-CAPACITY:]
            self.entries, self._horizon = {entry.id: entry for entry in kept}, kept[0].stamp
        return changed

    def evidence(self) -> Evidence | None:
        held = [entry.observation for entry in self._in_order() if entry.observation]
        if not held:
            return None
        rows = np.frombuffer(b"".join(held[-REMEMBERED:]), self.row_type)
        return Evidence(rows["bucket"], rows["probabilities"].astype(float), rows["truth"])

    def _in_order(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: entry.stamp)
