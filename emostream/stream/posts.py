"""A batch of the posts topic to its outcomes: a prediction, a dead letter or a skip for each."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import structlog

from emostream.classifier import Classifier
from emostream.errors import UnreadableError
from emostream.kafka.publisher import Outgoing
from emostream.kafka.record import Record
from emostream.records import Deletion, Post, Prediction, to_json
from emostream.settings import Settings
from emostream.sources.reader import RecordReader
from emostream.sources.schema_registry import RegistryUnavailableError
from emostream.sources.times import read_time
from emostream.stream.dead_letters import dead_letter

log = structlog.get_logger()


class Rejection(NamedTuple):
    reason: str


Result = Prediction | Rejection | None
"""None for a record that is skipped."""


@dataclass
class Outcomes:
    """`results` and `outgoing` have one item for each record, in order."""

    records: Sequence[Record]
    results: list[Result] = field(default_factory=list)
    outgoing: list[Outgoing | None] = field(default_factory=list)
    too_large: list[Rejection] = field(default_factory=list)
    """Filled while publishing, for predictions that became dead letters."""

    def first(self, count: int) -> "Outcomes":
        cut = (self.records[:count], self.results[:count], self.outgoing[:count])
        return Outcomes(*cut, self.too_large)

    def predictions(self) -> list[Prediction]:
        return [result for result in self.results if isinstance(result, Prediction)]

    def rejections(self) -> list[Rejection]:
        return [r for r in self.results if isinstance(r, Rejection)] + self.too_large


class PostHandler:
    """Blocks, so run it off the event loop. Several threads may call it at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reader = RecordReader(settings)
        self._reading = threading.Lock()

    def handle(self, records: Sequence[Record], classifier: Classifier) -> Outcomes:
        """Raises `RegistryUnavailableError` if the batch should be tried again later.

        Any other error means that the model is broken. One record never causes one.
        """
        outcomes = Outcomes(records)
        self._add(outcomes, records, classifier)
        return outcomes

    def _add(self, outcomes: Outcomes, records: Sequence[Record], classifier: Classifier) -> None:
        """On an error, it halves the records until the one to blame is found."""
        try:
            results = self._results(records, classifier)
            outgoing = self._outgoing(records, results, outcomes.too_large)
        except RegistryUnavailableError:
            raise
        except Exception as error:
            classifier.smoke_test()
            if middle := len(records) // 2:
                self._add(outcomes, records[:middle], classifier)
                self._add(outcomes, records[middle:], classifier)
                return
            log.error("a record failed", record=records[0].position, exc_info=error)
            results = [Rejection(f"an internal error ({type(error).__name__})")]
            outgoing = self._outgoing(records, results, outcomes.too_large)
        outcomes.results += results
        outcomes.outgoing += outgoing

    def _results(self, records: Sequence[Record], classifier: Classifier) -> list[Result]:
        with self._reading:
            items = [self._read(record, classifier.version) for record in records]
        predictions = iter(classifier.classify([item for item in items if isinstance(item, Post)]))
        return [next(predictions) if isinstance(item, Post) else item for item in items]

    def _read(self, record: Record, model: str) -> Post | Result:
        try:
            item = self._reader.read(record.value, record.key)
        except UnreadableError as error:
            return Rejection(str(error))
        if item is None:
            return None
        time = item.time or read_time(record.timestamp)
        if isinstance(item, Deletion):
            return Prediction(id=item.id, time=time, status="deleted", model=model)
        item.id, item.time = item.id or record.position, time
        return item

    def _outgoing(
        self, records: Sequence[Record], results: list[Result], too_large: list[Rejection]
    ) -> list[Outgoing | None]:
        """What to publish for each. One input partition's outputs keep their order."""
        topic, include_text = self._settings.emotions_topic, self._settings.include_text
        outgoing: list[Outgoing | None] = []
        for record, result in zip(records, results, strict=True):
            if isinstance(result, Prediction):
                if not include_text:
                    result.text = None
                # It takes the list alone: a cycle through `Outcomes` would keep each batch alive.
                instead = partial(self._reject_as_too_large, record, too_large)
                value = to_json(result)
                outgoing.append(
                    Outgoing(topic, value, record.key, record.headers, record.partition, instead)
                )
            else:
                outgoing.append(None if result is None else self._dead_letter(record, result))
        return outgoing

    def _reject_as_too_large(self, record: Record, too_large: list[Rejection]) -> Outgoing:
        topic = self._settings.emotions_topic
        rejection = Rejection(f"its prediction is too large for the topic {topic}")
        too_large.append(rejection)
        return self._dead_letter(record, rejection)

    def _dead_letter(self, record: Record, rejection: Rejection) -> Outgoing:
        return dead_letter(record, rejection.reason, self._settings.dead_letters_topic)
