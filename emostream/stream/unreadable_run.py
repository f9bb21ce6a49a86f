"""Tells a wrong setting, which makes every record unreadable, from scattered bad records."""

from aiokafka import TopicPartition

from emostream.errors import EmostreamError
from emostream.kafka.record import Record
from emostream.stream.group_reader import Offsets
from emostream.stream.posts import Outcomes, Rejection

_SCATTERED = 10


class UnreadableRun:
    """The records rejected since the last post. Skips and deletions do not count or end it."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._has_seen_post = False
        self._reason = ""
        self.clear()

    def clear(self) -> None:
        self._length = 0
        self._starts: Offsets = {}

    def follow(self, outcomes: Outcomes) -> int:
        """Returns how many of the batch's records to publish: all, or those before a full run."""
        begins = 0
        for index, result in enumerate(outcomes.results):
            if isinstance(result, Rejection):
                if not self._length:
                    begins = index
                self._length += 1
                self._reason = result.reason
                self._hold(outcomes.records[index])
                if self._is_full():
                    for record in outcomes.records[begins:]:
                        self._hold(record)
                    return begins
            elif result is not None and result.status != "deleted":
                self._has_seen_post = True
                if self._length:
                    self.clear()
        return len(outcomes.results)

    def held_offsets(self) -> Offsets:
        """The offsets at which the run began, to commit so that a restart reads it again.

        Empty for a few bad records after good ones, or an idle group would never catch up.
        """
        is_suspect = self._length >= min(_SCATTERED, self._limit) or not self._has_seen_post
        return self._starts if self._limit and is_suspect else {}

    def raise_if_full(self) -> None:
        if self._is_full():
            raise EmostreamError(
                f"stopped at {self._length} unreadable records in a row, without committing them. "
                f"The last: {self._reason}. `emostream check` shows how they are read, and "
                "EMOSTREAM_MAX_UNREADABLE_RUN=0 sends them all to the dead letters"
            )

    def _is_full(self) -> bool:
        return 0 < self._limit <= self._length

    def _hold(self, record: Record) -> None:
        tp = TopicPartition(record.topic, record.partition)
        self._starts[tp] = min(record.offset, self._starts.get(tp, record.offset))
