"""The OpenAPI document, made from the routes themselves."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

import msgspec
from aiohttp.typedefs import Handler

from emostream.http_api.bodies import Problem
from emostream.http_api.limits import LIMITS
from emostream.http_api.routes import JSON

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = (
    "400: not JSON. 401: no token. 403: another site or host name. "
    f"413: over {LIMITS.request_bytes} bytes or {LIMITS.request_posts} posts. "
    "422: a wrong field. 429: overloaded. 503: not ready."
)


class Route(NamedTuple):
    method: Literal["get", "post"]
    path: str
    handler: Handler
    body: Any = None
    answer: Any = None
    """The type of its JSON. None for plain text."""
    is_open: bool = False
    """Whether it needs no token."""


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    types = list({Problem: 0} | {kind: 0 for r in routes for kind in (r.body, r.answer) if kind})
    schemas, shared = msgspec.json.schema_components(types, ref_template=_REFERENCE)
    content = {kind: {JSON: {"schema": s}} for kind, s in zip(types, schemas, strict=True)}

    def operation(route: Route) -> dict[str, Any]:
        answer = content.get(route.answer, {"text/plain": {}})
        described: dict[str, Any] = {
            "operationId": route.path.strip("/").replace(".", "_") or route.handler.__name__,
            "summary": inspect.getdoc(route.handler),
            "security": [] if route.is_open else [{"token": []}, {}],
            "responses": {
                "200": {"description": "The answer.", "content": answer},
                "default": {"description": _ERRORS, "content": content[Problem]},
            },
        }
        if route.body:
            described["requestBody"] = {"required": True, "content": content[route.body]}
        return described

    return {
        "openapi": "3.1.0",
        "info": {"title": "emostream serve", "version": version("emostream")},
        "paths": {route.path: {route.method: operation(route)} for route in routes},
        "components": {
            "schemas": shared,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
