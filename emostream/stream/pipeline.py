"""The posts agent: one batch is published while the next is classified and a third is fetched."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from emostream.kafka.backoff import backoff
from emostream.kafka.publisher import Publisher
from emostream.serving.live_model import LiveModel
from emostream.settings import Settings
from emostream.sources.schema_registry import RegistryUnavailableError
from emostream.stream.batches import Batch
from emostream.stream.posts import Outcomes, PostHandler
from emostream.stream.unreadable_run import UnreadableRun

_LONGEST_PAUSE = 10


class Pipeline:
    """Batches are published and finished in the order of their fetching."""

    def __init__(
        self,
        settings: Settings,
        handler: PostHandler,
        model: LiveModel,
        publisher: Publisher,
        on_published: Callable[[Outcomes, float], None],
    ) -> None:
        self._handler = handler
        self._model = model
        self._publisher = publisher
        self._on_published = on_published
        self._run = UnreadableRun(settings.max_unreadable_run)
        # Inference releases the interpreter, so a second batch can be tokenized meanwhile.
        self._width = 2 if settings.threads > 1 else 1
        self._threads = ThreadPoolExecutor(self._width, "classify")
        self._classifying: set[asyncio.Future[Outcomes]] = set()
        self._queue: asyncio.Queue[tuple[Batch, asyncio.Future[Outcomes]]] = asyncio.Queue(1)
        self.is_publishing = False
        self.outage: str | None = None
        """Why the oldest batch cannot be read yet, if it cannot."""

    async def take(self, batch: Batch) -> None:
        """Starts classifying it, and returns once a thread is free, so the next batch can grow."""
        await self._queue.put((batch, self._classify(batch)))
        if len(self._classifying) >= self._width:
            await asyncio.wait(self._classifying, return_when=asyncio.FIRST_COMPLETED)

    async def run(self) -> None:
        """Ends only with an error, and then no later batch is finished."""
        epoch = 0
        while True:
            batch, classifying = await self._queue.get()
            if batch.epoch != epoch:  # Whatever was not committed will be read again.
                epoch = batch.epoch
                self._run.clear()
            await self._publish(batch, await self._outcomes(batch, classifying))
            self._run.raise_if_full()

    def _classify(self, batch: Batch) -> asyncio.Future[Outcomes]:
        classifying = asyncio.get_running_loop().run_in_executor(
            self._threads, self._handler.handle, batch.records, self._model.classifier
        )
        self._classifying.add(classifying)
        classifying.add_done_callback(self._classifying.discard)
        return classifying

    async def _outcomes(self, batch: Batch, classifying: asyncio.Future[Outcomes]) -> Outcomes:
        pauses = backoff(_LONGEST_PAUSE)
        while True:
            try:
                outcomes = await classifying
            except RegistryUnavailableError as error:
                self.outage = str(error)
                await asyncio.sleep(next(pauses))
                classifying = self._classify(batch)
            else:
                self.outage = None
                return outcomes

    async def _publish(self, batch: Batch, outcomes: Outcomes) -> None:
        outcomes = outcomes.first(self._run.follow(outcomes))
        self.is_publishing = True
        await self._publisher.publish([record for record in outcomes.outgoing if record])
        self.is_publishing = False
        batch.finish(self._run.held_offsets())
        if outcomes.records:
            self._on_published(outcomes, time.monotonic() - batch.fetched_at)
