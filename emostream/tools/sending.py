"""`emostream send`: posts or feedback to their topics."""

import asyncio
from collections.abc import Iterator

from emostream.kafka.publisher import Outgoing, open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.records import Post, to_json
from emostream.settings import Settings


def post_record(post: Post, topic: str) -> Outgoing:
    fields = {
        "id": post.id,
        "text": post.text,
        "created_at": post.time,
        "lang": post.lang,
        "author": post.author,
        "group": post.group,
    }
    value = to_json({name: value for name, value in fields.items() if value is not None})
    return Outgoing(topic, value, post.id.encode() if post.id else None)


async def send(settings: Settings, topic: str, batches: Iterator[list[Outgoing]]) -> int:
    """Returns how many records the broker confirmed."""
    sent = 0
    batch = await asyncio.to_thread(next, batches, None)  # A bad file fails before Kafka is tried.
    await ensure_topics(settings, topic)
    async with open_publisher(settings) as publisher:
        while batch is not None:
            await publisher.publish(batch)
            sent += len(batch)
            batch = await asyncio.to_thread(next, batches, None)
    return sent
