"""Label sets. The order is part of every stored model."""

from collections.abc import Sequence
from typing import Literal

from emostream.errors import UnreadableError

EKMAN = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
NEUTRAL = "neutral"

Reading = Literal["everyday", "goemotions"]
"""What the labels mean: what the author feels, or GoEmotions' grouping of its 28 labels."""

GOEMOTIONS_TO_EKMAN = {
    "admiration": "joy",
    "amusement": "joy",
    "anger": "anger",
    "annoyance": "anger",
    "approval": "joy",
    "caring": "joy",
    "confusion": "surprise",
    "curiosity": "surprise",
    "desire": "joy",
    "disappointment": "sadness",
    "disapproval": "anger",
    "disgust": "disgust",
    "embarrassment": "sadness",
    "excitement": "joy",
    "fear": "fear",
    "gratitude": "joy",
    "grief": "sadness",
    "joy": "joy",
    "love": "joy",
    "nervousness": "fear",
    "optimism": "joy",
    "pride": "joy",
    "realization": "surprise",
    "relief": "joy",
    "remorse": "sadness",
    "sadness": "sadness",
    "surprise": "surprise",
    "neutral": "neutral",
}
GOEMOTIONS = tuple(GOEMOTIONS_TO_EKMAN)
"""In the order of the data set's label ids."""


def known_labels(names: Sequence[str], valid: Sequence[str]) -> tuple[str, ...]:
    """`names` as a model with the `valid` labels knows them, in its order.

    Letter case is ignored, and a GoEmotions label stands for its Ekman group.
    """
    wanted = set()
    for typed in [names] if isinstance(names, str) else names:
        name = str(typed).strip().lower()
        label = name if name in valid else GOEMOTIONS_TO_EKMAN.get(name)
        if label not in valid:
            # A long "label" is more likely a post in the wrong column, which must not be logged.
            shown = f" {name!r}" if len(name) <= 24 and " " not in name else ""
            raise UnreadableError(f"unknown label{shown}; the valid ones are {', '.join(valid)}")
        wanted.add(label)
    if not wanted:
        raise UnreadableError(f"no labels; give at least one of {', '.join(valid)}")
    return tuple(label for label in valid if label in wanted)
