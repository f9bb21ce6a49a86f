"""What a cycle reads from Kafka: all feedback, and a sample of recent traffic."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from emostream.errors import UnreadableError
from emostream.kafka.reading import open_reader
from emostream.models.ledger import Stamp
from emostream.records import Feedback, Post
from emostream.settings import Settings
from emostream.sources.feedback import read_feedback
from emostream.sources.reader import RecordReader
from emostream.text.fingerprint import text_core

HOLDOUT_SHARE = 0.25
TRAFFIC_POSTS = 5000
_KEPT_CHARACTERS = 10_000


@dataclass(frozen=True)
class Lesson:
    feedback: Feedback
    stamp: Stamp

    @property
    def lot(self) -> int:
        """Drawn from the text alone, so that a text keeps its side of every split for ever."""
        core = text_core(self.feedback.text)
        return int.from_bytes(hashlib.sha256(core.encode()).digest()[:4])

    @property
    def is_held_out(self) -> bool:
        return self.lot < HOLDOUT_SHARE * 2**32


async def gather_feedback(settings: Settings, labels: Sequence[str]) -> list[Lesson]:
    """The last record of each id, less those withdrawn, oldest first."""
    last: dict[str, tuple[Stamp, Feedback | None]] = {}
    async with open_reader(settings, settings.feedback_topic) as reader:
        async for records in reader.to_the_end():
            for record in records:
                with suppress(UnreadableError):  # Workers dead-letter it.
                    item, stamp = read_feedback(record, labels), Stamp.of(record)
                    if item.id not in last or stamp.follows(last[item.id][0]):
                        last[item.id] = stamp, item if isinstance(item, Feedback) else None
    lessons = [Lesson(feedback, stamp) for stamp, feedback in last.values() if feedback]
    return sorted(lessons, key=lambda lesson: lesson.stamp)


async def gather_traffic(settings: Settings) -> list[Post]:
    posts: list[Post] = []
    records_reader = RecordReader(settings)
    async with open_reader(settings, settings.posts_topic) as reader:
        await reader.seek_last(TRAFFIC_POSTS)
        async for records in reader.to_the_end():
            for record in records:
                with suppress(UnreadableError):
                    if post := records_reader.post(record.value):
                        posts.append(Post(post.text[:_KEPT_CHARACTERS], lang=post.lang))
    return posts[-TRAFFIC_POSTS:]
