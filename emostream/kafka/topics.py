"""Topics are created where that is allowed. Otherwise they must exist."""

import asyncio
from contextlib import suppress

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.client import AIOKafkaClient

from emostream.errors import EmostreamError
from emostream.kafka.connection import client_options, started
from emostream.settings import Settings

_APPEAR_SECONDS = 5


async def ensure_topics(settings: Settings, *topics: str) -> None:
    async with started(AIOKafkaAdminClient(**client_options(settings)), settings) as admin:
        missing = set(topics) - set(await admin.list_topics())
        cluster = await admin.describe_cluster()
        # The embedded broker has no controller to ask.
        if missing and cluster["controller_id"] in {node["node_id"] for node in cluster["brokers"]}:
            # Refused, unsupported or beaten by another worker: what counts is the check below.
            with suppress(errors.KafkaError):
                await admin.create_topics([_new_topic(settings, topic) for topic in missing])
    if missing:
        await _await_topics(settings, missing)


def _new_topic(settings: Settings, name: str) -> NewTopic:
    is_busy = name in (settings.posts_topic, settings.emotions_topic)
    # Tables are rebuilt from feedback, so it must never expire.
    configs = {"retention.ms": "-1"} if name == settings.feedback_topic else {}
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
