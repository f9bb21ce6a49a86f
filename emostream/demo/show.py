"""The embedded broker, a real worker, the dashboard and a feeder, in one process.

So there is no child process that could outlive Ctrl-C or a kill.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from rich.console import Console
from rich.live import Live
from rich.text import Text

from emostream.dashboard.app import run_dashboard
from emostream.demo.feeds import Feed
from emostream.kafka.publisher import open_publisher
from emostream.kafka.reading import open_reader
from emostream.runtime.lifecycle import run_together
from emostream.settings import Settings
from emostream.stream.worker import run_worker
from emostream.tools.embedded import embedded_broker
from emostream.tools.sending import event_record

# None of the user's cluster, Redis, registry, state or webhook may be touched by a demo.
_KEPT_SETTINGS = (
    "model reading device threads http_host http_port dashboard_token dashboard_token_file".split()
)
_IN_FLIGHT = 500
_STYLES = {"anger": "red", "fear": "magenta", "joy": "yellow", "sadness": "blue", "neutral": "dim"}


async def run_demo(settings: Settings, feed: Feed) -> None:
    with embedded_broker() as broker, TemporaryDirectory(prefix="emostream-demo-") as folder:
        own = Settings.model_construct(
            broker=broker,
            registry=Path(folder) / "registry",
            state_dir=Path(folder) / "state",
            **{name: getattr(settings, name) for name in _KEPT_SETTINGS},
        )
        demo = _Demo(own, feed)
        await run_together(
            run_worker(own.model_copy(update={"http_host": "127.0.0.1", "http_port": 0})),
            run_dashboard(own, demo.announce),
            demo.run(),
        )


class _Demo:
    def __init__(self, settings: Settings, feed: Feed) -> None:
        self._settings = settings
        self._feed = feed
        self._console = Console(highlight=False)
        self._address: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._answered = 0

    def announce(self, address: str) -> None:
        self._address.set_result(address)

    async def run(self) -> None:
        settings, dashboard = self._settings, f"Dashboard: {await self._address}"
        print(
            f"{dashboard}\n"
            f"Broker:    {settings.broker}\n"
            f"Add a post: echo 'so scared rn' | kcat -P -b {settings.broker} "
            f"-t {settings.posts_topic}\n"
            "Ctrl-C stops everything.\n",
            flush=True,
        )
        # On a terminal, the address stays in view below the posts.
        footer = Text(f"\n{dashboard}", "bold")
        with Live(footer, console=self._console, auto_refresh=False, transient=True):
            await run_together(self._send_posts(), self._print_predictions(), self._print_alerts())

    async def _send_posts(self) -> None:
        """Sends the feed at the worker's pace, because this broker drops what it cannot hold."""
        sent, topic = 0, self._settings.posts_topic
        async with open_publisher(self._settings) as publisher:
            async for batch in self._feed.batches:
                for start in range(0, len(batch), _IN_FLIGHT):
                    while sent - self._answered > _IN_FLIGHT:
                        await asyncio.sleep(0.05)
                    part = batch[start : start + _IN_FLIGHT]
                    await publisher.publish([event_record(event, topic) for event in part])
                    sent += len(part)
        await asyncio.Future()  # The page stays up.

    async def _print_predictions(self) -> None:
        async for prediction in self._follow(self._settings.emotions_topic):
            self._answered += 1
            if self._answered <= self._feed.unprinted or prediction["status"] == "deleted":
                continue
            labels = prediction["labels"] or [prediction["status"]]
            line = Text(f"{', '.join(labels):22}", _STYLES.get(labels[0], "cyan"))
            line.append(f" {_printable(prediction['text'] or '')}", "default not dim")
            self._console.print(line, no_wrap=True, overflow="ellipsis")

    async def _print_alerts(self) -> None:
        async for alert in self._follow(self._settings.alerts_topic):
            what = {"silence": "the feed is silent", "volume": "far more posts than usual"}.get(
                alert["kind"], f"surge in {alert['emotion']}"
            )
            where = f" in {alert['group']}" if alert["group"] else ""
            self._console.print(Text(_printable(f"ALERT: {what}{where}"), "bold reverse"))

    async def _follow(self, topic: str) -> AsyncIterator[Any]:
        async with open_reader(self._settings, topic) as reader:
            while True:
                for records in (await reader.poll(1)).values():
                    for record in records:
                        with suppress(orjson.JSONDecodeError):
                            yield orjson.loads(record.value or b"")


def _printable(text: str) -> str:
    """Without the control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text[:300])
