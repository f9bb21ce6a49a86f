"""Reading a topic outside any consumer group: nothing is committed, and no group rebalances."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import NoReturn

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, is_retriable, started
from emostream.kafka.metadata import describe_topics, is_another_topic
from emostream.kafka.record import Record, as_records
from emostream.settings import Settings

log = structlog.get_logger()
CONSUMER_OPTIONS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "fetch_max_bytes": 8 * 1024 * 1024,
    "metadata_max_age_ms": 30_000,
}
_STALL_SECONDS = 30
_REFRESH_SECONDS = 1


class TopicRecreatedError(EmostreamError):
    """The topic was deleted and made again. The reader is now at the new one's start."""


class TopicReader:
    """Reads all of a topic's partitions, and any that are added later from their start."""

    def __init__(self, consumer: AIOKafkaConsumer, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic
        self._next: dict[TopicPartition, int] = {}
        self._refreshed_at = 0.0
        self.topic_id: str | None = None
        """Of the topic that the latest records came from. None on a broker that has no ids."""

    async def partitions(self) -> list[TopicPartition]:
        """Raises `EmostreamError` if the topic does not appear within a few seconds."""
        for _ in range(25):
            if not self._consumer.assignment():
                await self._refresh()
            if assigned := self._consumer.assignment():
                return sorted(assigned)
            await asyncio.sleep(0.2)
        raise EmostreamError(f"the topic {self._topic} is missing, or this user may not see it")

    async def starts(self) -> dict[TopicPartition, int]:
        return dict(await self._consumer.beginning_offsets(await self.partitions()))

    async def ends(self) -> dict[TopicPartition, int]:
        return dict(await self._consumer.end_offsets(await self.partitions()))

    def seek(self, offsets: Mapping[TopicPartition, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)
        self._next |= offsets

    async def seek_last(self, records: int) -> None:
        """Seeks so that about `records` are left to read, shared among the partitions."""
        starts, ends = await self.starts(), await self.ends()
        held = max(1, sum(ends[p] - starts[p] for p in ends))
        shares = {p: -(-records * (ends[p] - starts[p]) // held) for p in ends}
        self.seek({p: max(starts[p], ends[p] - shares[p]) for p in ends})

    async def resume(self, topic_id: str | None, offsets: Mapping[int, int]) -> bool:
        """Goes on from a stored `topic_id` and the next offset to read in each partition.

        Returns False, and stays at the start, if they belong to a topic that was deleted since.
        Records that retention has removed meanwhile are logged as lost.
        """
        starts, ends = await self.starts(), await self.ends()
        stored = {TopicPartition(self._topic, n): offset for n, offset in offsets.items()}
        if is_another_topic(topic_id, self.topic_id):
            return False
        if any(offset > ends.get(p, -1) for p, offset in stored.items()):
            return False
        if lost := sum(max(0, starts[p] - offset) for p, offset in stored.items()):
            log.error("records were removed before they were read", topic=self._topic, lost=lost)
        self.seek({p: max(starts[p], offset) for p, offset in stored.items()})
        return True

    async def poll(
        self, seconds: float, *only: TopicPartition
    ) -> dict[TopicPartition, list[Record]]:
        """The next records, all from the topic `topic_id`. Empty while Kafka is away.

        Raises `TopicRecreatedError`, once, before any record of a topic that was made again.
        """
        fetched = await self._consumer.getmany(*only, timeout_ms=seconds * 1000, max_records=2000)
        firsts = {tp: records[0].offset for tp, records in fetched.items()}
        if any(offset < self._next.get(tp, 0) for tp, offset in firsts.items()):
            self._start_over(None)  # The only sign on a broker with no ids.
        self._next |= firsts
        try:
            is_due = fetched or time.monotonic() > self._refreshed_at + _REFRESH_SECONDS
            if is_due and await self._refresh():
                return {}
        except (errors.KafkaError, asyncio.CancelledError) as error:
            self.seek(firsts)
            if not is_retriable(error):
                raise
            return {}
        self._next |= {tp: records[-1].offset + 1 for tp, records in fetched.items()}
        return {tp: as_records(records) for tp, records in fetched.items()}

    async def unread(self, ends: Mapping[TopicPartition, int]) -> list[TopicPartition]:
        await self.partitions()
        return [p for p, end in ends.items() if await self._consumer.position(p) < end]

    async def to_the_end(self) -> AsyncIterator[list[Record]]:
        """Batches up to the topic's present end. Raises `TimeoutError` if Kafka stalls."""
        ends = await self.ends()
        while True:
            async with asyncio.timeout(_STALL_SECONDS):
                fetched: dict[TopicPartition, list[Record]] = {}
                while not fetched:
                    if not await self.unread(ends):
                        return
                    fetched = await self.poll(0.2)
            yield [record for records in fetched.values() for record in records]

    async def _refresh(self) -> bool:
        """Follows the topic's id and partitions. Returns whether that moved the consumer."""
        info = (await describe_topics(self._consumer, [self._topic])).get(self._topic)
        self._refreshed_at = time.monotonic()
        if info and is_another_topic(self.topic_id, info.id):
            self._start_over(info.id)
        self.topic_id = info.id if info else self.topic_id
        count = info.partitions if info else 0
        if count == len(self._consumer.assignment()):
            return False
        partitions = [TopicPartition(self._topic, number) for number in range(count)]
        self._consumer.assign(partitions)  # This forgets every position.
        self.seek({tp: self._next[tp] for tp in partitions if tp in self._next})
        return True

    def _start_over(self, topic_id: str | None) -> NoReturn:
        self.topic_id = topic_id
        self._next.clear()
        self._refreshed_at = 0.0
        self._consumer.assign([])
        raise TopicRecreatedError(f"the topic {self._topic} was deleted and made again")


@asynccontextmanager
async def open_reader(settings: Settings, topic: str) -> AsyncIterator[TopicReader]:
    """A reader at the oldest record. Raises `EmostreamError` if Kafka or the topic is not there."""
    consumer = AIOKafkaConsumer(
        **client_options(settings),
        **CONSUMER_OPTIONS,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=250,
    )
    async with started(consumer, settings):
        reader = TopicReader(consumer, topic)
        await reader.partitions()
        yield reader
