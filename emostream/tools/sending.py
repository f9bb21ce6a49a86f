"""`emostream send` and `emostream erase`: posts, deletions and feedback to their topics."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from emostream.errors import EmostreamError
from emostream.kafka.publisher import Outgoing, open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.records import Deletion, Feedback, Post
from emostream.settings import Settings
from emostream.sources.batching import Batches
from emostream.sources.feedback import to_feedback
from emostream.sources.files import FileReader
from emostream.sources.platforms.nodes import deletion
from emostream.sources.writing import to_record


def event_record(event: Post | Deletion, topic: str) -> Outgoing:
    key, value = to_record(event)
    return Outgoing(topic, value, key)


def in_batches(records: Iterable[Outgoing]) -> Iterator[list[Outgoing]]:
    return iter(Batches(records, lambda record: len(record.value or b"")))


def read_feedback_file(files: FileReader, path: Path, labels: Sequence[str]) -> list[Feedback]:
    """The last row of each id. Raises `EmostreamError` if different texts share an id."""
    by_id: dict[str, tuple[int, Feedback]] = {}
    # With no id, a row's id is a hash of its text, so that a file sent twice counts once.
    for row, feedback in files.read(path, lambda v, row: (row, to_feedback(v, None, labels))):
        earlier_row, earlier = by_id.get(feedback.id, (row, feedback))
        if earlier.text.split() != feedback.text.split():
            raise EmostreamError(
                f"rows {earlier_row} and {row} have different texts but the same id, "
                f"{feedback.id[:60]!r}, so one would replace the other; nothing was sent. "
                "If a spreadsheet rounded the ids, export them as text, or remove that column"
            )
        by_id[feedback.id] = row, feedback
    return [feedback for _, feedback in by_id.values()]


async def send(settings: Settings, batches: Iterator[list[Outgoing]], *topics: str) -> int:
    """Returns how many records the broker confirmed. `topics` are created if they are missing."""
    sent = 0
    batch = await asyncio.to_thread(next, batches, None)  # A bad file fails before Kafka is tried.
    await ensure_topics(settings, *topics)
    async with open_publisher(settings) as publisher:
        while batch is not None:
            await publisher.publish(batch)
            sent += len(batch)
            batch = await asyncio.to_thread(next, batches, None)
    return sent


async def erase(settings: Settings, ids: Iterable[str]) -> int:
    """Sends each id's tombstone to the posts and the feedback topic. Returns how many ids."""
    deletions = dict.fromkeys(map(deletion, ids))
    # The dashboard withdraws a deleted post's feedback too, but there may be no dashboard.
    topics = settings.posts_topic, settings.feedback_topic
    records = [event_record(event, topic) for topic in topics for event in deletions]
    await send(settings, iter([records]), *topics)
    return len(deletions)
