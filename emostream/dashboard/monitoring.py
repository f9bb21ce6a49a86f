"""`/healthz` and `/metrics`. They hold no post, so they need no token."""

import time

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from prometheus_client import Counter as Total

from emostream.dashboard.parts import Parts
from emostream.dashboard.store import outbox, retention
from emostream.dashboard.store.database import Connection


def install(app: web.Application, parts: Parts) -> None:
    started_at = time.time()

    async def healthz(_: web.Request) -> web.Response:
        """A broker that is away is no reason to restart, so it fails only if the loop is stuck."""
        waited = time.monotonic() - parts.predictions.turned_at
        if waited > parts.settings.stuck_seconds:
            raise web.HTTPServiceUnavailable(text=f"the alert rules last ran {waited:.0f} s ago\n")
        return web.Response(text="ok\n")

    async def metrics(_: web.Request) -> web.Response:
        body = await parts.database.read(_metrics, parts, started_at)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app.router.add_get("/healthz", healthz)
    app.router.add_get("/metrics", metrics)


def _metrics(db: Connection, parts: Parts, started_at: float) -> bytes:
    registry, now = CollectorRegistry(), time.time()
    ProcessCollector(registry=registry)
    follower, status, backlog = parts.predictions, parts.recorder.status, outbox.backlog(db)

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, "emostream", "dashboard", registry=registry)

    def total(name: str, meaning: str, *labels: str) -> Total:
        return Total(name, meaning, labels, "emostream", "dashboard", registry=registry)

    gauge("lag_records", "Predictions waiting to be read").set(follower.lag_records)
    lag = now - (follower.read_until or started_at)
    gauge("lag_seconds", "How far the alert rules are behind the topic").set(max(0, lag))
    gauge("state_bytes", "Disk in use for the state").set(retention.used_bytes(db))
    gauge("model_loaded", "1 while the model is loaded").set(parts.model.classifier is not None)
    gauge("feed_silent", "1 during a silence alert").set(status.is_silent)
    gauge("clock_offset_seconds", "How far the feed's times are ahead").set(status.clock_offset)
    total("records", "Records read from the emotions topic").inc(follower.records_read)
    total("unreadable_records", "Those that were no prediction").inc(parts.recorder.unreadable)
    mistimed = total("mistimed_posts", "Posts that came late or were dated ahead", "timing")
    mistimed.labels("late").inc(status.late)
    mistimed.labels("future").inc(status.future)
    calls = total("webhooks", "Calls to the webhook", "outcome")
    for outcome, count in parts.delivery.webhook_calls.items():
        calls.labels(outcome).inc(count)
    waiting = gauge("undelivered", "Alerts or withdrawals in the outbox", "destination")
    ages = gauge("undelivered_seconds", "The age of the oldest of those", "destination")
    for destination in outbox.DESTINATIONS:
        count, oldest = backlog.get(destination, (0, now))
        waiting.labels(destination).set(count)
        ages.labels(destination).set(now - oldest)
    return generate_latest(registry)
