"""A topic's batches from their fetch to their commit."""

import asyncio
import time
from collections import deque
from collections.abc import Mapping

from aiokafka import TopicPartition

from emostream.stream.group_reader import Fetch, Offsets

BATCH_SECONDS = 1.0
"""Long enough to fill inference's batches of each length, and short enough for a prompt stop."""
MAX_BATCH = 4096
_MIN_BATCH = 8
_FIRST_BATCH = 128


def next_batch_size(size: int, records: int, seconds: float) -> int:
    """The limit on the next fetch, once `records`, under a limit of `size`, took `seconds`."""
    fitting = int(records * BATCH_SECONDS / (seconds + 1e-3))
    # A trickle's pace is mostly round trips, and a burst after it should start at full speed.
    least = size if seconds <= BATCH_SECONDS else _MIN_BATCH
    return min(max(fitting, least), MAX_BATCH)


class Batch:
    """One fetch on its way to a commit. `records` is empty if only the offsets moved."""

    def __init__(self, fetch: Fetch, progress: "Progress") -> None:
        self.records, self.offsets, self.epoch = fetch
        self.fetched_at = time.monotonic()
        self.taken = asyncio.Event()
        self._progress = progress

    def finish(self, held: Mapping[TopicPartition, int] | None = None) -> None:
        """Lets its offsets be committed. Call it once the broker has confirmed every output.

        Until the next batch finishes, the partitions in `held` are committed at those offsets.
        """
        self._progress.finish(self, held or {})


class Progress:
    """One topic's unfinished batches, the offsets that are done, and the next batch's size."""

    def __init__(self) -> None:
        self.batch_size = _FIRST_BATCH
        self.is_idle = asyncio.Event()
        self.is_idle.set()
        self._unfinished: deque[Batch] = deque()
        self._fetched_at = time.monotonic()
        self._epoch = 0
        self._done: Offsets = {}
        self._held: Offsets = {}

    @property
    def moved_at(self) -> float:
        """When the oldest unfinished batch was fetched, or else the last fetch ended."""
        return self._unfinished[0].fetched_at if self._unfinished else self._fetched_at

    def begin(self, fetch: Fetch) -> Batch | None:
        self._fetched_at = time.monotonic()
        if not (fetch.records or fetch.offsets):
            return None
        self._unfinished.append(Batch(fetch, self))
        self.is_idle.clear()
        return self._unfinished[-1]

    def finish(self, batch: Batch, held: Mapping[TopicPartition, int]) -> None:
        if batch is not self._unfinished.popleft():
            raise AssertionError("a batch was finished before an earlier one")
        if not self._unfinished:
            self.is_idle.set()
        if batch.epoch != self._epoch:
            self._epoch, self._done = batch.epoch, {}
        self._done |= batch.offsets
        self._held = dict(held)
        if batch.records:
            seconds = time.monotonic() - batch.fetched_at
            self.batch_size = next_batch_size(self.batch_size, len(batch.records), seconds)

    def to_commit(self) -> tuple[Offsets, int]:
        """The offsets that are safe to commit, and their epoch."""
        return self._done | self._held, self._epoch
