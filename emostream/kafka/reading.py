"""Reading a topic outside any consumer group: nothing is committed, and nobody else notices."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, started
from emostream.settings import Settings

CONSUMER_OPTIONS = {
    "enable_auto_commit": False,
    "isolation_level": "read_committed",
    "fetch_max_bytes": 8 * 1024 * 1024,
    "metadata_max_age_ms": 30_000,
}
_STALL_SECONDS = 30


class TopicReader:
    def __init__(self, consumer: Any, topic: str) -> None:
        self._consumer = consumer
        self._topic = topic

    async def partitions(self) -> list[TopicPartition]:
        for _ in range(50):
            if assigned := self._consumer.assignment():
                return sorted(assigned)
            await asyncio.sleep(0.1)
        raise EmostreamError(f"the topic {self._topic} is missing, or this user may not see it")

    async def ends(self) -> dict[TopicPartition, int]:
        return dict(await self._consumer.end_offsets(await self.partitions()))

    def seek(self, offsets: dict[TopicPartition, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(partition, offset)

    async def seek_last(self, records: int) -> None:
        """So that about that many are left to read, shared among the partitions."""
        ends = await self.ends()
        starts = await self._consumer.beginning_offsets(list(ends))
        held = max(1, sum(ends[p] - starts[p] for p in ends))
        shares = {p: -(-records * (ends[p] - starts[p]) // held) for p in ends}
        self.seek({p: max(starts[p], ends[p] - shares[p]) for p in ends})

    async def poll(self, seconds: float, *only: TopicPartition) -> dict[TopicPartition, list[Any]]:
        return await self._consumer.getmany(*only, timeout_ms=seconds * 1000, max_records=2000)

    async def unread(self, ends: dict[TopicPartition, int]) -> list[TopicPartition]:
        return [p for p, end in ends.items() if await self._consumer.position(p) < end]

    async def in_time_order(self) -> AsyncIterator[list[Any]]:
        """As `to_the_end`, but always from the partition that is furthest behind in time."""
        ends = await self.ends()
        reached = dict.fromkeys(ends, 0)
        while unread := await self.unread(ends):
            behind = min(unread, key=reached.__getitem__)
            if records := (await self.poll(0.5, behind)).get(behind):
                reached[behind] = records[-1].timestamp
                yield records

    async def to_the_end(self) -> AsyncIterator[list[Any]]:
        """From where it stands to where the topic ends now."""
        ends = await self.ends()
        while True:
            async with asyncio.timeout(_STALL_SECONDS):
                fetched: dict[TopicPartition, list[Any]] = {}
                while not fetched:
                    if not await self.unread(ends):
                        return
                    fetched = await self.poll(0.2)
            yield [record for records in fetched.values() for record in records]


@asynccontextmanager
async def open_reader(settings: Settings, topic: str) -> AsyncIterator[TopicReader]:
    """It starts at the oldest record, and picks up partitions that are added later."""
    consumer = AIOKafkaConsumer(
        topic,
        **client_options(settings),
        **CONSUMER_OPTIONS,
        auto_offset_reset="earliest",
        fetch_max_wait_ms=250,
    )
    async with started(consumer, settings):
        yield TopicReader(consumer, topic)
