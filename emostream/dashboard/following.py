"""Following the topics: predictions and feedback into the store, and the trainer's last report."""

import asyncio
import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import orjson
import structlog
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from emostream.dashboard.recorder import Recorder
from emostream.dashboard.store import alerts
from emostream.dashboard.store.database import Database
from emostream.kafka.connection import is_retriable
from emostream.kafka.reading import TopicReader, TopicRecreatedError, open_reader
from emostream.kafka.record import Record
from emostream.settings import Settings

log = structlog.get_logger()
_BATCH_RECORDS = 2000
_BATCH_BYTES = 16_000_000
_BUFFERED_RECORDS = 1000
_COMMIT_SECONDS = 0.25
_IDLE_COMMIT_SECONDS = 1
_CHECK_SECONDS = 5
_STALL_SECONDS = 3
_RECALLED_ALERTS = 1000


class Merger:
    """Puts the partitions' records in order of arrival, which the rules' clock runs on."""

    def __init__(self) -> None:
        self._held: dict[TopicPartition, list[Record]] = defaultdict(list)
        self._reached: dict[TopicPartition, int] = defaultdict(int)

    def wants(self, partition: TopicPartition) -> bool:
        return len(self._held[partition]) < _BUFFERED_RECORDS

    def add(self, partition: TopicPartition, records: Sequence[Record]) -> None:
        self._held[partition] += records
        self._reached[partition] = max(self._reached[partition], *(r.timestamp for r in records))

    def release(self, unread: Sequence[TopicPartition]) -> list[Record]:
        """The records that nothing still to come from the `unread` partitions can precede."""
        horizon = min((self._reached[partition] for partition in unread), default=math.inf)
        ready = []
        for held in self._held.values():
            count = next((at for at, r in enumerate(held) if r.timestamp > horizon), len(held))
            ready.append(held[:count])
            del held[:count]
        return list(heapq.merge(*ready, key=attrgetter("timestamp")))


class PredictionFollower:
    def __init__(self, reader: TopicReader, database: Database, recorder: Recorder) -> None:
        self._reader, self._database, self._recorder = reader, database, recorder
        self._ends: dict[TopicPartition, int] = {}
        self._offsets: dict[int, int] = {}
        self.records_read = 0
        self.read_until: float | None = None
        """The arrival time up to which the topic is in the store."""
        self.has_caught_up = False
        self.answered_at = time.time()
        """When Kafka last answered."""
        self.turned_at = time.monotonic()
        """When the loop last came round, which it does also while Kafka is away."""

    @property
    def lag_records(self) -> int:
        return sum(max(0, end - self._offsets.get(p.partition, 0)) for p, end in self._ends.items())

    async def run(self, topic: str) -> None:
        position = await self._database.write(self._recorder.position, topic)
        is_resumed = position is not None and await self._reader.resume(*position)
        starts = await self._reader.starts()
        self._offsets = {place.partition: offset for place, offset in starts.items()}
        if position and is_resumed:
            self._offsets |= position.offsets
        else:
            await self._database.write(self._recorder.forget_position, topic)
        while True:
            try:
                await self._follow()
            except TopicRecreatedError as error:
                log.warning("reading from the start", reason=str(error))
                await self._database.write(self._recorder.forget_position, topic)
                self._ends, self._offsets = {}, {}

    async def _follow(self) -> None:
        reader, merger, batch = self._reader, Merger(), list[Record]()
        checked_at, is_reached, read_until = 0.0, True, None
        committed_at = fetched_at = time.monotonic()
        while True:
            self.turned_at = time.monotonic()
            if time.time() - checked_at > (_COMMIT_SECONDS if is_reached else _CHECK_SECONDS):
                began = time.time()
                if ends := await _answer(reader.ends()):
                    self._ends, checked_at, is_reached = ends, began, False
                    self.answered_at = time.time()
            wanted = [place for place in self._ends if merger.wants(place)]
            fetched = await reader.poll(0.1, *wanted if len(wanted) < len(self._ends) else ())
            for place, records in fetched.items():
                merger.add(place, records)
                fetched_at, self.answered_at = time.monotonic(), time.time()
            unread = await _answer(reader.unread(self._ends))
            # A partition with no leader must not hold back the others.
            is_stalled = time.monotonic() - fetched_at > _STALL_SECONDS
            batch += merger.release([] if is_stalled else unread or [])
            if unread == [] and not is_reached:
                is_reached, read_until = True, checked_at - 1
            wait = _COMMIT_SECONDS if batch else _IDLE_COMMIT_SECONDS
            if _is_full(batch) or (
                time.monotonic() - committed_at > wait and (batch or read_until)
            ):
                await self._commit(batch, read_until)
                batch, read_until, committed_at = [], None, time.monotonic()
            elif fetched and not unread:
                await asyncio.sleep(0.05)  # Lets records gather, as each fetch has a fixed cost.

    async def _commit(self, batch: list[Record], read_until: float | None) -> None:
        """In parts, because a parsed prediction takes several times the memory of its record."""
        write, topic_id = self._database.write, self._reader.topic_id
        for at in range(0, len(batch) or 1, _BATCH_RECORDS):
            part, is_last = batch[at : at + _BATCH_RECORDS], at + _BATCH_RECORDS >= len(batch)
            until = read_until if is_last else None
            await write(self._recorder.record_predictions, part, topic_id, until, time.time())
            self.records_read += len(part)
            self._offsets |= {record.partition: record.offset + 1 for record in part}
        if read_until:
            self.has_caught_up = True
            self._offsets = {
                p.partition: max(end, self._offsets.get(p.partition, 0))
                for p, end in self._ends.items()
            }
        self.read_until = read_until or max(self.read_until or 0, batch[-1].timestamp / 1000)


def _is_full(batch: Sequence[Record]) -> bool:
    return len(batch) >= _BATCH_RECORDS or sum(len(r.value or b"") for r in batch) > _BATCH_BYTES


async def _answer(request: Any) -> Any:
    """Its result, or None while Kafka is away."""
    try:
        return await asyncio.wait_for(request, _STALL_SECONDS)
    except (KafkaError, TimeoutError) as error:
        if not is_retriable(error):
            raise
        return None


class FeedbackFollower:
    def __init__(self, reader: TopicReader, database: Database, recorder: Recorder) -> None:
        self._reader, self._database, self._recorder = reader, database, recorder

    async def is_reachable(self) -> bool:
        return bool(await _answer(self._reader.ends()))

    async def run(self, topic: str, labels: Callable[[], Any]) -> None:
        """`labels` is awaited for the labels that feedback may name."""
        reader, write, recorder = self._reader, self._database.write, self._recorder
        position = await write(recorder.position, topic)
        if position is None or not await reader.resume(*position):
            await write(recorder.forget_feedback, topic)
        while True:
            try:
                fetched = await reader.poll(1)
            except TopicRecreatedError:
                await write(recorder.forget_feedback, topic)
                continue
            if records := [record for records in fetched.values() for record in records]:
                valid = await labels()
                await write(recorder.record_feedback, records, reader.topic_id, valid, time.time())


async def recall_alerts(settings: Settings, database: Database) -> None:
    """With no state, the alerts topic says what was sent, which a rebuild would raise again."""
    if await database.read(lambda db: db.value("SELECT count(*) FROM rules")):
        return
    sent = []
    async with open_reader(settings, settings.alerts_topic) as reader:
        await reader.seek_last(_RECALLED_ALERTS)
        async for records in reader.to_the_end():
            for record in records:
                with suppress(ValueError):
                    sent.append(alerts.parse_alert(record.value or b""))
    await database.write(alerts.recall, database.writer, sent, time.time())


class LatestReport:
    """The trainer's."""

    def __init__(self) -> None:
        self.summary: dict[str, Any] | None = None
        self.page = ""

    async def follow(self, settings: Settings) -> None:
        async with open_reader(settings, settings.reports_topic) as reader:
            await reader.seek_last(1)
            while True:
                with suppress(TopicRecreatedError, orjson.JSONDecodeError):
                    for records in (await reader.poll(5)).values():
                        if isinstance(report := orjson.loads(records[-1].value or b""), dict):
                            self.page, self.summary = str(report.pop("html", "")), report
