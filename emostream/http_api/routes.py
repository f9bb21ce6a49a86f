"""What each route answers. A handler's docstring describes it in the OpenAPI document."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from emostream.errors import UnreadableError
from emostream.http_api import hugging_face
from emostream.http_api.batcher import Batcher
from emostream.http_api.bodies import ClassifyRequest, Info, PredictRequest
from emostream.http_api.limits import LIMITS
from emostream.http_api.metrics import Metrics
from emostream.records import Deletion, Post, Prediction, to_json
from emostream.serving.live_model import LiveModel
from emostream.settings import Settings
from emostream.sources.decoding import parse_json, whole_characters
from emostream.sources.reader import RecordReader

Body = TypeVar("Body")
JSON = "application/json"
_READY_SECONDS = 30
_NOT_READY = "still learning the feedback topic"


class Routes:
    def __init__(self, settings: Settings, model: LiveModel, metrics: Metrics) -> None:
        self._settings = settings
        self._model = model
        self._metrics = metrics
        self._reader = RecordReader(settings)
        self._batcher = Batcher(self._classify_batch)
        self._waiting_posts = self._waiting_bytes = 0

    async def classify(self, request: web.Request) -> web.Response:
        """Gives each text or post the prediction that a worker would write for it."""
        body, size = await _read_body(request, ClassifyRequest)
        if (body.texts is None) == (body.posts is None):
            raise UnreadableError('give either "texts" or "posts", as a list')
        _check_count(body.texts or body.posts or ())
        if any(isinstance(p, dict) and type(p.get("id")) is float for p in body.posts or ()):
            # The fast parser rounds integers beyond 64 bits.
            body.posts = json.loads(await request.read(), strict=False)["posts"]
        events = [*map(_as_post, body.texts or ()), *self._read_posts(body.posts or ())]
        posts = [event for event in events if isinstance(event, Post)]
        made, version = iter(await self._classify(posts, size)), self._model.classifier.version
        predictions = [
            next(made)
            if isinstance(event, Post)
            else Prediction(id=event.id, time=event.time, status="deleted", model=version)
            for event in events
        ]
        if not self._settings.include_text:
            for prediction in predictions:
                prediction.text = None
        return web.Response(body=to_json({"predictions": predictions}), content_type=JSON)

    async def predict(self, request: web.Request) -> web.Response:
        """Ranks the labels of a text or a batch, in text-embeddings-inference's format."""
        body, size = await _read_body(request, PredictRequest)
        # huggingface_hub's client sends `parameters`, and may be pointed at this route too.
        return await self._rank(body, size, as_tei=body.parameters is None)

    async def infer(self, request: web.Request) -> web.Response:
        """Ranks the labels of a text or a batch, in the Hugging Face Inference API's format."""
        return await self._rank(*await _read_body(request, PredictRequest), as_tei=False)

    async def info(self, _: web.Request) -> web.Response:
        """Names the model that serves, its labels, and the limits."""
        model, classifier = self._model, self._model.classifier
        labels, follows = list(classifier.labels), model.follows_feedback
        return json_response(Info(classifier.version, classifier.reading, labels, follows, LIMITS))

    async def healthz(self, _: web.Request) -> web.Response:
        """Answers for as long as the process does."""
        return web.Response(text="ok\n")

    async def readyz(self, _: web.Request) -> web.Response:
        """Answers 503 until the feedback topic has been learned."""
        if not self._model.ready.is_set():
            raise web.HTTPServiceUnavailable(text=_NOT_READY)
        return web.Response(text="ok\n")

    async def finish(self) -> None:
        """Returns once no request is waiting for its predictions."""
        while self._waiting_bytes:
            await asyncio.sleep(0.01)

    def _read_posts(self, documents: Sequence[Any]) -> list[Post | Deletion]:
        events: list[Post | Deletion] = []
        for document in documents:
            try:
                # An event that is no post, such as a like, keeps its place as an empty one.
                events.append(self._reader.read_document(document) or Post(""))
            except UnreadableError as error:
                raise UnreadableError(f"posts[{len(events)}]: {error}") from None
        return events

    async def _rank(self, body: PredictRequest, size: int, *, as_tei: bool) -> web.Response:
        _check_count(body.inputs if isinstance(body.inputs, list) else ())
        texts, is_batch = hugging_face.read_inputs(body, as_tei=as_tei)
        predictions = await self._classify(list(map(_as_post, texts)), size)
        ranked = [hugging_face.ranked_labels(prediction, body) for prediction in predictions]
        return json_response(ranked if is_batch else ranked[0])

    async def _classify(self, posts: list[Post], size: int) -> list[Prediction]:
        if (
            self._waiting_posts + len(posts) > LIMITS.waiting_posts
            or self._waiting_bytes + size > LIMITS.waiting_bytes
        ):
            raise web.HTTPTooManyRequests(
                text="too many posts are waiting", headers={"Retry-After": "1"}
            )
        self._waiting_posts += len(posts)
        self._waiting_bytes += size
        try:
            if not self._model.ready.is_set():
                await self._until_ready()
            return await self._batcher.classify(posts)
        finally:
            self._waiting_posts -= len(posts)
            self._waiting_bytes -= size

    async def _until_ready(self) -> None:
        try:
            await asyncio.wait_for(self._model.ready.wait(), _READY_SECONDS)
        except TimeoutError:
            raise web.HTTPServiceUnavailable(text=_NOT_READY) from None

    def _classify_batch(self, posts: list[Post]) -> list[Prediction]:
        predictions = self._model.classifier.classify(posts)
        self._metrics.batch_posts.observe(len(posts))
        return predictions


def json_response(body: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), content_type=JSON)


async def _read_body(request: web.Request, kind: type[Body]) -> tuple[Body, int]:
    """The body, whatever its Content-Type says, with its size in bytes."""
    if (request.content_length or 0) > LIMITS.request_bytes:
        raise web.HTTPRequestEntityTooLarge(LIMITS.request_bytes, request.content_length or 0)
    try:
        data = await request.read()
        document = parse_json(data)
    except (web.RequestPayloadError, ConnectionError):
        raise web.HTTPBadRequest(text="the body is cut short or wrongly encoded") from None
    except UnreadableError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    try:
        return msgspec.convert(document, kind), len(data)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UnreadableError(str(error)[:200]) from None


def _check_count(items: Sequence[object]) -> None:
    if len(items) > (most := LIMITS.request_posts):
        reason = f"{len(items)} posts, where a request takes at most {most}"
        raise web.HTTPRequestEntityTooLarge(most, len(items), text=reason)


def _as_post(text: str | None) -> Post:
    return Post(whole_characters(text or ""))
