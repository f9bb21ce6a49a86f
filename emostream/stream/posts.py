"""A batch of the posts topic to its outcomes: each record is classified, skipped or rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog

from emostream.classifier import Classifier
from emostream.errors import UnreadableError
from emostream.kafka.publisher import Outgoing
from emostream.records import Post, Prediction, to_json
from emostream.settings import Settings
from emostream.sources.feedback import position_id
from emostream.sources.reader import RecordReader
from emostream.sources.times import read_time
from emostream.stream.dead_letters import dead_letter

log = structlog.get_logger()


@dataclass
class Outcomes:
    outgoing: list[Outgoing] = field(default_factory=list)
    predictions: list[Prediction] = field(default_factory=list)
    rejections: list[str] = field(default_factory=list)
    skipped: int = 0


class PostHandler:
    """Synchronous, and run off the event loop."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reader = RecordReader(settings)

    def handle(self, records: Sequence[Any], classifier: Classifier) -> Outcomes:
        try:
            return self._handle(records, classifier)
        except Exception as error:
            # If the model still works, one record is to blame, and it must not stop the stream
            # for ever. If not, this raises and nothing is committed.
            classifier.prove()
            if len(records) == 1:
                log.error("a record failed", record=position_id(records[0]), exc_info=error)
                outcomes = Outcomes()
                reason = f"an internal error ({type(error).__name__})"
                outcomes.outgoing.append(self._reject(outcomes.rejections, records[0], reason))
                return outcomes
        middle = len(records) // 2
        first, second = (
            self.handle(half, classifier) for half in (records[:middle], records[middle:])
        )
        return Outcomes(**{name: value + vars(second)[name] for name, value in vars(first).items()})

    def _handle(self, records: Sequence[Any], classifier: Classifier) -> Outcomes:
        outcomes = Outcomes()
        sources: list[Any] = []
        posts: list[Post] = []
        for record in records:
            try:
                post = self._reader.post(record.value)
            except UnreadableError as error:
                outcomes.outgoing.append(self._reject(outcomes.rejections, record, str(error)))
                continue
            if post is None:
                outcomes.skipped += 1
                continue
            post.id = post.id or position_id(record)
            post.time = post.time or read_time(record.timestamp)
            sources.append(record)
            posts.append(post)
        outcomes.predictions = classifier.classify(posts)
        topic = self._settings.emotions_topic
        too_large = f"its prediction is too large for the topic {topic}"
        for record, prediction in zip(sources, outcomes.predictions, strict=True):
            if not self._settings.include_text:
                prediction.text = None
            instead = partial(self._reject, outcomes.rejections, record, too_large)
            value = to_json(prediction)
            outcomes.outgoing.append(
                Outgoing(topic, value, record.key, record.headers, record.partition, instead)
            )
        return outcomes

    def _reject(self, rejections: list[str], record: Any, reason: str) -> Outgoing:
        """It takes the list alone: a cycle through `Outcomes` would keep every batch alive."""
        rejections.append(reason)
        return dead_letter(record, reason, self._settings.dead_letters_topic)
