"""Keeps one model's table in step with the feedback topic, which is the record of truth.

With Redis, one worker scores each record and the others take the result from there. Everyone
also reads the topic, and scores whatever has not arrived that way: all of it without Redis, and
with Redis only what a flush or a change of model made it miss.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import structlog
from aiokafka.errors import KafkaError

from emostream.classifier import Classifier
from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.reading import TopicReader, open_reader
from emostream.models.ledger import Entry, Stamp
from emostream.service.lifecycle import run_together
from emostream.serving.shared_table import REDIS_FAILURES, SharedTable
from emostream.settings import Settings
from emostream.sources.feedback import read_feedback

log = structlog.get_logger()
POLL_SECONDS = 0.4
AUDIT_SECONDS = 5.0


class TableKeeper:
    def __init__(self, classifier: Classifier, settings: Settings, redis: Any | None) -> None:
        self.classifier = classifier
        self.caught_up = asyncio.Event()
        self.redis_is_up = True
        self.synced_at = time.time()
        """When the table was last known to hold all feedback."""
        self._settings = settings
        self._shared = redis and SharedTable(redis, settings.feedback_topic, classifier.version)
        self._changing = asyncio.Lock()
        self._has_pulled = asyncio.Event()

    async def learn(self, records: Sequence[Any]) -> None:
        """Returns once the records are in the table, and in Redis, however long that is down."""
        entries = await asyncio.to_thread(self._score, records)
        while self._shared and entries:
            try:
                await self._shared.append(entries)
                break
            except REDIS_FAILURES as error:
                self._note_redis(error)
                await asyncio.sleep(POLL_SECONDS)
        await self._record(entries)

    async def run(self) -> None:
        await run_together(self._follow_topic(), *[self._follow_redis()] if self._shared else [])

    async def _follow_redis(self) -> None:
        assert self._shared
        while True:
            try:
                while entries := await self._shared.news():
                    await self._record(entries)
                if await self._shared.is_empty() and self.classifier.ledger.entries:
                    log.info("Redis does not have the table; writing it")
                    await self._shared.append(list(self.classifier.ledger.entries.values()))
                self._note_redis(None)
                self._has_pulled.set()
                self.synced_at = time.time()
            except REDIS_FAILURES as error:
                self._note_redis(error)
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_topic(self) -> None:
        if self._shared:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_pulled.wait(), 2)
        while True:
            try:
                async with open_reader(self._settings, self._settings.feedback_topic) as reader:
                    await self._read_on(reader)
            except (EmostreamError, KafkaError, TimeoutError) as error:
                log.warning("cannot read the feedback topic; trying again", reason=str(error))
                await asyncio.sleep(2)

    async def _read_on(self, reader: TopicReader) -> None:
        # At the start there is no last table to go on from, so this does not wait for Redis.
        async for records in reader.to_the_end():
            entries = await asyncio.to_thread(self._score, records)
            await self._record(entries)
            if self._shared and self.redis_is_up:
                with suppress(*REDIS_FAILURES):
                    await self._shared.append(entries)
        self.caught_up.set()
        while True:
            fetched = await reader.poll(5)
            if fetched and self._shared:
                await asyncio.sleep(AUDIT_SECONDS)  # Time for it to arrive through Redis.
            await self.learn([record for records in fetched.values() for record in records])
            if not self._shared:
                self.synced_at = time.time()

    def _score(self, records: Sequence[Any]) -> list[Entry]:
        stamped = []
        for record in records:
            with suppress(UnreadableError):  # The feedback agent dead-letters it.
                stamped.append((read_feedback(record, self.classifier.labels), Stamp.of(record)))
        return self.classifier.entries(stamped)

    async def _record(self, entries: Sequence[Entry]) -> None:
        async with self._changing:
            if self.classifier.ledger.record(entries):
                await asyncio.to_thread(self.classifier.refresh_table)

    def _note_redis(self, error: Exception | None) -> None:
        if error and self.redis_is_up:
            log.warning("Redis failed; feedback waits", error=type(error).__name__)
        elif not error and not self.redis_is_up:
            log.info("Redis is back")
        self.redis_is_up = error is None
