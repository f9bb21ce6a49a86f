"""`emostream check`: tries everything that a worker needs, and writes and commits nothing."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from emostream.classifier import Classifier
from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.connection import client_options, started
from emostream.kafka.reading import open_reader
from emostream.serving.shared_table import REDIS_FAILURES, connect
from emostream.settings import Settings
from emostream.sources.feedback import position_id
from emostream.sources.reader import RecordReader

SHOWN_RECORDS = 5
_STEP_SECONDS = 30


class Checkup:
    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self._settings = settings
        self._say = say
        self._topics: list[str] = []
        self._offsets: dict[TopicPartition, int] = {}
        self._failed = False

    async def run(self) -> bool:
        """Whether all is well."""
        await self._step("model", self._model)
        await self._step("redis", self._redis)
        if await self._step("broker", self._broker):
            await self._step("topics", self._needed_topics)
            if self._settings.posts_topic in self._topics:
                await self._step("group", self._group)
                await self._step("records", self._records)
        return not self._failed

    async def _step(self, name: str, check: Callable[[], Awaitable[str]]) -> bool:
        try:
            self._say(f"ok      {name}: {await asyncio.wait_for(check(), _STEP_SECONDS)}")
        except (EmostreamError, TimeoutError) as error:
            self._say(f"FAILED  {name}: {str(error) or f'no answer in {_STEP_SECONDS} s'}")
            self._failed = True
            return False
        return True

    async def _model(self) -> str:
        classifier = Classifier.from_settings(self._settings)
        classifier.prove()
        return f"{classifier.version}, from {classifier.bundle.folder}"

    async def _redis(self) -> str:
        client = connect(self._settings)
        if client is None:
            return "not set; each worker builds its own table from the feedback topic"
        try:
            await client.ping()
        except REDIS_FAILURES as error:
            raise EmostreamError(f"{type(error).__name__}: {error}") from None
        finally:
            await client.aclose()
        return "answers"

    async def _broker(self) -> str:
        options = client_options(self._settings)
        async with started(AIOKafkaAdminClient(**options), self._settings) as admin:
            self._topics = await admin.list_topics()
        return f"{self._settings.broker} answers over {options['security_protocol']}"

    async def _needed_topics(self) -> str:
        settings = self._settings
        needed = [settings.posts_topic, settings.emotions_topic]
        needed += [settings.feedback_topic, settings.dead_letters_topic]
        if missing := [topic for topic in needed if topic not in self._topics]:
            raise EmostreamError(
                f"missing, or hidden from this user: {', '.join(missing)} "
                "(a worker creates them if it is allowed to)"
            )
        return ", ".join(needed)

    async def _group(self) -> str:
        """A consumer that subscribes to nothing does not join, so running workers go on."""
        settings = self._settings
        async with open_reader(settings, settings.posts_topic) as reader:
            partitions = await reader.partitions()
        options = client_options(settings)
        consumer = AIOKafkaConsumer(**options, group_id=settings.group_id, enable_auto_commit=False)
        async with started(consumer, settings):
            offsets = {place: await consumer.committed(place) for place in partitions}
        self._offsets = {place: offset for place, offset in offsets.items() if offset is not None}
        return (
            f"{settings.group_id} has offsets in {len(self._offsets)} of {len(offsets)} partitions"
        )

    async def _records(self) -> str:
        records: list[Any] = []
        async with open_reader(self._settings, self._settings.posts_topic) as reader:
            await reader.partitions()
            reader.seek(self._offsets)
            which = "next"
            if not await reader.unread(await reader.ends()):
                await reader.seek_last(SHOWN_RECORDS)
                which = "last"
            async for batch in reader.to_the_end():
                if len(records := (records + batch)[:SHOWN_RECORDS]) == SHOWN_RECORDS:
                    break
        if not records:
            return "the posts topic is empty"
        readings = [_describe(RecordReader(self._settings), record) for record in records]
        report = f"the {which} {len(records)} would be read so:" + "".join(
            f"\n          {position_id(record)}  {reading}"
            for record, reading in zip(records, readings, strict=True)
        )
        if all(reading.startswith("dead letter") for reading in readings):
            raise EmostreamError(report)
        return report


def _describe(reader: RecordReader, record: Any) -> str:
    try:
        post = reader.post(record.value)
    except UnreadableError as error:
        return f"dead letter: {error}"
    if post is None:
        return "skipped: not a post"
    time = post.time and post.time.isoformat()
    return f"id={post.id!r} time={time} group={post.group!r} text={post.text[:60]!r}"
