"""What the classifier needs of a pool of members, whatever they are made of."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.errors import needs_extra
from emostream.models.bundle import Blueprint

Device = Literal["auto", "cpu", "cuda"]


@dataclass(frozen=True)
class Reading:
    """Posts as a pool has read them. Selection needs no more, so it comes before inference."""

    words: IntArray
    ambiguity: FloatArray
    truncated: list[bool]
    inputs: Any
    """Only the pool that made it knows its form."""


class Pool(Protocol):
    members: int

    def normalize(self, text: str) -> str:
        """Empty if the text has nothing to read."""

    def read(self, normalized: list[str]) -> Reading: ...

    def probabilities(self, reading: Reading, chosen: BoolArray) -> FloatArray:
        """By post, member and output. Only what `chosen` marks, by post and member, is valid."""


def open_pool(folder: Path, blueprint: Blueprint, device: Device, threads: int) -> Pool:
    if blueprint.kind == "emoberta":
        from emostream.models.encoder_pool import EncoderPool

        return EncoderPool(folder, blueprint, device, threads)
    with needs_extra("train", "a baseline model"):
        from emostream.models.baselines import open_baseline

    return open_baseline(folder, blueprint, threads)
