"""The embedded broker, a real worker, the dashboard and a feeder, in one process.

So there is no child process that could outlive Ctrl-C or a kill.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson
from rich.console import Console
from rich.text import Text

from emostream.demo.samples import HISTORY_POSTS, sample_posts
from emostream.kafka.publisher import open_publisher
from emostream.kafka.reading import open_reader
from emostream.monitor.dashboard import run_dashboard
from emostream.records import Post
from emostream.service.lifecycle import run_together
from emostream.settings import Settings
from emostream.sources.batching import Batches
from emostream.sources.files import FileReader
from emostream.sources.reader import RecordReader, to_post
from emostream.stream.worker import run_worker
from emostream.tools.embedded import embedded_broker
from emostream.tools.sending import post_record

_IN_FLIGHT = 500
_STYLES = {"anger": "red", "fear": "magenta", "joy": "yellow", "sadness": "blue", "neutral": "dim"}


async def run_demo(settings: Settings, file: Path | None) -> None:
    batches = _file_posts(settings, file) if file else sample_posts()
    # A bad file fails before anything starts.
    first = await asyncio.to_thread(lambda: list(islice(batches, 1)))
    with embedded_broker() as broker:
        # None of the user's cluster, Redis, registry or webhook may be touched by a demo.
        kept = ("model", "device", "threads", "http_host", "http_port", "dashboard_token")
        own = Settings.model_construct(
            broker=broker,
            registry=Path(__file__).parent / "no-registry",
            **{name: getattr(settings, name) for name in kept},
        )
        show = _Show(own)
        await run_together(
            run_worker(own.model_copy(update={"http_host": "127.0.0.1", "http_port": 0})),
            run_dashboard(own, show.announce),
            show.feed(chain(first, batches)),
            show.print_predictions(quiet_for=0 if file else HISTORY_POSTS - 12),
            show.print_alerts(),
        )


def _file_posts(settings: Settings, path: Path) -> Iterator[list[Post]]:
    reader = FileReader(RecordReader(settings), lambda reason: print(reason, file=sys.stderr))
    posts = reader.read(path, lambda values, _: to_post(values))
    return iter(Batches(posts, lambda post: len(post.text)))


class _Show:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._console = Console(highlight=False)
        self._is_ready = asyncio.Event()
        self._answered = 0

    def announce(self, address: str) -> None:
        settings = self._settings
        print(
            f"Dashboard: {address}\n"
            f"Broker:    {settings.broker}\n"
            f"Add a post: echo 'so scared rn' | kcat -P -b {settings.broker} "
            f"-t {settings.posts_topic}\n"
            "Ctrl-C stops everything.\n",
            flush=True,
        )
        self._is_ready.set()

    async def feed(self, batches: Iterator[list[Post]]) -> None:
        """It waits for the worker, because this broker drops what it has no room for."""
        await self._is_ready.wait()
        sent = 0
        async with open_publisher(self._settings) as publisher:
            while batch := await asyncio.to_thread(next, batches, None):
                for start in range(0, len(batch), _IN_FLIGHT):
                    while sent - self._answered > _IN_FLIGHT:
                        await asyncio.sleep(0.05)
                    part = batch[start : start + _IN_FLIGHT]
                    await publisher.publish(
                        [post_record(p, self._settings.posts_topic) for p in part]
                    )
                    sent += len(part)
        await asyncio.Future()  # The page stays up.

    async def print_predictions(self, quiet_for: int) -> None:
        """The samples' backdated history would scroll the addresses away."""
        async for prediction in self._follow(self._settings.emotions_topic):
            self._answered += 1
            if self._answered <= quiet_for:
                continue
            labels = prediction["labels"] or [prediction["status"]]
            line = Text(f"{', '.join(labels):22}", _STYLES.get(labels[0], "cyan"))
            line.append(f" {_printable(prediction['text'] or '')}", "default not dim")
            self._console.print(line, no_wrap=True, overflow="ellipsis")

    async def print_alerts(self) -> None:
        async for alert in self._follow(self._settings.alerts_topic):
            what = f"surge in {alert['emotion']}" if alert["emotion"] else "the feed is silent"
            where = f" in {_printable(alert['group'])}" if alert["group"] else ""
            self._console.print(Text(f"ALERT: {what}{where}", "bold reverse"))

    async def _follow(self, topic: str) -> AsyncIterator[Any]:
        await self._is_ready.wait()
        async with open_reader(self._settings, topic) as reader:
            while True:
                for records in (await reader.poll(1)).values():
                    for record in records:
                        with suppress(orjson.JSONDecodeError):
                            yield orjson.loads(record.value or b"")


def _printable(text: str) -> str:
    """Without the control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text[:300])
