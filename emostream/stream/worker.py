"""The worker: one Faust agent classifies posts, and another learns from feedback."""

import asyncio
import gc
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import structlog
from aiokafka.errors import KafkaError

from emostream.kafka.connection import explain
from emostream.kafka.publisher import Publisher, open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.service.http import serve
from emostream.service.lifecycle import run_together
from emostream.serving.live_model import LiveModel, open_live_model
from emostream.settings import Settings
from emostream.stream.faust_fixes import BatchApp
from emostream.stream.health import Health
from emostream.stream.learning import FeedbackHandler
from emostream.stream.metrics import Metrics
from emostream.stream.posts import PostHandler

log = structlog.get_logger()
USUAL_PORT = 8641
_LAG_SECONDS = 3.0
_STOP_SECONDS = 4.0


async def run_worker(settings: Settings) -> None:
    handler = PostHandler(settings)
    written = (settings.emotions_topic, settings.dead_letters_topic)
    await ensure_topics(settings, settings.posts_topic, settings.feedback_topic, *written)
    async with (
        open_live_model(settings) as model,
        open_publisher(settings, patience=math.inf) as publisher,
    ):
        worker = Worker(settings, handler, model, publisher)
        async with serve(worker.health.web_app(), settings, USUAL_PORT):
            await worker.run()


class Worker:
    def __init__(
        self, settings: Settings, handler: PostHandler, model: LiveModel, publisher: Publisher
    ) -> None:
        self._settings = settings
        self._handler = handler
        self._model = model
        self._publisher = publisher
        self._app = BatchApp(settings)
        self._metrics = Metrics(model)
        self.health = Health(self._app, self._metrics)
        self._add_agent("classify", settings.posts_topic, self._classify)
        feedback = FeedbackHandler(settings, model, publisher, self._metrics)
        self._add_agent("learn", settings.feedback_topic, feedback.handle)

    async def run(self) -> None:
        # Posts make many short-lived objects and no cycles: collecting often would only rescan
        # the libraries and the batch in hand.
        gc.freeze()
        gc.set_threshold(50_000)
        starting = asyncio.create_task(self._app.start())
        starting.add_done_callback(self._note_failed_start)
        try:
            await run_together(self._raise_failure(), self._model.run(), self._watch_lag())
        finally:
            self._app.is_ending = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._app.leave(), _STOP_SECONDS)

    def _add_agent(
        self, name: str, topic: str, handle: Callable[[list[Any]], Awaitable[None]]
    ) -> None:
        async def agent(stream: Any) -> None:
            try:
                async for batch in stream:
                    await handle(batch.records)
                    batch.done.set()
            except Exception as error:  # Faust would restart the agent and go on without the batch.
                self._app.fail(error)

        self._app.agent(self._app.topic(topic), name=name)(agent)

    async def _classify(self, records: list[Any]) -> None:
        started = time.monotonic()
        classifier = self._model.classifier
        outcomes = await asyncio.to_thread(self._handler.handle, records, classifier)
        await self._publisher.publish(outcomes.outgoing)
        self._metrics.count_batch(records, outcomes, time.monotonic() - started)
        self.health.note(outcomes)

    async def _watch_lag(self) -> None:
        while not self._app.has_joined:
            await asyncio.sleep(0.1)
        log.info("ready", group=self._settings.group_id, topic=self._settings.posts_topic)
        while True:
            try:
                lags = await self._app.consumer.lags()
            except (KafkaError, TimeoutError):
                if self.health.broker_answers and not self._app.rebalancing:
                    log.warning("Kafka does not answer")
                    self.health.broker_answers = False
            else:
                self.health.broker_answers = True
                self._metrics.lag.clear()
                for partition, lag in lags.items():
                    self._metrics.lag.labels(*partition).set(lag)
            await asyncio.sleep(_LAG_SECONDS)

    def _note_failed_start(self, starting: asyncio.Task[None]) -> None:
        if not starting.cancelled() and (error := starting.exception()):
            self._app.fail(error)

    async def _raise_failure(self) -> None:
        error = await asyncio.shield(self._app.failure)
        raise explain(error, self._settings) if isinstance(error, KafkaError) else error
