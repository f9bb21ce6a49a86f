"""What an ensemble needs of its pool of members, whatever they are made of."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from emostream.arrays import BoolArray, FloatArray, IntArray

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Encoded:
    """Tokenized posts. Selection needs no more than this, so it comes before inference."""

    words: IntArray
    ambiguity: FloatArray
    truncated: list[bool]
    inputs: Any
    """Only the pool that made it knows its form."""


class Inference(NamedTuple):
    probabilities: FloatArray
    """By post, member and output. Only the members that were chosen for a post are valid."""
    vectors: FloatArray | None = None
    """By post: the mean of the trunk's states, in float32. None for a model with no trunk."""


class Pool(Protocol):
    members: int

    def normalize(self, text: str) -> str:
        """The text as the members read it: single-spaced, and empty if nothing is left."""

    def encode(self, normalized: list[str]) -> Encoded:
        """Tokenizes one or more normalized texts."""

    def infer(self, encoded: Encoded, chosen: BoolArray) -> Inference:
        """Runs the members that `chosen` marks, by post and member."""
