"""Reads one topic as a member of the consumer group, and reports any records that it missed.

aiokafka is told never to pick an offset itself, since it would hide what it jumped over.
"""

import asyncio
import time
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from emostream.kafka.connection import is_retriable
from emostream.kafka.group import Checkpoint, read_checkpoints
from emostream.kafka.metadata import describe_topics, is_another_topic
from emostream.kafka.record import Record, as_records
from emostream.stream.losses import Losses

Offsets = dict[TopicPartition, int]
_ANSWER_SECONDS = 5
_ID_SECONDS = 0.5


class Fetch(NamedTuple):
    records: list[Record]
    offsets: Offsets
    """What to commit once these records, and all before them, are done."""
    epoch: int
    """Rises at each seek to the committed offsets. Offsets of earlier epochs are not committed."""


class GroupReader:
    """Use it only on the consumer's own event loop, with one `fetch` at a time."""

    def __init__(
        self, consumer: AIOKafkaConsumer, topic: str, posts_topic: str, losses: Losses
    ) -> None:
        self._consumer = consumer
        self._topic, self._posts_topic = topic, posts_topic
        self._losses = losses
        self._assignment: object = None
        self._epoch = 0
        self._ids: dict[str, str | None] = {}
        self._ids_checked_at = 0.0
        self._checkpoints: dict[TopicPartition, Checkpoint] = {}
        self._committed: dict[TopicPartition, Checkpoint] = {}
        self._next: Offsets = {}
        self._ends: Offsets = {}
        self.is_missing = False
        """Whether the topic was deleted, or hidden from this user."""

    async def fetch(self, max_records: int) -> Fetch:
        """Up to `max_records`, within seconds. Raises only errors that are not retriable."""
        try:
            if not self._is_positioned():
                return await asyncio.wait_for(self._seek_checkpoints(), _ANSWER_SECONDS)
            return await self._fetch(max_records)
        except (errors.KafkaError, TimeoutError) as error:
            if not is_retriable(error) or isinstance(error, errors.CorruptRecordException):
                raise
            await asyncio.sleep(0.5)
            return Fetch([], {}, self._epoch)

    async def commit(self, offsets: Offsets, epoch: int) -> None:
        """Sends what has changed. Offsets of an earlier epoch are ignored."""
        if epoch != self._epoch or not self._is_positioned():
            return
        wanted = {p: self._checkpoints[p].changed(offset=offset) for p, offset in offsets.items()}
        if changed := {p: point for p, point in wanted.items() if point != self._committed.get(p)}:
            commits = {tp: point.to_commit() for tp, point in changed.items()}
            await asyncio.wait_for(self._consumer.commit(commits), _ANSWER_SECONDS)
            self._committed |= changed

    async def lags(self) -> Offsets:
        """Records waiting in each of this worker's partitions. Raises if Kafka does not answer."""
        async with asyncio.timeout(_ANSWER_SECONDS):
            await self._check_ids()
            if self.is_missing or not self._is_positioned() or not self._checkpoints:
                return {}
            epoch, ends = self._epoch, await self._consumer.end_offsets(list(self._checkpoints))
            await self._check_ids()
        if epoch != self._epoch or not self._is_positioned():
            return {}
        self._ends = ends
        return self._unread()

    def _unread(self) -> Offsets:
        return {tp: max(0, end - self._next[tp]) for tp, end in self._ends.items()}

    def _current_assignment(self) -> object:
        """A new object after each rebalance, even one that leaves the same partitions here."""
        return self._consumer._subscription.subscription.assignment

    def _is_positioned(self) -> bool:
        return self._assignment is not None and self._assignment is self._current_assignment()

    async def _seek_checkpoints(self) -> Fetch:
        """Seeks each partition's checkpoint, or its start if it has none from this topic."""
        self._consumer._coordinator.check_errors()
        await self._check_ids()
        assignment, ids = self._current_assignment(), self._ids
        owned = [tp for tp in self._consumer.assignment() if tp.topic == self._topic]
        committed = await read_checkpoints(self._consumer, owned)
        checkpoints = {tp: self._with_current_ids(point) for tp, point in committed.items()}
        if unread := [
            tp
            for tp in owned
            if tp not in committed or committed[tp].predates(self._topic, ids[self._topic])
        ]:
            for tp, start in (await self._consumer.beginning_offsets(unread)).items():
                checkpoints[tp] = Checkpoint(offset=start, topic_ids=ids)
        if assignment is not self._current_assignment() or ids != self._ids:
            return Fetch([], {}, self._epoch)
        offsets = {tp: point.offset for tp, point in checkpoints.items()}
        for tp, offset in offsets.items():
            self._consumer.seek(tp, offset)
        self._assignment, self._checkpoints, self._committed = assignment, checkpoints, committed
        self._next |= offsets
        if not self.is_missing:  # Kept otherwise, to count what a deleted topic held.
            self._ends = {}
        self._epoch += 1
        return Fetch([], offsets, self._epoch)

    async def _fetch(self, max_records: int) -> Fetch:
        # With no partition named, it would return other topics' records. It is called even by a
        # worker that has none, since aiokafka leaves the group for good if nobody polls.
        tps = list(self._checkpoints) or [TopicPartition(self._topic, -1)]
        fetched = {}
        try:
            fetched = await self._consumer.getmany(*tps, timeout_ms=1000, max_records=max_records)
        except errors.NoOffsetForPartitionError:
            pass  # There is a new assignment, which the next fetch will seek.
        except errors.OffsetOutOfRangeError as error:
            await self._seek_starts(error.args[0])
        if time.monotonic() > self._ids_checked_at + _ID_SECONDS:
            # This may fail: a recreated topic is still found later, by the committed id.
            with suppress(errors.KafkaError, TimeoutError):
                await asyncio.wait_for(self._check_ids(), 1)
        if not self._is_positioned():
            return Fetch([], {}, self._epoch)
        # A position also passes transactions' markers, which retention would else seem to lose.
        positions = {tp: await self._consumer.position(tp) for tp in self._checkpoints}
        moved = {tp: at for tp, at in positions.items() if at != self._next[tp]}
        self._next |= moved
        return Fetch(as_records(chain.from_iterable(fetched.values())), moved, self._epoch)

    async def _seek_starts(self, out_of_range: Offsets) -> None:
        async with asyncio.timeout(_ANSWER_SECONDS):
            starts = await self._consumer.beginning_offsets(list(out_of_range))
            await self._check_ids()
        if not self._is_positioned():
            return
        for tp, offset in out_of_range.items():
            self._consumer.seek(tp, starts[tp])
            if self._topic != self._posts_topic:
                continue
            if (lost := starts[tp] - offset) > 0:
                self._losses.removed(tp.partition, lost)
                changes = {"lost": lost, "lost_at": time.time()}
            else:
                self._losses.truncated(tp.partition)
                changes = {"recreated_at": time.time()}
            self._checkpoints[tp] = self._checkpoints[tp].changed(**changes)

    async def _check_ids(self) -> None:
        self._ids_checked_at = time.monotonic()
        topics = await describe_topics(self._consumer, {self._topic, self._posts_topic})
        self.is_missing = self._topic not in topics
        seen = self._consumer.partitions_for_topic(self._topic) or ()
        if not self.is_missing and topics[self._topic].partitions != len(seen):
            self._consumer._client.force_metadata_update()  # This starts a rebalance.
        known_id = self._ids.get(self._topic)
        self._ids = {self._topic: None} | self._ids | {t: info.id for t, info in topics.items()}
        if is_another_topic(known_id, self._ids[self._topic]):
            if self._topic == self._posts_topic:
                self._losses.recreated(self._ids[self._topic], sum(self._unread().values()))
            self._assignment, self._ends = None, {}
        self._checkpoints = {
            p: self._with_current_ids(point) for p, point in self._checkpoints.items()
        }

    def _with_current_ids(self, checkpoint: Checkpoint) -> Checkpoint:
        posts_id = self._ids.get(self._posts_topic)
        if checkpoint.predates(self._posts_topic, posts_id):
            self._losses.recreated(posts_id, 0)
            checkpoint = checkpoint.changed(recreated_at=time.time())
        return checkpoint.changed(topic_ids=checkpoint.topic_ids | self._ids)
