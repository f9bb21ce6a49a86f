"""One topic as a member of the consumer group reads it, such that no record is passed in silence.

aiokafka is told never to pick an offset itself, since it would hide what it jumped over.
"""

import asyncio
import time
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from emostream.kafka.connection import is_retriable
from emostream.kafka.group import Bookmark, read_bookmarks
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
    """Rises whenever reading starts again from the bookmarks, which voids earlier offsets."""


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
        self._bookmarks: dict[TopicPartition, Bookmark] = {}
        self._committed: dict[TopicPartition, Bookmark] = {}
        self._next: Offsets = {}
        self._ends: Offsets = {}
        self.is_missing = False
        """Whether the topic was deleted, or hidden from this user."""

    async def fetch(self, most: int) -> Fetch:
        """Up to `most` records, within seconds. Raises only errors that waiting cannot mend."""
        try:
            if not self._is_placed():
                return await asyncio.wait_for(self._seek_bookmarks(), _ANSWER_SECONDS)
            return await self._fetch(most)
        except (errors.KafkaError, TimeoutError) as error:
            if not is_retriable(error) or isinstance(error, errors.CorruptRecordException):
                raise
            await asyncio.sleep(0.5)
            return Fetch([], {}, self._epoch)

    async def commit(self, offsets: Offsets, epoch: int) -> None:
        """Sends what has changed. Offsets of an earlier epoch are ignored."""
        if epoch != self._epoch or not self._is_placed():
            return
        wanted = {p: self._bookmarks[p].changed(offset=offset) for p, offset in offsets.items()}
        if changed := {p: mark for p, mark in wanted.items() if mark != self._committed.get(p)}:
            commits = {place: mark.to_commit() for place, mark in changed.items()}
            await asyncio.wait_for(self._consumer.commit(commits), _ANSWER_SECONDS)
            self._committed |= changed

    async def lags(self) -> Offsets:
        """Records waiting in each of this worker's partitions. Raises if Kafka does not answer."""
        async with asyncio.timeout(_ANSWER_SECONDS):
            await self._check_ids()
            if self.is_missing or not self._is_placed() or not self._bookmarks:
                return {}
            epoch, ends = self._epoch, await self._consumer.end_offsets(list(self._bookmarks))
            await self._check_ids()
        if epoch != self._epoch or not self._is_placed():
            return {}
        self._ends = ends
        return self._unread()

    def _unread(self) -> Offsets:
        return {place: max(0, end - self._next[place]) for place, end in self._ends.items()}

    def _current_assignment(self) -> object:
        """A new object after each rebalance, even one that leaves the same partitions here."""
        return self._consumer._subscription.subscription.assignment

    def _is_placed(self) -> bool:
        return self._assignment is not None and self._assignment is self._current_assignment()

    async def _seek_bookmarks(self) -> Fetch:
        """A partition with no bookmark, or one from a deleted topic, is read from its start."""
        self._consumer._coordinator.check_errors()
        await self._check_ids()
        assignment, ids = self._current_assignment(), self._ids
        owned = [place for place in self._consumer.assignment() if place.topic == self._topic]
        committed = await read_bookmarks(self._consumer, owned)
        bookmarks = {place: self._with_current_ids(mark) for place, mark in committed.items()}
        if unread := [
            place
            for place in owned
            if place not in committed or committed[place].predates(self._topic, ids[self._topic])
        ]:
            for place, start in (await self._consumer.beginning_offsets(unread)).items():
                bookmarks[place] = Bookmark(offset=start, topic_ids=ids)
        if assignment is not self._current_assignment() or ids != self._ids:
            return Fetch([], {}, self._epoch)
        offsets = {place: mark.offset for place, mark in bookmarks.items()}
        for place, offset in offsets.items():
            self._consumer.seek(place, offset)
        self._assignment, self._bookmarks, self._committed = assignment, bookmarks, committed
        self._next |= offsets
        if not self.is_missing:  # Or they are the last word on what went with the topic.
            self._ends = {}
        self._epoch += 1
        return Fetch([], offsets, self._epoch)

    async def _fetch(self, most: int) -> Fetch:
        # With no partition named, it would return other topics' records. It is called even by a
        # worker that has none, since aiokafka leaves the group for good if nobody polls.
        places = list(self._bookmarks) or [TopicPartition(self._topic, -1)]
        fetched = {}
        try:
            fetched = await self._consumer.getmany(*places, timeout_ms=1000, max_records=most)
        except errors.NoOffsetForPartitionError:
            pass  # There is a new assignment, which the next fetch will seek.
        except errors.OffsetOutOfRangeError as error:
            await self._seek_starts(error.args[0])
        if time.monotonic() > self._ids_checked_at + _ID_SECONDS:
            # If this fails, the id in the bookmarks still has a new topic read from its start.
            with suppress(errors.KafkaError, TimeoutError):
                await asyncio.wait_for(self._check_ids(), 1)
        if not self._is_placed():
            return Fetch([], {}, self._epoch)
        # A position also passes transactions' markers, which retention would else seem to lose.
        positions = {place: await self._consumer.position(place) for place in self._bookmarks}
        moved = {place: at for place, at in positions.items() if at != self._next[place]}
        self._next |= moved
        return Fetch(as_records(chain.from_iterable(fetched.values())), moved, self._epoch)

    async def _seek_starts(self, out_of_range: Offsets) -> None:
        async with asyncio.timeout(_ANSWER_SECONDS):
            starts = await self._consumer.beginning_offsets(list(out_of_range))
            await self._check_ids()
        if not self._is_placed():
            return
        for place, offset in out_of_range.items():
            self._consumer.seek(place, starts[place])
            if self._topic != self._posts_topic:
                continue
            if (lost := starts[place] - offset) > 0:
                self._losses.removed(place.partition, lost)
                news = {"lost": lost, "lost_at": time.time()}
            else:
                self._losses.truncated(place.partition)
                news = {"recreated_at": time.time()}
            self._bookmarks[place] = self._bookmarks[place].changed(**news)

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
        self._bookmarks = {p: self._with_current_ids(mark) for p, mark in self._bookmarks.items()}

    def _with_current_ids(self, bookmark: Bookmark) -> Bookmark:
        posts_id = self._ids.get(self._posts_topic)
        if bookmark.predates(self._posts_topic, posts_id):
            self._losses.recreated(posts_id, 0)
            bookmark = bookmark.changed(recreated_at=time.time())
        return bookmark.changed(topic_ids=bookmark.topic_ids | self._ids)
