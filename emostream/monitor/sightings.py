"""A prediction as the monitor needs it."""

from dataclasses import dataclass
from typing import Any

from emostream.errors import UnreadableError
from emostream.labels import NEUTRAL
from emostream.sources.times import read_time

FUTURE_SECONDS = 300
"""How far ahead of this machine's clock a post's time may be."""
_EXAMPLE_CHARACTERS = 500


@dataclass(slots=True)
class Sighting:
    id: str | None
    time: float | None
    """None if the post's time is missing or absurd."""
    group: str | None
    author: str | None
    text: str | None
    """Only its start."""
    labels: list[str]
    """As the model gave them before recalibration, so feedback cannot fake or mask a surge."""
    model: str

    @property
    def emotions(self) -> list[str]:
        return [label for label in self.labels if label != NEUTRAL]


def sighting_of(prediction: Any, now: float) -> Sighting:
    if not isinstance(prediction, dict) or not _is_names(prediction.get("labels")):
        raise UnreadableError("not a prediction: it has no list of labels")
    moment = read_time(prediction.get("time"))
    time = moment.timestamp() if moment else None
    own = prediction.get("uncalibrated")
    text = prediction.get("text")
    return Sighting(
        _name(prediction.get("id")),
        time if time is not None and 0 < time <= now + FUTURE_SECONDS else None,
        _name(prediction.get("group")),
        _name(prediction.get("author")),
        text[:_EXAMPLE_CHARACTERS] if isinstance(text, str) else None,
        own if _is_names(own) else prediction["labels"],  # type: ignore[arg-type]
        _name(prediction.get("model")) or "",
    )


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _name(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None
