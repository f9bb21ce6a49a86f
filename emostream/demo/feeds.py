"""Where the demo's posts come from."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from emostream.demo.samples import HISTORY_POSTS, sample_posts
from emostream.records import Deletion, Post
from emostream.settings import Settings
from emostream.sources.batching import Batches
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader
from emostream.tools.bluesky.cursor import Cursor
from emostream.tools.bluesky.filters import PostFilter
from emostream.tools.bluesky.jetstream import Jetstream

Batch = Sequence[Post | Deletion]


class Feed(NamedTuple):
    batches: AsyncIterator[Batch]
    unprinted: int = 0
    """How many of its first posts are only history for the dashboard."""


def sample_feed() -> Feed:
    return Feed(_in_thread(sample_posts()), HISTORY_POSTS - 12)


def file_feed(settings: Settings, path: Path) -> Feed:
    """Raises `EmostreamError` at once if the file cannot be read."""
    reader = FileReader(RecordReader(settings), lambda reason: print(reason, file=sys.stderr))
    events = reader.read_events(path)
    batches = iter(Batches(events, lambda event: len(event.text) if isinstance(event, Post) else 0))
    return Feed(_in_thread(chain(list(islice(batches, 1)), batches)))


def bluesky_feed(settings: Settings, wanted: PostFilter) -> Feed:
    return Feed(Jetstream(settings, wanted).batches(Cursor()))


async def _in_thread(batches: Iterator[Batch]) -> AsyncIterator[Batch]:
    while batch := await asyncio.to_thread(next, batches, None):
        yield batch
