"""The competence tables that feedback makes of a starting table: a shared one, and one a group."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.feedback.evidence import SHARED, Evidence
from emostream.models import des
from emostream.models.ensemble import Ensemble
from emostream.models.table import PRIOR_POSTS, conclude, labels_at

_OVERALL_PRIOR_POSTS = 150.0
"""What a table counts as, against evidence about a member over all buckets."""
_ONE_SIDED_POSTS = 20


@dataclass(frozen=True)
class CompetenceTables:
    """Each array is by scope and bucket first."""

    selection: des.Selection
    competence: FloatArray
    """Then by member and label."""
    weights: FloatArray
    """Then by member and label. A member that is not selected weighs 0."""
    thresholds: FloatArray
    """Then by label."""

    @staticmethod
    def starting(ensemble: Ensemble) -> "CompetenceTables":
        return _with_competence(ensemble, np.array([ensemble.starting_table.competence]))

    @staticmethod
    def fit(ensemble: Ensemble, evidence: Evidence, is_mistake: BoolArray) -> "CompetenceTables":
        """`is_mistake` marks the posts that the starting table gets wrong.

        Corrections alone would show any selected member as worse than the rest, and posts of one
        label would favour the member that says it most. Both count for little.
        """
        opinions = evidence.probabilities[:, :, : evidence.truth.shape[1]]
        correct = labels_at(opinions, ensemble.member_thresholds) == evidence.truth[:, None]
        kinds = np.column_stack([evidence.truth, is_mistake & ~evidence.sampled])
        weights = evidence.limited(evidence.recency, kinds, _ONE_SIDED_POSTS)
        starting = np.array(ensemble.starting_table.competence)
        shared = _updated(starting, evidence.buckets, correct, weights * evidence.say_for_stream)
        own = [
            _updated(shared, evidence.buckets[rows], correct[rows], weights[rows])
            for rows in evidence.rows_by_scope[SHARED + 1 :]
        ]
        return _with_competence(ensemble, np.array([shared, *own]))

    @cached_property
    def named_weights(self) -> list[list[dict[str, float]]]:
        """The selected members, as a prediction gives them."""
        return [
            [{f"m{at}": weight for at, weight in enumerate(row) if weight} for row in table]
            for table in self.weights.mean(3).round(6).tolist()
        ]

    def selected(self, scopes: IntArray | int, buckets: IntArray) -> BoolArray:
        """By post and member."""
        return (self.weights[..., 0] > 0)[scopes, buckets]

    def conclude(
        self, scopes: IntArray | int, buckets: IntArray, probabilities: FloatArray
    ) -> tuple[FloatArray, BoolArray]:
        """Scores by post and output, and labels by post."""
        at = scopes, buckets
        return conclude(probabilities, self.weights[at], self.thresholds[at], self.selection)


def _updated(
    prior: FloatArray, buckets: IntArray, correct: BoolArray, weights: FloatArray
) -> FloatArray:
    """Moves all buckets by what the posts show of each member, and then each by its own posts."""
    surprise = np.tensordot(weights, correct - prior[buckets], 1)
    overall = np.clip(prior + surprise / (weights.sum() + _OVERALL_PRIOR_POSTS), 0, 1)
    return des.competence(buckets, correct, weights, overall, PRIOR_POSTS)


def _with_competence(ensemble: Ensemble, competence: FloatArray) -> CompetenceTables:
    starting, selection = ensemble.starting_table, ensemble.selection
    meta = np.array(starting.meta_weights)
    weights = np.array([des.member_weights(table, meta, selection) for table in competence])
    # Members of different readings score on different scales, so thresholds follow the weights.
    moved = weights - des.member_weights(np.array(starting.competence), meta, selection)
    gaps = ensemble.member_thresholds - starting.thresholds
    thresholds = np.clip(starting.thresholds + (moved * gaps).sum(2), 1e-6, 1)
    return CompetenceTables(selection, competence, weights, thresholds)
