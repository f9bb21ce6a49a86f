"""`/healthz`, `/readyz` and `/metrics`."""

import time
from collections.abc import Callable
from typing import Any

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from emostream.stream.faust_fixes import BatchApp
from emostream.stream.metrics import Metrics
from emostream.stream.posts import Outcomes

log = structlog.get_logger()
_RECENT_RECORDS = 200
_FEWEST_RECORDS = 10
_NEARLY_ALL = 0.9


class Health:
    def __init__(self, app: BatchApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics
        self._started_at = time.monotonic()
        self._recent = self._recent_rejected = 0.0
        self._last_reason = ""
        self.broker_answers = True
        metrics.ready.set_function(lambda: self.why_unready() is None)

    def note(self, outcomes: Outcomes) -> None:
        was_rejecting = self._rejects_nearly_all()
        records = len(outcomes.predictions) + len(outcomes.rejections)
        fade = (1 - 1 / _RECENT_RECORDS) ** records
        self._recent = self._recent * fade + records
        self._recent_rejected = self._recent_rejected * fade + len(outcomes.rejections)
        if outcomes.rejections:
            self._last_reason = outcomes.rejections[-1]
        if self._rejects_nearly_all() and not was_rejecting:
            log.error("nearly every record is being dead-lettered", reason=self._last_reason)

    def why_unhealthy(self) -> str | None:
        settings = self._app.settings
        if self._app.failure.done():
            return "an agent has failed"
        idle = time.monotonic() - self._app.progress.get(settings.posts_topic, self._started_at)
        if idle > settings.stuck_seconds:
            return f"the posts agent has made no progress for {idle:.0f} s"
        return None

    def why_unready(self) -> str | None:
        if reason := self.why_unhealthy():
            return reason
        if self._app.is_ending:
            return "stopping"
        if not self._app.has_joined:
            return "joining the consumer group"
        if not self.broker_answers:
            return "Kafka does not answer"
        if self._rejects_nearly_all():
            return f"nearly every record is being dead-lettered: {self._last_reason}"
        return None

    def _rejects_nearly_all(self) -> bool:
        is_enough = self._recent >= _FEWEST_RECORDS
        return is_enough and self._recent_rejected >= _NEARLY_ALL * self._recent

    def web_app(self) -> web.Application:
        def probe(why_not: Callable[[], str | None]) -> Callable[[web.Request], Any]:
            async def answer(_: web.Request) -> web.Response:
                reason = why_not()
                return web.Response(text=f"{reason or 'ok'}\n", status=503 if reason else 200)

            return answer

        async def metrics(_: web.Request) -> web.Response:
            body = generate_latest(self._metrics.registry)
            return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

        app = web.Application()
        app.router.add_get("/healthz", probe(self.why_unhealthy))
        app.router.add_get("/readyz", probe(self.why_unready))
        app.router.add_get("/metrics", metrics)
        return app
