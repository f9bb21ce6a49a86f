"""`emostream dashboard`: wires the store, the topics and the page together."""

import gc
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from aiohttp import web

from emostream.dashboard import monitoring
from emostream.dashboard.api import alerts, feedback, guard, model, posts, situation, timeline
from emostream.dashboard.api.routes import install_routes
from emostream.dashboard.delivery import Delivery
from emostream.dashboard.following import (
    FeedbackFollower,
    LatestReport,
    PredictionFollower,
    recall_alerts,
)
from emostream.dashboard.model import OptionalModel
from emostream.dashboard.parts import Parts
from emostream.dashboard.recorder import Recorder
from emostream.dashboard.store.database import Database
from emostream.kafka.publisher import open_publisher
from emostream.kafka.reading import open_reader
from emostream.kafka.topics import ensure_topics
from emostream.runtime.access import Access
from emostream.runtime.http import serve
from emostream.settings import Settings

USUAL_PORT = 8640
STATIC = Path(__file__).parent / "static"
ROUTES = [
    route for part in (posts, timeline, alerts, situation, feedback, model) for route in part.ROUTES
]


async def run_dashboard(settings: Settings, on_ready: Callable[[str], None] | None = None) -> None:
    """Runs until it is cancelled. `on_ready` gets the page's address, once that is served."""
    access = Access(settings, "dashboard_token")
    with closing(Database(settings.state_dir, settings.emotions_topic)) as database:
        topics = (settings.emotions_topic, settings.alerts_topic)
        await ensure_topics(settings, *topics, settings.feedback_topic, settings.reports_topic)
        await recall_alerts(settings, database)
        recorder = await database.write(Recorder, database.writer, settings, time.time())
        async with (
            open_publisher(settings) as publisher,
            open_reader(settings, settings.emotions_topic) as emotions_reader,
            open_reader(settings, settings.feedback_topic) as feedback_reader,
        ):
            parts = Parts(
                settings,
                database,
                recorder,
                publisher,
                PredictionFollower(emotions_reader, database, recorder),
                FeedbackFollower(feedback_reader, database, recorder),
                Delivery(settings, database, publisher),
                OptionalModel(settings, database),
                LatestReport(),
            )
            # A batch is thousands of short-lived objects with no cycles among them.
            gc.freeze()
            gc.set_threshold(100_000)
            async with serve(make_app(parts, access), settings, USUAL_PORT) as address:
                if on_ready:
                    on_ready(address)
                await parts.run()


def make_app(parts: Parts, access: Access) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    app = web.Application(client_max_size=2 * 1024 * 1024)
    guard.Guard(access, parts.database, STATIC / "index.html").install(app)
    install_routes(app, parts, ROUTES)
    monitoring.install(app, parts)
    app.router.add_get("/", page)
    app.router.add_static("/static", STATIC)
    return app
