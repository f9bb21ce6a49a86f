"""Writing to Kafka. `publish` returns only once the broker has confirmed every record."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import structlog
from aiokafka import AIOKafkaProducer, codec, errors
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, is_retriable, started
from emostream.kafka.oauth import token_failure
from emostream.records import Feedback, to_json
from emostream.settings import Settings

log = structlog.get_logger()
_BATCH_BYTES = 240 * 1024
_REQUEST_BYTES = 1_000_000
"""aiokafka sends all waiting batches in one request, and Azure Event Hubs takes none larger."""
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
# aiokafka has no name for UNSUPPORTED_COMPRESSION_TYPE, and calls it unknown.
_WRONG_CODEC = (errors.UnknownError, errors.UnsupportedForMessageFormatError)

# aiokafka has no option for the level, and uses the slowest. With lz4 that takes seven times as
# long to save a fifth of the bytes.
codec.lz4_encode.__defaults__ = (1,)
codec.gzip_encode.__defaults__ = (3,)


class Outgoing(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes]] = ()
    lane: int | None = None
    """The partition, modulo the topic's count of them. With None, the key decides."""
    fallback: Callable[[], "Outgoing"] | None = None
    """What to send in its place if the broker finds it too large."""


def feedback_record(feedback: Feedback, topic: str) -> Outgoing:
    """Keyed by id, so that compaction keeps the last record of each. Unset fields are left out."""
    fields = asdict(feedback) | {"sampled": feedback.sampled or None, "tags": feedback.tags or None}
    value = to_json({name: value for name, value in fields.items() if value is not None})
    return Outgoing(topic, value, feedback.id.encode())


class Publisher:
    """One batch at a time is in flight for each partition, so a retry cannot reorder records."""

    def __init__(
        self, producer: AIOKafkaProducer, settings: Settings, retry_seconds: float
    ) -> None:
        self._producer = producer
        self._settings = settings
        self._retry_seconds = retry_seconds
        self._next_lane = 0
        self._bytes_in_flight = 0
        self._has_room = asyncio.Event()

    async def publish(self, records: Sequence[Outgoing]) -> None:
        """Raises `EmostreamError` if a write is refused, or `retry_seconds` have passed."""
        counts = {t: len(await self._partitions(t)) for t in {record.topic for record in records}}
        self._next_lane += 1
        by_partition = defaultdict(list)
        for record in records:
            lane = record.lane
            if lane is None:  # The partition that Kafka's Java client picks for the same key.
                lane = self._next_lane if record.key is None else murmur2(record.key) & 0x7FFFFFFF
            by_partition[record.topic, lane % counts[record.topic]].append(record)
        sends = (self._send_in_order(*place, group) for place, group in by_partition.items())
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if outcome is not None:
                raise outcome

    async def _partitions(self, topic: str) -> set[int]:
        return await self._retry(topic, lambda: self._producer.partitions_for(topic))

    async def _send_in_order(self, topic: str, partition: int, records: list[Outgoing]) -> None:
        sent, max_records = 0, len(records)
        while sent < len(records):
            batch = self._producer.create_batch()
            for record in records[sent : sent + max_records]:
                headers = list(record.headers)
                if not batch.append(
                    timestamp=None, key=record.key, value=record.value, headers=headers
                ):
                    break
            count = batch.record_count()
            try:
                await self._retry(topic, partial(self._deliver, batch, topic, partition))
            except _TOO_LARGE:
                if count > 1:
                    max_records = count // 2
                    continue
                if (fallback := records[sent].fallback) is None:
                    raise EmostreamError(f"a record is too large for the topic {topic}") from None
                await self.publish([fallback()])
            sent += count

    async def _deliver(self, batch: BatchBuilder, topic: str, partition: int) -> None:
        size = batch.size()
        while self._bytes_in_flight and self._bytes_in_flight + size > _REQUEST_BYTES:
            self._has_room.clear()
            await self._has_room.wait()
        self._bytes_in_flight += size
        try:
            await (await self._producer.send_batch(batch, topic, partition=partition))
        finally:
            self._bytes_in_flight -= size
            self._has_room.set()

    async def _retry(self, topic: str, attempt: Callable[[], Any]) -> Any:
        give_up_at = asyncio.get_running_loop().time() + self._retry_seconds
        while True:
            try:
                return await attempt()
            except _TOO_LARGE:
                raise
            except (errors.KafkaError, TimeoutError) as error:
                reason = self._why(error)
                if not is_retriable(error) or asyncio.get_running_loop().time() > give_up_at:
                    raise EmostreamError(
                        f"Kafka did not accept a write to {topic}: {reason}"
                    ) from error
                log.warning("write failed, trying again", topic=topic, error=reason)
                await asyncio.sleep(0.5)

    def _why(self, error: Exception) -> str:
        name, ours = type(error).__name__, self._settings.compression
        if isinstance(error, _WRONG_CODEC) and ours != "none":
            return f"{name}; if it does not take {ours}, set EMOSTREAM_COMPRESSION to gzip or none"
        return (is_retriable(error) and token_failure(self._settings)) or name


@asynccontextmanager
async def open_publisher(settings: Settings, retry_seconds: float = 30) -> AsyncIterator[Publisher]:
    """A publisher that retries each write for up to `retry_seconds` of an outage."""
    producer = AIOKafkaProducer(
        **client_options(settings),
        acks="all",
        max_batch_size=_BATCH_BYTES,
        compression_type=None if settings.compression == "none" else settings.compression,
    )
    async with started(producer, settings):
        yield Publisher(producer, settings, retry_seconds)
