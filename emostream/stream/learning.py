"""The worker's feedback agent: it dead-letters and counts each record once for the whole group.

It teaches nothing. Every worker learns from the whole topic, through its `FeedbackFollower`.
"""

import asyncio

from emostream.errors import UnreadableError
from emostream.feedback.observations import isolate_failures
from emostream.kafka.publisher import Outgoing, Publisher
from emostream.kafka.record import Record
from emostream.records import Feedback
from emostream.serving.live_model import LiveModel
from emostream.settings import Settings
from emostream.sources.feedback import read_feedback
from emostream.stream.dead_letters import dead_letter
from emostream.stream.metrics import Metrics


class FeedbackHandler:
    def __init__(
        self, settings: Settings, model: LiveModel, publisher: Publisher, metrics: Metrics
    ) -> None:
        self._settings = settings
        self._model = model
        self._publisher = publisher
        self._metrics = metrics

    async def handle(self, records: list[Record]) -> None:
        letters = await asyncio.to_thread(self._dead_letters, records)
        await self._publisher.publish(letters)
        self._metrics.dead_letters.labels(self._settings.feedback_topic).inc(len(letters))
        self._metrics.feedback.inc(len(records) - len(letters))

    def _dead_letters(self, records: list[Record]) -> list[Outgoing]:
        classifier, reasons, texts = self._model.classifier, {}, {}
        for at, record in enumerate(records):
            try:
                if isinstance(item := read_feedback(record, classifier.labels), Feedback):
                    texts[at] = item.text
            except UnreadableError as error:
                reasons[at] = str(error)
        results = isolate_failures(classifier.classify, list(texts.values()))
        for at, result in zip(texts, results, strict=True):
            if isinstance(result, Exception):
                reasons[at] = f"an internal error ({type(result).__name__})"
        topic = self._settings.dead_letters_topic
        return [dead_letter(records[at], reasons[at], topic) for at in sorted(reasons)]
