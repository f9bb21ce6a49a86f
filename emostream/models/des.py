"""Dynamic ensemble selection (equations 4 to 9): region, competence, selection, combination."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray

AMBIGUITY_EPSILON = 1e-6


@dataclass(frozen=True)
class Selection:
    keep: int = 2
    floor: float = 0.8
    """τ of equation 6."""
    combination: Literal["average", "vote"] = "average"
    length_bands: int = 2
    ambiguity_bands: int = 2
    meta_weights: bool = True
    """Whether to fit the member weights of equation 1."""


@dataclass(frozen=True)
class Regions:
    """MCSM: bands of length, each cut into bands of ambiguity."""

    length_edges: list[float]
    ambiguity_edges: list[list[float]]

    def __len__(self) -> int:
        return len(self.ambiguity_edges) * (len(self.ambiguity_edges[0]) + 1)

    def buckets(self, lengths: IntArray, ambiguity: FloatArray) -> IntArray:
        band = np.searchsorted(self.length_edges, lengths, side="left")
        edges = np.array(self.ambiguity_edges)
        return band * (edges.shape[1] + 1) + (ambiguity[:, None] > edges[band]).sum(1)


def ambiguity_coefficient(words: IntArray, total_complexity: FloatArray) -> FloatArray:
    """Equation 8: a post's words over their mean complexity."""
    return words / (total_complexity / np.maximum(words, 1) + AMBIGUITY_EPSILON)


def competence(
    buckets: IntArray, correct: BoolArray, weights: FloatArray, prior: FloatArray, strength: float
) -> FloatArray:
    """Equation 4 by bucket, member and label: 1 - Hamming loss, pulled toward `prior`.

    The prior counts as `strength` posts in each bucket, so thin evidence moves little.
    """
    in_bucket = (buckets == np.arange(len(prior))[:, None]) * weights
    hits = np.tensordot(in_bucket, correct, 1)
    return (hits + strength * prior) / (in_bucket.sum(1)[:, None, None] + strength)


def select_members(merit: FloatArray, competent: BoolArray, keep: int) -> BoolArray:
    """Equation 6 by row and member: of the competent, the `keep` with most merit.

    If none is competent the best still stays, so that every post gets a prediction.
    """
    order = np.lexsort((-merit, ~competent), axis=-1)
    place = order.argsort(-1)
    return (place == 0) | ((place < keep) & competent)


def member_weights(table: FloatArray, meta: FloatArray, selection: Selection) -> FloatArray:
    """Equation 7 by bucket, member and label. Members that are not selected weigh 0."""
    overall = table.mean(2)
    chosen = select_members(overall * meta, overall >= selection.floor, selection.keep)
    weights = np.maximum(table, 1e-6) * (meta * chosen)[:, :, None]
    return weights / weights.sum(1, keepdims=True)


def combine(opinions: FloatArray, weights: FloatArray) -> FloatArray:
    """Equation 9 by post and output. Fine labels take the members' mean weights."""
    labels = weights.shape[2]
    main = np.einsum("pml,pml->pl", opinions[:, :, :labels], weights)
    fine = np.einsum("pml,pm->pl", opinions[:, :, labels:], weights.mean(2))
    return np.concatenate([main, fine], 1)
