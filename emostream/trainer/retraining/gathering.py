"""What a cycle reads from Kafka: all labelled feedback, and a sample of recent traffic."""

import asyncio
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from emostream.errors import UnreadableError
from emostream.feedback.entries import MAX_CHARACTERS, Entry
from emostream.feedback.ledger import Ledger
from emostream.kafka.reading import open_reader
from emostream.kafka.record import Record
from emostream.records import Post
from emostream.settings import Settings
from emostream.sources.reader import RecordReader
from emostream.sources.schema_registry import RegistryUnavailableError

HOLDOUT_SHARE = 0.25
TRAFFIC_POSTS = 5000


@dataclass(frozen=True)
class LabelledEntry:
    entry: Entry
    timestamp: int
    """Of its record, in milliseconds."""

    @property
    def text(self) -> str:
        return self.entry.feedback.text

    @property
    def labels(self) -> tuple[str, ...]:
        return self.entry.feedback.labels or ()

    @property
    def post(self) -> Post:
        return Post(self.text, self.entry.feedback.id, group=self.entry.feedback.group)

    @property
    def text_hash(self) -> int:
        """Of the text alone, so that a text keeps its side of every split for ever."""
        return int.from_bytes(hashlib.sha256(self.entry.key.encode()).digest()[:4])

    @property
    def is_held_out(self) -> bool:
        return self.text_hash < HOLDOUT_SHARE * 2**32


async def gather_feedback(settings: Settings, labels: Sequence[str]) -> list[LabelledEntry]:
    """The feedback in force that has labels, oldest first."""
    ledger = Ledger(labels)
    async with open_reader(settings, settings.feedback_topic) as reader:
        async for records in reader.to_the_end():
            ledger.read(records)
    timed = ledger.timed_entries()
    return [LabelledEntry(entry, timestamp) for timestamp, entry in timed if entry.feedback.labels]


async def gather_traffic(settings: Settings) -> list[Post]:
    """Only the drift report needs it, so posts that cannot be read now are left out."""
    posts: list[Post] = []
    records_reader = RecordReader(settings)

    def read(records: list[Record]) -> None:
        for record in records:
            with suppress(UnreadableError):
                if post := records_reader.post(record.value):
                    posts.append(Post(post.text[:MAX_CHARACTERS], lang=post.lang))

    async with open_reader(settings, settings.posts_topic) as reader:
        await reader.seek_last(TRAFFIC_POSTS)
        with suppress(RegistryUnavailableError):
            async for records in reader.to_the_end():
                await asyncio.to_thread(read, records)
    return posts[-TRAFFIC_POSTS:]
