"""From members' probabilities to labels, with what feedback has taught one ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.feedback.anchors import Scored
from emostream.feedback.competence import CompetenceTables
from emostream.feedback.evidence import SHARED, Evidence, scopes_of
from emostream.feedback.nearby import Nearby
from emostream.feedback.shift import Shift, fit_shifts
from emostream.models.ensemble import Ensemble
from emostream.models.table import labels_at


class Decisions(NamedTuple):
    """Each is by post first."""

    scores: FloatArray
    fine_scores: FloatArray
    thresholds: FloatArray
    labels: BoolArray
    own_labels: BoolArray
    """What the model would have said with no feedback."""


@dataclass(frozen=True)
class Adaptation:
    """Its steps, in order: the table of the post's scope, any shift, and nearby corrections."""

    starting: CompetenceTables
    tables: CompetenceTables
    scope_of: dict[str, int] = field(default_factory=dict)
    shifts: dict[int, Shift] = field(default_factory=dict)
    nearby: Nearby | None = None

    @staticmethod
    def none(ensemble: Ensemble) -> "Adaptation":
        starting = CompetenceTables.starting(ensemble)
        return Adaptation(starting, starting)

    @staticmethod
    def fit(ensemble: Ensemble, evidence: Evidence, anchors: FloatArray) -> "Adaptation":
        """`anchors` are the embeddings of the posts that must stay as they are."""
        plain = Adaptation.none(ensemble)
        if not len(evidence):
            return plain
        scopes, buckets, probabilities = evidence.scopes, evidence.buckets, evidence.probabilities
        _, own_labels = plain.starting.conclude(SHARED, buckets, probabilities)
        is_mistake = (own_labels != evidence.truth).any(1)
        tables = CompetenceTables.fit(ensemble, evidence, is_mistake)
        scores, _ = tables.conclude(scopes, buckets, probabilities)
        shifts = fit_shifts(evidence, scores, tables.thresholds[scopes, buckets])
        fitted = Adaptation(plain.starting, tables, evidence.scope_of, shifts)
        if not evidence.embeddings.any():
            return fitted
        scores = fitted.decide(evidence, scopes).scores
        return replace(fitted, nearby=Nearby.fit(evidence, scores, is_mistake, anchors))

    def scopes(self, groups: Sequence[str | None]) -> IntArray:
        return scopes_of(groups, self.scope_of)

    def needed_members(self, scopes: IntArray, buckets: IntArray) -> BoolArray:
        """By post and member: those whose probabilities `decide` reads."""
        return self.tables.selected(scopes, buckets) | self.starting.selected(SHARED, buckets)

    def decide(self, posts: Scored, scopes: IntArray) -> Decisions:
        outputs, labels = self.tables.conclude(scopes, posts.buckets, posts.probabilities)
        combined, fine_scores = np.hsplit(outputs, [labels.shape[1]])
        thresholds = self.tables.thresholds[scopes, posts.buckets]
        if self.tables is self.starting:
            return Decisions(combined, fine_scores, thresholds, labels, labels)
        scores = combined.copy()
        for scope in self.shifts.keys() & set(np.unique(scopes).tolist()):
            shift, rows = self.shifts[scope], scopes == scope
            scores[rows], thresholds[rows] = shift.apply(outputs[rows]), shift.thresholds
        if self.nearby:
            scores = self.nearby.apply(scores, posts.embeddings, scopes)
        # Where members vote, their vote stands for the posts that nothing has moved.
        is_moved = (scores != combined).any(1, keepdims=True)
        labels = np.where(is_moved, labels_at(scores, thresholds), labels)
        _, own_labels = self.starting.conclude(SHARED, posts.buckets, posts.probabilities)
        return Decisions(scores, fine_scores, thresholds, labels, own_labels)
