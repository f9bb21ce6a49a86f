"""`emostream check`: tries everything that a worker needs, and writes and commits nothing."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from emostream.classifier import Classifier
from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.connection import client_options, started
from emostream.kafka.group import Checkpoint, open_group
from emostream.kafka.reading import open_reader
from emostream.kafka.record import Record
from emostream.kafka.topics import topic_config
from emostream.records import Deletion
from emostream.serving.redis_cache import REDIS_FAILURES, connect
from emostream.settings import Settings
from emostream.sources.reader import RecordReader
from emostream.stream.retention import retention_warning

SHOWN_RECORDS = 5
_STEP_SECONDS = 30
_RECENT_SECONDS = 7 * 24 * 3600


class _Warning(Exception):
    """Worth knowing, but no reason to keep a worker from starting."""


class SetupCheck:
    def __init__(self, settings: Settings, say: Callable[[str], None]) -> None:
        self._settings = settings
        self._say = say
        self._topics: list[str] = []
        self._offsets: dict[TopicPartition, int] = {}
        self._checkpoints: dict[TopicPartition, Checkpoint] = {}
        self._failed = False

    async def run(self) -> bool:
        """Whether all is well."""
        await self._step("model", self._model)
        await self._step("redis", self._redis)
        if await self._step("broker", self._broker):
            await self._step("topics", self._needed_topics)
            if self._settings.feedback_topic in self._topics:
                await self._step("feedback", self._feedback)
            if self._settings.posts_topic in self._topics:
                if await self._step("group", self._group):
                    await self._step("losses", self._losses)
                await self._step("records", self._records)
        return not self._failed

    async def _step(self, name: str, check: Callable[[], Awaitable[str]]) -> bool:
        try:
            self._say(f"ok      {name}: {await asyncio.wait_for(check(), _STEP_SECONDS)}")
        except _Warning as warning:
            self._say(f"WARNING {name}: {warning}")
        except (EmostreamError, TimeoutError) as error:
            self._say(f"FAILED  {name}: {str(error) or f'no answer in {_STEP_SECONDS} s'}")
            self._failed = True
            return False
        return True

    async def _model(self) -> str:
        classifier = Classifier.from_settings(self._settings)
        classifier.smoke_test()
        return f"{classifier.version}, from {classifier.bundle.folder}"

    async def _redis(self) -> str:
        client = connect(self._settings)
        if client is None:
            return "not set; each worker builds its own table from the feedback topic"
        try:
            await asyncio.to_thread(client.ping)
        except REDIS_FAILURES as error:
            raise EmostreamError(f"{type(error).__name__}: {error}") from None
        finally:
            client.close()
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

    async def _feedback(self) -> str:
        topic = self._settings.feedback_topic
        config = await topic_config(self._settings, topic)
        if warning := retention_warning(topic, config):
            raise _Warning(warning)
        if not config:
            return f"this user may not see the retention of {topic}; it should be compacted"
        return f"{topic} is compacted and keeps its labels"

    async def _group(self) -> str:
        settings, topic = self._settings, self._settings.posts_topic
        async with open_group(settings) as group:
            self._checkpoints = group.checkpoints
        self._offsets = {
            tp: checkpoint.offset
            for tp, checkpoint in group.checkpoints.items()
            if tp.topic == topic and not checkpoint.predates(topic, group.posts_topic_id)
        }
        count = len(group.posts_partitions)
        return f"{settings.group_id} has offsets in {len(self._offsets)} of {count} partitions"

    async def _losses(self) -> str:
        """A loss fails until a worker has reported it, and is then a warning for a week."""
        topic, checkpoints = self._settings.posts_topic, self._checkpoints.values()
        async with open_reader(self._settings, topic) as reader:
            starts, ends = await reader.starts(), await reader.ends()
        offsets = self._offsets
        self._offsets = {p: at for p, at in offsets.items() if starts[p] <= at <= ends[p]}
        removed = "{:,} posts are lost: retention removed them before the group read them"
        recreated = f"{topic} was deleted and made again, and posts that were unread then are lost"
        if lost := sum(max(0, starts[tp] - offset) for tp, offset in offsets.items()):
            raise EmostreamError(removed.format(lost))
        if offsets != self._offsets or any(b.predates(topic, reader.topic_id) for b in checkpoints):
            raise EmostreamError(recreated)
        since = time.time() - _RECENT_SECONDS
        if lost := sum(b.lost for b in checkpoints if (b.lost_at or 0) > since):
            raise _Warning(f"in the last week, at least {removed.format(lost)}")
        if any((checkpoint.recreated_at or 0) > since for checkpoint in checkpoints):
            raise _Warning(f"in the last week, {recreated}")
        return "none"

    async def _records(self) -> str:
        records: list[Record] = []
        async with open_reader(self._settings, self._settings.posts_topic) as reader:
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
        posts = RecordReader(self._settings)
        readings = [_describe(posts, record) for record in records]
        report = f"the {which} {len(records)} would be read so:" + "".join(
            f"\n          {record.position}  {reading}"
            for record, reading in zip(records, readings, strict=True)
        )
        if all(reading.startswith("dead letter") for reading in readings):
            raise EmostreamError(report)
        return report


def _describe(reader: RecordReader, record: Record) -> str:
    try:
        item = reader.read(record.value, record.key)
    except UnreadableError as error:
        return f"dead letter: {error}"
    if item is None:
        return "skipped: not a post"
    if isinstance(item, Deletion):
        return f"deletion of id={item.id!r}"
    posted = item.time and item.time.isoformat()
    return f"id={item.id!r} time={posted} group={item.group!r} text={item.text[:60]!r}"
