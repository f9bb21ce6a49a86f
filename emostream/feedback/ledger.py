"""The feedback topic, replayed: repeats, replacements and withdrawals each count once."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from emostream.errors import UnreadableError
from emostream.feedback.entries import Entry, FeedbackSet
from emostream.records import Feedback
from emostream.sources.feedback import TopicRecord, read_feedback

CAPACITY = 100_000
"""Ids in force. Past it, the oldest are dropped."""


class _Stamp(NamedTuple):
    timestamp: int
    partition: int
    offset: int


class Ledger:
    """The result does not depend on how the partitions' records were interleaved.

    Within a partition the offset decides which record of an id is the last, since producers'
    clocks can disagree. Between partitions the timestamp does.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels
        self._last: dict[tuple[str, int], tuple[_Stamp, Entry | None]] = {}

    def read(self, records: Iterable[TopicRecord]) -> None:
        """Takes each partition's records in order. One that is unreadable changes nothing."""
        for record in records:
            with suppress(UnreadableError):  # A worker's feedback agent dead-letters it.
                item = read_feedback(record, self._labels, keep_tags=True)
                stamp = _Stamp(record.timestamp, record.partition, record.offset)
                entry = Entry.of(item) if isinstance(item, Feedback) else None
                self._last[item.id, record.partition] = stamp, entry
        if len(self._last) > 3 * CAPACITY:
            self._make_room()

    def drop_before(self, starts: Mapping[int, int]) -> bool:
        """Forgets what lies before each partition's first offset, and says if there was any."""
        held = len(self._last)
        self._last = {
            key: (stamp, entry)
            for key, (stamp, entry) in self._last.items()
            if stamp.offset >= starts.get(stamp.partition, 0)
        }
        return len(self._last) < held

    def in_force(self) -> FeedbackSet:
        return FeedbackSet(entry for _, entry in self.timed_entries())

    def timed_entries(self) -> list[tuple[int, Entry]]:
        """The entries in force, oldest first, each with its record's time in milliseconds."""
        newest: dict[str, tuple[int, Entry]] = {}
        for (id, _), (stamp, entry) in sorted(self._last.items(), key=lambda item: item[1][0]):
            newest.pop(id, None)
            if entry:
                newest[id] = stamp.timestamp, entry
        return list(newest.values())[-CAPACITY:]

    def _make_room(self) -> None:
        """Keeps spare entries, so that a withdrawal uncovers the same one on every worker."""
        kept = {entry.feedback.id for _, entry in self._last.values() if entry}
        last = [item for item in self._last.items() if item[0][0] in kept]
        self._last = dict(sorted(last, key=lambda item: item[1][0])[-2 * CAPACITY :])
