"""A route is a typed function. Its types check each request, and make the OpenAPI document."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal, get_type_hints

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from emostream.dashboard.parts import Parts
from emostream.errors import UnreadableError
from emostream.records import to_json
from emostream.sources.decoding import decode

JSON = "application/json"


class Input(BaseModel):
    """The parameters of a GET, or the JSON body of a POST."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Route:
    method: Literal["get", "post"]
    path: str
    answer: Callable[[Parts, Any], Awaitable[Any]]
    """Its docstring describes the route. It returns a dataclass, or a response of `media_types`."""
    media_types: Sequence[str] = ()

    @property
    def input(self) -> type[Input]:
        return list(get_type_hints(self.answer).values())[1]

    @property
    def output(self) -> Any:
        return get_type_hints(self.answer)["return"]


def install_routes(app: web.Application, parts: Parts, routes: Sequence[Route]) -> None:
    async def describe(_: Parts, __: Input) -> dict[str, Any]:
        """This document."""
        return openapi(everything)

    everything = [*routes, Route("get", "/api/openapi.json", describe)]
    for route in everything:
        app.router.add_route(route.method, route.path, _handler(parts, route))


def _handler(parts: Parts, route: Route) -> Handler:
    kind = route.input

    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            result = await route.answer(parts, _checked(kind, await _given(request)))
        except UnreadableError as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        if isinstance(result, web.StreamResponse):
            return result
        return web.Response(body=to_json(result), content_type=JSON)

    return handle


async def _given(request: web.Request) -> dict[str, Any]:
    query = request.query
    if request.method == "GET":
        if repeated := [name for name in query if len(query.getall(name)) > 1]:
            raise UnreadableError(f"{repeated[0][:40]!r} is given more than once")
        return dict(query)
    if query:
        raise UnreadableError("this route takes a JSON body, and no parameters")
    if not isinstance(body := decode(await request.read()), dict):
        raise UnreadableError("send a JSON object")
    return body


def _checked(kind: type[Input], given: dict[str, Any]) -> Input:
    # A form sends the fields that were left empty too.
    unset = {name for name in kind.model_fields if given.get(name) == "" and name != "by"}
    try:
        return kind.model_validate({name: given[name] for name in given.keys() - unset})
    except ValidationError as error:
        problem = error.errors()[0]
        name = "".join(map(str, problem["loc"][:1]))[:40]
        if problem["type"] == "extra_forbidden":
            known = ", ".join(kind.model_fields) or "none"
            raise UnreadableError(f"unknown parameter {name!r}; the known ones: {known}") from None
        reason = problem["msg"].removeprefix("Value error, ")
        raise UnreadableError(f"{name}: {reason}" if name else reason) from None


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    wanted: list[Any] = [((r.path, "in"), "validation", TypeAdapter(r.input)) for r in routes]
    wanted += [
        ((route.path, "out"), "serialization", TypeAdapter(route.output))
        for route in routes
        if not route.media_types
    ]
    found, shared = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    schemas = {key: schema for (key, _), schema in found.items()}
    paths: dict[str, Any] = {
        route.path: {route.method: _operation(route, schemas, shared["$defs"])} for route in routes
    }
    token = {"required": True, "content": {"text/plain": {"schema": {"type": "string"}}}}
    for path, method, summary, status, more in (
        ("/login", "post", "Trades the token for a session cookie.", "204", {"requestBody": token}),
        ("/logout", "post", "Ends the session.", "204", {}),
        ("/healthz", "get", "Answers 503 if the alert rules are stuck.", "200", {}),
        ("/metrics", "get", "Metrics for Prometheus.", "200", {}),
    ):
        responses = {status: {"description": "Done."}}
        paths[path] = {method: {"summary": summary, "security": [], "responses": responses, **more}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "emostream dashboard", "version": version("emostream")},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "schemas": shared["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[Any, Any], shared: dict[str, Any]) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.answer) or "").partition("\n\n")
    content: dict[str, Any] = {kind: {"schema": {"type": "string"}} for kind in route.media_types}
    error = {"description": "An error, as one line.", "content": {"text/plain": {}}}
    operation = {
        "operationId": route.answer.__name__,
        "summary": summary,
        "description": description,
        "responses": {
            "200": {
                "description": "The answer.",
                "content": content or {JSON: {"schema": schemas[route.path, "out"]}},
            },
            "default": error,
        },
    }
    if route.method == "post":
        body = {"required": True, "content": {JSON: {"schema": schemas[route.path, "in"]}}}
        return operation | {"requestBody": body}
    fields = shared[route.input.__name__]
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": name in fields.get("required", ()),
            "description": schema.get("description", ""),
            "schema": schema,
        }
        for name, schema in fields["properties"].items()
    ]
    return operation | {"parameters": parameters}
