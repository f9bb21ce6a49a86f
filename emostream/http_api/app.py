"""The server: its routes, who may use them, and how errors are answered."""

import asyncio
import gc
import time
from contextlib import suppress
from typing import Any

import msgspec
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from emostream.errors import UnreadableError
from emostream.http_api import bodies
from emostream.http_api.limits import LIMITS
from emostream.http_api.metrics import Metrics
from emostream.http_api.openapi import Route, openapi
from emostream.http_api.routes import JSON, Routes, json_response
from emostream.kafka.topics import ensure_topics
from emostream.runtime.access import Access
from emostream.runtime.http import serve
from emostream.serving.live_model import open_live_model
from emostream.settings import Settings

log = structlog.get_logger()
USUAL_PORT = 8642
_FINISH_SECONDS = 3.5
# The names that text-embeddings-inference gives its errors.
_ERROR_TYPES = {429: "Overloaded", 500: "Backend", 503: "Unhealthy"}


async def run_server(settings: Settings) -> None:
    """Runs until it is cancelled. It learns from feedback only if a broker was named."""
    access = Access(settings, "serve_token")
    if has_broker := "broker" in settings.model_fields_set:
        await ensure_topics(settings, settings.feedback_topic)
    async with open_live_model(settings, follow_feedback=has_broker) as model:
        metrics = Metrics(model)
        routes = Routes(settings, model, metrics)
        gc.freeze()  # A full collection would otherwise rescan the libraries in mid-request.
        async with serve(make_app(routes, metrics, access), settings, USUAL_PORT):
            try:
                await model.run()
            finally:
                with suppress(TimeoutError):
                    await asyncio.wait_for(routes.finish(), _FINISH_SECONDS)


def make_app(routes: Routes, metrics: Metrics, access: Access) -> web.Application:
    async def describe(_: web.Request) -> web.Response:
        """Gives this document."""
        return json_response(openapi(table))

    table = [
        Route(
            "post", "/classify", routes.classify, bodies.ClassifyRequest, bodies.ClassifyResponse
        ),
        Route("post", "/predict", routes.predict, bodies.PredictRequest, bodies.PredictResponse),
        Route("post", "/", routes.infer, bodies.PredictRequest, list[list[bodies.LabelScore]]),
        Route("get", "/info", routes.info, answer=bodies.Info),
        Route("get", "/openapi.json", describe, answer=dict[str, Any], is_open=True),
        Route("get", "/healthz", routes.healthz, is_open=True),
        Route("get", "/readyz", routes.readyz, is_open=True),
        Route("get", "/health", routes.readyz, is_open=True),
        Route("get", "/metrics", metrics.metrics, is_open=True),
    ]
    guard = _guard(access, metrics, {route.path for route in table if route.is_open})
    app = web.Application(client_max_size=LIMITS.request_bytes, middlewares=[guard])
    app.add_routes(web.route(route.method.upper(), route.path, route.handler) for route in table)
    return app


def _guard(access: Access, metrics: Metrics, open_paths: set[str]) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        started = time.perf_counter()
        try:
            access.check_host(request)
            if request.path not in open_paths:
                access.check_site(request)
                access.check_bearer(request)
            response = await handler(request)
        except Exception as error:
            response = _problem(error)
            metrics.errors.labels(response.status).inc()
            return response
        if request.method == "POST":
            metrics.request_seconds.observe(time.perf_counter() - started)
        return response

    return guard


def _problem(error: Exception) -> web.Response:
    if isinstance(error, UnreadableError):
        error = web.HTTPUnprocessableEntity(text=str(error))
    if not isinstance(error, web.HTTPException):
        log.error("a request failed", exc_info=error)
        error = web.HTTPInternalServerError(text=f"an internal error ({type(error).__name__})")
    problem = bodies.Problem(error.text or "", _ERROR_TYPES.get(error.status, "Validation"))
    headers = {**error.headers, "Content-Type": JSON}
    return web.Response(status=error.status, body=msgspec.json.encode(problem), headers=headers)
