"""The one way in for feedback: each process reads the whole topic, and its classifier follows."""

import asyncio
import time

import structlog
from aiokafka.errors import KafkaError

from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.feedback.ledger import Ledger
from emostream.feedback.report import FeedbackReport
from emostream.kafka.reading import TopicReader, TopicRecreatedError, open_reader
from emostream.runtime.lifecycle import run_together
from emostream.serving.redis_cache import RedisCache
from emostream.settings import Settings
from emostream.sources.feedback import MAX_TAGS

log = structlog.get_logger()
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 2.0
_RETENTION_CHECK_SECONDS = 5.0
_REST = 9
"""Times as long as the work took. Steady feedback then takes only a small share of a core."""
_LONGEST_REST_SECONDS = 2.0


class FeedbackFollower:
    def __init__(
        self,
        classifier: Classifier,
        settings: Settings,
        cache: RedisCache | None,
        caught_up: asyncio.Event,
    ) -> None:
        """It sets `caught_up` once the classifier holds all of the topic."""
        self.classifier = classifier
        self.synced_at = time.time()
        """When the classifier was last known to hold all of the topic."""
        self.report: FeedbackReport | None = None
        """The latest, which may lag the classifier by some seconds."""
        self._settings = settings
        self._cache = cache
        self._caught_up = caught_up

    async def run(self) -> None:
        """Waits out any failure of Kafka or Redis. Raises only if the model fails on every post."""
        filling = [self._fill_cache(self._cache)] if self._cache else []
        await run_together(self._follow(), self._report(), *filling)

    async def _follow(self) -> None:
        while True:
            try:
                async with open_reader(self._settings, self._settings.feedback_topic) as reader:
                    await self._read(reader)
            except TopicRecreatedError:
                log.warning("the feedback topic was made again, so its old feedback is dropped")
            except (EmostreamError, KafkaError, TimeoutError) as error:
                log.warning("cannot read the feedback topic; trying again", reason=str(error))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _read(self, reader: TopicReader) -> None:
        """From the start. Until that is done, the classifier keeps the feedback that it has."""
        ledger = Ledger(self.classifier.labels)
        await self._catch_up(reader, ledger)
        self.synced_at = time.time()
        self._caught_up.set()
        starts: dict[int, int] = {}
        while True:
            fetched = await reader.poll(_POLL_SECONDS)
            started, is_changed = time.monotonic(), bool(fetched)
            for records in fetched.values():
                await asyncio.to_thread(ledger.read, records)
            if time.time() > self.synced_at + _RETENTION_CHECK_SECONDS:
                before, starts = (
                    starts,
                    {p.partition: n for p, n in (await reader.starts()).items()},
                )
                if starts != before and ledger.drop_before(starts):
                    log.warning("Kafka's retention has removed feedback, which no longer counts")
                    is_changed = True
                self.synced_at = time.time()
            if is_changed:
                await self._catch_up(reader, ledger)
                await asyncio.sleep(min(_LONGEST_REST_SECONDS, _REST * _since(started)))

    async def _catch_up(self, reader: TopicReader, ledger: Ledger) -> None:
        async for records in reader.to_the_end():
            await asyncio.to_thread(ledger.read, records)
        await asyncio.to_thread(self._use, ledger)

    def _use(self, ledger: Ledger) -> None:
        feedback, held = ledger.in_force(), self.classifier.feedback
        if feedback.revision == held.revision:
            return
        self.classifier.use_feedback(feedback)
        if ignored := set(feedback.ignored_tags) - set(held.ignored_tags):
            log.warning("tags past the limit are ignored", limit=MAX_TAGS, ignored=len(ignored))

    async def _report(self) -> None:
        while await self._caught_up.wait():
            started, had_moved = time.monotonic(), self.report and self.report.has_moved
            self.report = await asyncio.to_thread(self.classifier.feedback_report)
            if self.report.has_moved and not had_moved:
                log.warning(
                    "feedback has moved the stream: it changes the labels of this share of posts",
                    share=self.report.moved,
                    feedback=self.report.by_label,
                )
            await asyncio.sleep(max(_POLL_SECONDS, _REST * _since(started)))

    async def _fill_cache(self, cache: RedisCache) -> None:
        await self._caught_up.wait()
        while True:
            if await asyncio.to_thread(cache.needs_filling, self.classifier.version):
                for learner in self.classifier.learners:
                    await asyncio.to_thread(learner.observer.share)
            await asyncio.sleep(_POLL_SECONDS)


def _since(started: float) -> float:
    return time.monotonic() - started
