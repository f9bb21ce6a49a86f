"""A prediction as the rules need it, with hashes in place of its text and its author."""

from typing import Any
from zlib import crc32

from emostream.alerts.recent import digest
from emostream.alerts.reposts import Wording, wording_of
from emostream.alerts.state import Savable
from emostream.errors import UnreadableError
from emostream.sources.times import read_time

TAG_PREFIX = "tag:"
"""Keeps a tag apart from an emotion of the same name."""
_YEAR_5000 = 9.5e10


class Observation(Savable):
    id: str
    key: int
    """A hash of the id and the time, which a redelivery or an edit shares. Zero with no id."""
    time: float | None
    """As the post gives it, in epoch seconds. None if it is missing or unreadable."""
    arrived: float
    """When it reached Kafka."""
    group: str
    """Empty if it has none."""
    author: int
    """A hash. Zero if it has none."""
    wording: Wording
    labels: tuple[str, ...]
    """The labels that users see, and the tags."""
    own_labels: tuple[str, ...] | None
    """The model's own labels, where feedback made `labels` differ from them."""
    model: str
    reading: str
    revision: str | None
    """Which feedback was in force."""

    @property
    def fingerprint(self) -> int:
        """Equal for copies of a text. Zero if the post has no words."""
        return self.wording.fingerprint


def read_observation(prediction: Any, arrived: float) -> Observation:
    """Reads a prediction, as parsed from JSON, that reached Kafka at `arrived` epoch seconds.

    Raises UnreadableError if it has no list of labels. Any other bad field is taken as missing.
    """
    labels = _names(prediction.get("labels")) if isinstance(prediction, dict) else None
    if labels is None:
        raise UnreadableError("not a prediction: it has no list of labels")
    field = prediction.get
    own_labels = _names(field("uncalibrated"))
    if (tags := field("tags")) and isinstance(tags, dict):
        own_labels = labels if own_labels is None else own_labels
        labels += tuple(TAG_PREFIX + tag for tag in tags)
    written = read_time(field("time"))
    time = written.timestamp() if written else None
    if time is not None and not 0 < time < _YEAR_5000:
        time = None
    id, author = _name(field("id")), _name(field("author"))
    return Observation(
        id,
        digest(id.encode()) ^ int((time or 0) * 1000) if id else 0,
        time,
        arrived,
        _name(field("group")),
        crc32(author.encode()),
        wording_of(_name(field("text")), bool(author)),
        labels,
        own_labels,
        _name(field("model")),
        _name(field("reading")),
        _name(field("revision")) or None,
    )


def _names(value: Any) -> tuple[str, ...] | None:
    if not isinstance(value, list):
        return None
    for name in value:
        if not isinstance(name, str):
            return None
    return tuple(value)


def _name(value: Any) -> str:
    return value if isinstance(value, str) else str(value) if isinstance(value, int) else ""
