"""What the workers' consumer group keeps in Kafka: a checkpoint in each partition.

A checkpoint is a committed offset, with the rest of its fields as the commit's metadata. Kafka
drops a deleted topic's offsets, so the checkpoints in the feedback topic also name the posts topic.
They show that the group has read it before, and under which id.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.structs import OffsetAndMetadata
from pydantic import BaseModel, ValidationError

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, started
from emostream.kafka.metadata import TopicInfo, describe_topics, is_another_topic
from emostream.kafka.reading import CONSUMER_OPTIONS
from emostream.settings import Settings

log = structlog.get_logger()
_ANSWER_SECONDS = 60


class Checkpoint(BaseModel, frozen=True):
    offset: int = 0
    topic_ids: dict[str, str | None] = {}
    """By name, the topics as they were when this was committed."""
    lost: int = 0
    """How many records retention removed unread, the last time that it did."""
    lost_at: float | None = None
    recreated_at: float | None = None
    """When the posts topic was last found to have been deleted and made again."""

    @classmethod
    def from_commit(cls, commit: OffsetAndMetadata) -> "Checkpoint":
        try:
            return cls.model_validate_json(commit.metadata or "").changed(offset=commit.offset)
        except ValidationError:  # Set by Kafka's own tools, or by version 0.1.
            return cls(offset=commit.offset)

    def to_commit(self) -> OffsetAndMetadata:
        metadata = self.model_dump_json(exclude={"offset"}, exclude_defaults=True)
        return OffsetAndMetadata(self.offset, metadata)

    def changed(self, **fields: object) -> "Checkpoint":
        return self.model_copy(update=fields)

    def predates(self, topic: str, current_id: str | None) -> bool:
        """Whether `topic` was deleted and made again since this was committed."""
        return is_another_topic(self.topic_ids.get(topic), current_id)


async def read_checkpoints(
    consumer: AIOKafkaConsumer, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, Checkpoint]:
    """The checkpoint of each partition that has one. Waits while the coordinator is away."""
    # The public `committed` takes one partition a request, and drops the metadata.
    commits = await consumer._coordinator.fetch_committed_offsets(list(partitions))
    return {
        p: Checkpoint.from_commit(commit) for p, commit in commits.items() if commit.offset >= 0
    }


class GroupView:
    """The group's committed state, read without joining it, so no rebalance follows."""

    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        topics: dict[str, TopicInfo],
        checkpoints: dict[TopicPartition, Checkpoint],
        posts_topic: str,
    ) -> None:
        self.consumer = consumer
        self.checkpoints = checkpoints
        self.posts_topic_id, count = topics.get(posts_topic, TopicInfo(None, 0))
        self.posts_partitions = [TopicPartition(posts_topic, number) for number in range(count)]
        self.has_started = any(
            tp.topic == posts_topic or posts_topic in checkpoint.topic_ids
            for tp, checkpoint in checkpoints.items()
        )


@asynccontextmanager
async def open_group(settings: Settings) -> AsyncIterator[GroupView]:
    options = client_options(settings) | CONSUMER_OPTIONS
    consumer = AIOKafkaConsumer(**options, group_id=settings.group_id)
    try:
        async with started(consumer, settings), asyncio.timeout(_ANSWER_SECONDS):
            names = [settings.posts_topic, settings.feedback_topic]
            topics = await describe_topics(consumer, names)
            tps = [TopicPartition(t, n) for t in topics for n in range(topics[t].partitions)]
            checkpoints = await read_checkpoints(consumer, tps)
            yield GroupView(consumer, topics, checkpoints, settings.posts_topic)
    except TimeoutError:
        raise EmostreamError(f"Kafka gave no answer about the group {settings.group_id}") from None


async def skip_backlog_once(settings: Settings) -> None:
    """Moves a group that has never read the posts topic to its end, in all partitions at once."""
    async with open_group(settings) as group:
        if group.has_started or not group.posts_partitions:
            return
        group.consumer.assign(group.posts_partitions)
        ends = await group.consumer.end_offsets(group.posts_partitions)
        ids = {settings.posts_topic: group.posts_topic_id}
        commits = {p: Checkpoint(offset=end, topic_ids=ids).to_commit() for p, end in ends.items()}
        # Kafka refuses this once the group has a member, and that member has then done it.
        with suppress(errors.CommitFailedError):
            await group.consumer.commit(commits)
            log.info("a new group starts at the end of the topic", topic=settings.posts_topic)
