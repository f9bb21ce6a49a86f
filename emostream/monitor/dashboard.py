"""`emostream dashboard`: wires the watch, the alerts and the page together."""

import gc
import math
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from emostream.kafka.publisher import open_publisher
from emostream.kafka.reading import open_reader
from emostream.kafka.topics import ensure_topics
from emostream.monitor.alerting import Alerter
from emostream.monitor.api import Api, bad_input
from emostream.monitor.guard import Guard
from emostream.monitor.reports import LatestReport
from emostream.monitor.store import Store
from emostream.monitor.watch import Watch
from emostream.service.http import serve
from emostream.service.lifecycle import run_together
from emostream.serving.live_model import open_live_model
from emostream.settings import Settings

USUAL_PORT = 8640
STATIC = Path(__file__).parent / "static"


async def run_dashboard(settings: Settings, on_ready: Callable[[str], None] | None = None) -> None:
    guard = Guard(settings)
    topics = (settings.emotions_topic, settings.alerts_topic)
    await ensure_topics(settings, *topics, settings.feedback_topic, settings.reports_topic)
    # The model here only explains single posts and shows the table.
    modest = settings.model_copy(update={"device": "cpu", "threads": 1})
    async with (
        open_live_model(modest) as model,
        open_publisher(settings, patience=math.inf) as publisher,
        open_reader(settings, settings.emotions_topic) as reader,
    ):
        store, alerter, reports = Store(), Alerter(settings, publisher), LatestReport()
        watch = Watch(store, alerter)
        await alerter.recall()
        app = web.Application(middlewares=[bad_input])
        guard.install(app)
        Api(settings, store, watch, alerter, model, reports, publisher).install(app)
        app.router.add_get("/", _page)
        app.router.add_get("/healthz", _healthy)
        app.router.add_static("/static", STATIC)
        gc.freeze()
        async with serve(app, settings, USUAL_PORT) as address:
            if on_ready:
                on_ready(address)
            await run_together(
                watch.follow(reader),
                watch.keep_time(),
                alerter.run(),
                reports.follow(settings),
                model.run(),
            )


async def _page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


async def _healthy(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")
