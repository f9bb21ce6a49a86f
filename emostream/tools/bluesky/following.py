"""From Jetstream to the posts topic. The cursor is saved only once Kafka has the posts."""

import asyncio
import math
from contextlib import aclosing

from emostream.kafka.publisher import open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.settings import Settings
from emostream.tools.bluesky.cursor import open_cursor, save_cursor
from emostream.tools.bluesky.filters import PostFilter
from emostream.tools.bluesky.jetstream import Jetstream
from emostream.tools.sending import event_record


async def follow_bluesky(settings: Settings, wanted: PostFilter) -> None:
    """Runs until it is cancelled, and waits out any outage of Jetstream or Kafka."""
    jetstream, topic = Jetstream(settings, wanted), settings.posts_topic
    path = settings.state_dir / f"bluesky-{topic}.json"
    with open_cursor(path) as cursor:
        await ensure_topics(settings, topic)
        async with (
            open_publisher(settings, retry_seconds=math.inf) as publisher,
            aclosing(jetstream.batches(cursor)) as batches,
        ):
            async for events in batches:
                await publisher.publish([event_record(event, topic) for event in events])
                await asyncio.to_thread(save_cursor, cursor, path)
