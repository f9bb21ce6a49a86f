"""The server's Prometheus metrics."""

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from emostream.serving.live_model import LiveModel
from emostream.serving.metrics import ModelCollector


class Metrics:
    def __init__(self, model: LiveModel) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(ModelCollector(model))
        self.errors = Counter(
            "emostream_serve_errors", "Requests that failed", ["status"], registry=registry
        )
        self.request_seconds = Histogram(
            "emostream_serve_request_seconds", "Time to answer a POST", registry=registry
        )
        self.batch_posts = Histogram(
            "emostream_serve_batch_posts",
            "Posts classified together",
            buckets=[4**n for n in range(6)],
            registry=registry,
        )

    async def metrics(self, _: web.Request) -> web.Response:
        """Gives metrics in Prometheus's format."""
        body = generate_latest(self._registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
