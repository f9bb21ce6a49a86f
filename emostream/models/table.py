"""The competence table: what a model shipped with, and what feedback has made of it."""

from dataclasses import dataclass, field

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.models import des
from emostream.models.decision import decide
from emostream.models.recalibration import Recalibration, recalibrate

HALF_LIFE = 1000
"""A label counts half once this many newer ones have come."""
REMEMBERED = 8 * HALF_LIFE
PRIOR_POSTS = 200.0


@dataclass(frozen=True)
class ShippedTable:
    """Fitted on dev data and stored in the bundle."""

    regions: des.Regions
    competence: list[list[list[float]]]
    meta_weights: list[float]
    thresholds: list[float]
    fine_thresholds: list[float]
    mistakes: list[list[float]] = field(default_factory=list)
    """Counts of wrong predictions, by the label said and the label wanted."""


@dataclass(frozen=True)
class Evidence:
    """What every member said of some labelled posts, oldest first."""

    buckets: IntArray
    probabilities: FloatArray
    truth: BoolArray


class Table:
    """Immutable, and a pure function of its evidence: workers that share that agree exactly."""

    def __init__(
        self, shipped: ShippedTable, selection: des.Selection, evidence: Evidence | None = None
    ) -> None:
        self._selection = selection
        self._own_thresholds = np.array(shipped.thresholds)
        self.fine_thresholds = np.array(shipped.fine_thresholds)
        self.competence: FloatArray = np.array(shipped.competence)
        self.recalibration = Recalibration.none(self._own_thresholds)
        meta = np.array(shipped.meta_weights)
        self.weights = des.member_weights(self.competence, meta, selection)
        if evidence is None:
            return
        buckets, probabilities = evidence.buckets, evidence.probabilities
        fade = 0.5 ** (np.arange(len(buckets))[::-1] / HALF_LIFE)
        correct = self.member_labels(probabilities) == evidence.truth[:, None]
        self.competence = des.competence(buckets, correct, fade, self.competence, PRIOR_POSTS)
        self.weights = des.member_weights(self.competence, meta, selection)
        self.recalibration = recalibrate(
            des.combine(probabilities, self.weights[buckets]),
            evidence.truth,
            fade,
            self._own_thresholds,
            np.array(shipped.mistakes or np.ones((len(shipped.thresholds),) * 2)),
        )

    def member_labels(self, probabilities: FloatArray) -> BoolArray:
        return decide(probabilities[:, :, : len(self._own_thresholds)], self._own_thresholds)

    def conclude(
        self, probabilities: FloatArray, weights: FloatArray, *, recalibrated: bool = True
    ) -> tuple[FloatArray, BoolArray]:
        """Scores by post and output, and labels by post, from the members' probabilities."""
        scale = self.recalibration if recalibrated else Recalibration.none(self._own_thresholds)
        scores = scale.apply(des.combine(probabilities, weights))
        labels = len(scale.thresholds)
        if self._selection.combination == "average":
            return scores, decide(scores[:, :labels], scale.thresholds)
        ballots = decide(scale.apply(probabilities)[..., :labels], scale.thresholds)
        return scores, decide((ballots * weights).sum(1), np.full(labels, 0.5))


def predict_with(
    shipped: ShippedTable, selection: des.Selection, buckets: IntArray, probabilities: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Scores by post and output, and labels by post, as a table gives them with no feedback."""
    table = Table(shipped, selection)
    return table.conclude(probabilities, table.weights[buckets])
