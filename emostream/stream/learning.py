"""The worker's feedback agent."""

from typing import Any

from emostream.errors import UnreadableError
from emostream.kafka.publisher import Publisher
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

    async def handle(self, records: list[Any]) -> None:
        keeper = self._model.keeper
        letters = []
        for record in records:
            try:
                read_feedback(record, keeper.classifier.labels)
            except UnreadableError as error:
                letters.append(dead_letter(record, str(error), self._settings.dead_letters_topic))
        await keeper.learn(records)
        await self._publisher.publish(letters)
        self._metrics.dead_letters.labels(self._settings.feedback_topic).inc(len(letters))
        self._metrics.feedback.inc(len(records) - len(letters))
