"""The competence table that a model starts from, and how a table turns opinions into labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.labels import known_labels
from emostream.models import des
from emostream.models.decision import decide

PRIOR_POSTS = 200.0
"""What a table counts as in each bucket, against new evidence."""


@dataclass(frozen=True)
class ShippedTable:
    """Fitted on dev data and stored in the bundle."""

    regions: des.Regions
    competence: list[list[list[float]]]
    """By bucket, member and label."""
    meta_weights: list[float]
    thresholds: list[float]
    fine_thresholds: list[float]


def predict_with(
    shipped: ShippedTable, selection: des.Selection, buckets: IntArray, probabilities: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Scores by post and output, and labels by post, as a table gives them with no feedback."""
    competence, meta = np.array(shipped.competence), np.array(shipped.meta_weights)
    weights = des.member_weights(competence, meta, selection)[buckets]
    return conclude(probabilities, weights, np.array(shipped.thresholds), selection)


def conclude(
    probabilities: FloatArray, weights: FloatArray, thresholds: FloatArray, selection: des.Selection
) -> tuple[FloatArray, BoolArray]:
    """As `predict_with`, from weights by post, member and label, and thresholds for all or each."""
    scores, labels = des.combine(probabilities, weights), weights.shape[2]
    if selection.combination == "average":
        return scores, labels_at(scores[:, :labels], thresholds)
    ballots = labels_at(probabilities[..., :labels], thresholds[..., None, :])
    return scores, decide((ballots * weights).sum(1), np.full(labels, 0.5))


def labels_at(scores: FloatArray, thresholds: FloatArray) -> BoolArray:
    """As `decide`, with thresholds that may differ from row to row."""
    return decide(scores / thresholds, np.ones(scores.shape[-1]))


def label_matrix(given: Sequence[Sequence[str]], labels: Sequence[str]) -> BoolArray:
    """By post and label. Raises `UnreadableError` for a name that stands for none of `labels`."""
    named = {names: known_labels(names, labels) for names in set(map(tuple, given))}
    marks = [[label in named[tuple(names)] for label in labels] for names in given]
    return np.array(marks, bool).reshape(len(given), len(labels))
