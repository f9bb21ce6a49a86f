"""The feedback topic must keep every label, and lose the text of those that were withdrawn."""

import asyncio
import time

import structlog
from aiokafka.errors import KafkaError

from emostream.errors import EmostreamError
from emostream.kafka.publisher import Outgoing, open_publisher
from emostream.kafka.reading import open_reader
from emostream.kafka.topics import topic_config
from emostream.settings import Settings

log = structlog.get_logger()
ROLL_KEY = b"emostream.compaction"
_LOOK_SECONDS = 3600


def retention_warning(topic: str, config: dict[str, str]) -> str | None:
    """What is wrong with a feedback topic that has this configuration, and how to mend it."""
    policy = config.get("cleanup.policy", "compact")
    if "delete" not in policy:
        return None
    cure = "set its cleanup.policy to compact"
    if (age := int(config.get("retention.ms", -1))) >= 0:
        return f"the retention of {topic} drops labels after {age / 86_400_000:.3g} days; {cure}"
    if (size := int(config.get("retention.bytes", -1))) >= 0:
        return f"the retention of {topic} drops labels past {size:,} bytes a partition; {cure}"
    if "compact" not in policy:
        return f"{topic} keeps the text of withdrawn feedback for ever; {cure}"
    return None


async def watch_retention(settings: Settings) -> None:
    """Each hour, logs what is wrong with the topic, and lets Kafka compact a quiet one."""
    while True:
        try:
            config = await topic_config(settings, settings.feedback_topic)
            if warning := retention_warning(settings.feedback_topic, config):
                log.warning(warning)
            await roll_quiet_segments(settings, config)
        except (EmostreamError, KafkaError, TimeoutError) as error:
            log.warning("cannot have the feedback topic compacted", reason=str(error))
        await asyncio.sleep(_LOOK_SECONDS)


async def roll_quiet_segments(settings: Settings, config: dict[str, str]) -> None:
    """Writes a tombstone, for no real id, to each partition whose last feedback is overdue.

    Kafka never compacts a partition's newest segment, and starts another only on a write. Without
    this, the last withdrawals before a quiet spell would keep their text until it ends.
    """
    limits = [int(config[n]) for n in ("segment.ms", "max.compaction.lag.ms") if n in config]
    if "compact" not in config.get("cleanup.policy", "") or not limits:
        return
    topic, overdue = settings.feedback_topic, 1000 * time.time() - min(limits)
    async with open_reader(settings, topic) as reader:
        starts, ends = await reader.starts(), await reader.ends()
        # Two back, since a transaction's marker may have the last offset.
        reader.seek({tp: max(starts[tp], end - 2) for tp, end in ends.items()})
        last = {r.partition: r async for records in reader.to_the_end() for r in records}
    if quiet := [n for n, r in last.items() if r.key != ROLL_KEY and r.timestamp < overdue]:
        async with open_publisher(settings) as publisher:
            await publisher.publish([Outgoing(topic, None, ROLL_KEY, lane=n) for n in quiet])
