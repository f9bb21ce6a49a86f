"""A network's shape, readable without torch."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Architecture:
    """EmoBERTa-X: `shared_layers` of encoder, then members with `member_layers` more each."""

    vocabulary: int
    width: int
    heads: int
    head_width: int
    feed_forward: int
    positions: int
    norm_epsilon: float
    activation: Literal["gelu", "relu"]
    shared_layers: int
    member_layers: int
    members: int
    outputs: int
    cser_width: int
    """The width of CSER's output and of the attention after it; 0 switches CSER off."""
    attention: bool
    """Whether members end in 8-head attention."""
    norm: Literal["layer", "rms"] = "layer"
    word_bits: Literal[4, 8] = 8
    weight_bits: Literal[8, 16] = 16
    """How the word vectors and the other matrices are stored."""
