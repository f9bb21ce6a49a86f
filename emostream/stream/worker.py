"""The worker: one Faust agent classifies posts, and another dead-letters bad feedback."""

import asyncio
import gc
import math
from contextlib import suppress

import structlog
from aiokafka.errors import KafkaError

from emostream.kafka.connection import explain
from emostream.kafka.group import skip_backlog_once
from emostream.kafka.oauth import token_failure
from emostream.kafka.publisher import Publisher, open_publisher
from emostream.kafka.topics import ensure_topics
from emostream.runtime.http import serve
from emostream.runtime.lifecycle import run_together
from emostream.serving.live_model import LiveModel, open_live_model
from emostream.settings import Settings
from emostream.stream.batches import Batch
from emostream.stream.faust_fixes import BatchApp
from emostream.stream.health import Health
from emostream.stream.learning import FeedbackHandler
from emostream.stream.losses import Losses
from emostream.stream.metrics import Metrics
from emostream.stream.pipeline import Pipeline
from emostream.stream.posts import Outcomes, PostHandler
from emostream.stream.retention import watch_retention

log = structlog.get_logger()
USUAL_PORT = 8641
_WATCH_SECONDS = 3.0
_STOP_SECONDS = 4.0


async def run_worker(settings: Settings) -> None:
    handler = PostHandler(settings)
    written = (settings.emotions_topic, settings.dead_letters_topic)
    await ensure_topics(settings, settings.posts_topic, settings.feedback_topic, *written)
    if settings.start_from == "latest":
        await skip_backlog_once(settings)
    async with (
        open_live_model(settings) as model,
        open_publisher(settings, retry_seconds=math.inf) as publisher,
    ):
        worker = Worker(settings, handler, model, publisher)
        async with serve(worker.health.web_app(), settings, USUAL_PORT):
            await worker.run()


class Worker:
    def __init__(
        self, settings: Settings, handler: PostHandler, model: LiveModel, publisher: Publisher
    ) -> None:
        self._settings = settings
        self._model = model
        self._metrics = Metrics(model)
        self._app = BatchApp(settings, Losses(settings.posts_topic, self._metrics.registry))
        self.health = Health(self._app, model, self._metrics)
        self._pipeline = Pipeline(settings, handler, model, publisher, self._count)
        self._feedback = FeedbackHandler(settings, model, publisher, self._metrics)
        self._app.add_agent("classify", settings.posts_topic, self._pipeline.take)
        self._app.add_agent("learn", settings.feedback_topic, self._take_feedback)

    async def run(self) -> None:
        # These two outlive a cancellation, to finish the batches in hand.
        consuming = [asyncio.create_task(part) for part in (self._join(), self._pipeline.run())]
        for task in consuming:
            task.add_done_callback(self._note_failure)
        try:
            await run_together(
                self._raise_failure(),
                self._model.run(),
                self._watch(),
                watch_retention(self._settings),
            )
        finally:
            self._app.is_ending = True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._app.leave(), _STOP_SECONDS)
            for task in consuming:
                task.cancel()

    async def _join(self) -> None:
        """Joins the group once the feedback is learned. Till then others keep the partitions."""
        await self._model.ready.wait()
        # Posts make many short-lived objects and no cycles: collecting often would only rescan
        # the libraries and the batches in hand.
        gc.freeze()
        gc.set_threshold(50_000)
        await self._app.start()

    async def _take_feedback(self, batch: Batch) -> None:
        await self._feedback.handle(batch.records)
        batch.finish()

    def _count(self, outcomes: Outcomes, seconds: float) -> None:
        self._metrics.count_batch(outcomes, seconds)
        self.health.note(outcomes)

    async def _watch(self) -> None:
        while not self._app.has_joined:
            self.health.check_progress(is_waiting=False)
            await asyncio.sleep(0.1)
        log.info("ready", group=self._settings.group_id, topic=self._settings.posts_topic)
        while True:
            outage = await self._measure_lag() or self._pipeline.outage
            if outage and outage != self.health.outage:
                log.warning("waiting", reason=outage)
            elif self.health.outage and not outage:
                log.info("no longer waiting")
            self.health.outage = outage
            self.health.check_progress(is_waiting=self._pipeline.is_publishing)
            await asyncio.sleep(_WATCH_SECONDS)

    async def _measure_lag(self) -> str | None:
        """Returns what is wrong with Kafka, if anything."""
        try:
            lags = await self._app.consumer.lags()
        except (KafkaError, TimeoutError):
            return token_failure(self._settings) or "Kafka does not answer"
        self._metrics.lag.clear()
        for partition, lag in lags.items():
            self._metrics.lag.labels(*partition).set(lag)
        if missing := self._app.missing_topics():
            return f"the topic {missing[0]} is missing, or this user may not see it"
        return None

    def _note_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._app.fail(error)

    async def _raise_failure(self) -> None:
        error = await asyncio.shield(self._app.failure)
        raise explain(error, self._settings) if isinstance(error, KafkaError) else error
