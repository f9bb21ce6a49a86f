"""Topics are created where that is allowed. Otherwise they must exist."""

import asyncio
from contextlib import suppress

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.client import AIOKafkaClient

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, started
from emostream.settings import Settings

_APPEAR_SECONDS = 5
_HOUR_MS = 3_600_000
_COMPACTED = {"cleanup.policy": "compact"}
FEEDBACK_CONFIG = _COMPACTED | {
    "retention.ms": "-1",
    # By default, Kafka compacts only after a week, and only once half of a topic is new.
    "segment.ms": str(6 * _HOUR_MS),
    "max.compaction.lag.ms": str(6 * _HOUR_MS),
    # Longer than Redis keeps a table, so that a worker which starts from one sees each withdrawal.
    "delete.retention.ms": str(30 * 24 * _HOUR_MS),
}
"""Labels never expire, and the text of those that were replaced or withdrawn goes."""


async def ensure_topics(settings: Settings, *topics: str) -> None:
    """Raises `EmostreamError`, with their names, if some are missing and cannot be created."""
    async with started(AIOKafkaAdminClient(**client_options(settings)), settings) as admin:
        missing = set(topics) - set(await admin.list_topics())
        cluster = await admin.describe_cluster()
        # The embedded broker has no controller to ask.
        if missing and cluster["controller_id"] in {node["node_id"] for node in cluster["brokers"]}:
            # Refused, unsupported or beaten by another worker: what counts is the check below.
            with suppress(errors.KafkaError):
                await admin.create_topics([_new_topic(settings, topic) for topic in missing])
                if settings.feedback_topic in missing:
                    # Hosted clusters limit the other settings. If the topic was made, this fails.
                    plainer = _new_topic(settings, settings.feedback_topic, _COMPACTED)
                    await admin.create_topics([plainer])
    if missing:
        await _await_topics(settings, missing)


async def topic_config(settings: Settings, topic: str) -> dict[str, str]:
    """Empty if this user may not see it, or the broker does not tell."""
    async with started(AIOKafkaAdminClient(**client_options(settings)), settings) as admin:
        with suppress(errors.KafkaError):
            [answer] = await admin.describe_configs(
                [ConfigResource(ConfigResourceType.TOPIC, topic)]
            )
            [(*_, entries)] = answer.resources
            return {name: value for name, value, *_ in entries}
    return {}


def _new_topic(
    settings: Settings, name: str, feedback_config: dict[str, str] = FEEDBACK_CONFIG
) -> NewTopic:
    is_busy = name in (settings.posts_topic, settings.emotions_topic)
    configs = feedback_config if name == settings.feedback_topic else {}
    topic = NewTopic(name, settings.topic_partitions if is_busy else 1, 1, topic_configs=configs)
    topic.replication_factor = -1  # The cluster's default, which the constructor would refuse.
    return topic


async def _await_topics(settings: Settings, topics: set[str]) -> None:
    """Asking for a topic by name also makes it, on a broker that creates them on first use."""
    client = AIOKafkaClient(**client_options(settings))
    try:
        await client.bootstrap()
        await client.set_topics(list(topics))
        for _ in range(_APPEAR_SECONDS * 5):
            await client.force_metadata_update()
            missing = [t for t in topics if not client.cluster.available_partitions_for_topic(t)]
            if not missing:
                return
            await asyncio.sleep(0.2)
    finally:
        await client.close()
    raise EmostreamError(
        f"missing topic, which this user may not create or see: {', '.join(sorted(missing))}"
    )
