"""`/healthz`, `/readyz` and `/metrics`."""

import time
from collections.abc import Callable
from typing import Any

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from emostream.serving.live_model import LiveModel
from emostream.stream.faust_fixes import BatchApp
from emostream.stream.metrics import Metrics
from emostream.stream.posts import Outcomes

log = structlog.get_logger()
_RECENT_RECORDS = 200
_FEWEST_RECORDS = 10
_NEARLY_ALL = 0.9


class Health:
    def __init__(self, app: BatchApp, model: LiveModel, metrics: Metrics) -> None:
        self._app = app
        self._model = model
        self._metrics = metrics
        self._recent = self._recent_rejected = 0.0
        self._last_reason = ""
        self._not_waiting_since: float | None = None
        self._stalled_seconds = 0.0
        self.outage: str | None = None
        """Why a service that the worker needs is unavailable, if one is."""
        metrics.ready.set_function(lambda: self.why_unready() is None)

    def note(self, outcomes: Outcomes) -> None:
        was_rejecting = self._rejects_nearly_all()
        rejections = outcomes.rejections()
        records = len(outcomes.outgoing) - outcomes.outgoing.count(None)
        fade = (1 - 1 / _RECENT_RECORDS) ** records
        self._recent = self._recent * fade + records
        self._recent_rejected = self._recent_rejected * fade + len(rejections)
        if rejections:
            self._last_reason = rejections[-1].reason
        if self._rejects_nearly_all() and not was_rejecting:
            log.error("nearly every record is being dead-lettered", reason=self._last_reason)

    def check_progress(self, is_waiting: bool) -> None:
        """Measures how long the posts agent has been stalled. Call it every few seconds.

        Waiting for Kafka or the Schema Registry does not count, since a restart would not help.
        """
        now = time.monotonic()
        if is_waiting or self.outage or not self._model.ready.is_set():
            self._not_waiting_since, self._stalled_seconds = None, 0.0
            return
        self._not_waiting_since = self._not_waiting_since or now
        moved_at = self._app.progress[self._app.settings.posts_topic].moved_at
        self._stalled_seconds = now - max(moved_at, self._not_waiting_since)

    def why_unhealthy(self) -> str | None:
        if self._app.failure.done():
            return "an agent has failed"
        if self._stalled_seconds > self._app.settings.stuck_seconds:
            return f"the posts agent has made no progress for {self._stalled_seconds:.0f} s"
        return None

    def why_unready(self) -> str | None:
        if reason := self.why_unhealthy():
            return reason
        if self._app.is_ending:
            return "stopping"
        if not self._model.ready.is_set():
            return "learning the feedback topic"
        if not self._app.has_joined:
            return "joining the consumer group"
        if self.outage:
            return self.outage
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
