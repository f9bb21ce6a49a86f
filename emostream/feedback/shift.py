"""A shift of every post's scores and thresholds, which only a random sample can justify."""

from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.feedback.evidence import SHARED, Evidence
from emostream.feedback.prequential import blocks
from emostream.feedback.space import exact_product
from emostream.models.decision import f1_thresholds, logit, sigmoid
from emostream.models.metrics import five_metrics
from emostream.models.table import labels_at

FEWEST_SAMPLED = 50
_NEWEST_SAMPLED = 3000
_RIDGE = 60.0
_NEWTON_STEPS = 6
_STANDARD_ERRORS = 2.0


@dataclass(frozen=True)
class Shift:
    """A logistic layer over all of a post's logits, added to each label's own."""

    layer: FloatArray
    intercepts: FloatArray
    thresholds: FloatArray

    @staticmethod
    def fit(
        scores: FloatArray, thresholds: FloatArray, truth: BoolArray, weights: FloatArray
    ) -> "Shift":
        """`scores` are by post and output, and `thresholds` by post and label."""
        layer, intercepts = _logistic_layer(logit(scores), truth, weights)
        own = thresholds.mean(0)
        # The fitted probabilities stand in for the labels, of which a rare one has too few.
        calibrated = Shift(layer, intercepts, own).apply(scores)
        fitted = f1_thresholds(calibrated, calibrated, weights)
        positives = weights @ truth
        trust = positives / (positives + 2)
        moved = sigmoid(trust * logit(fitted) + (1 - trust) * logit(own))
        # A threshold of 1 means "the top label only", which feedback must not change.
        return Shift(layer, intercepts, np.where(own < 1, moved, 1.0))

    def apply(self, scores: FloatArray) -> FloatArray:
        """From scores by post and output to scores by post and label."""
        logits = logit(scores)
        own = logits[:, : len(self.thresholds)]
        return sigmoid(own + exact_product(logits, self.layer) + self.intercepts)


def fit_shifts(evidence: Evidence, scores: FloatArray, thresholds: FloatArray) -> dict[int, Shift]:
    """By scope, the shifts that their samples bear out.

    A group with a large enough sample is shifted by that alone. The other samples are pooled,
    and their shift is for every scope that has none of its own.
    """
    sizes = np.bincount(evidence.scopes, evidence.sampled)
    pools = np.where(sizes[evidence.scopes] >= FEWEST_SAMPLED, evidence.scopes, SHARED)
    shifts = {}
    for pool in np.unique(pools[evidence.sampled]).tolist():
        rows = np.flatnonzero(evidence.sampled & (pools == pool))[-_NEWEST_SAMPLED:]
        sample = scores[rows], thresholds[rows], evidence.truth[rows], evidence.recency[rows]
        if len(rows) >= FEWEST_SAMPLED and _does_better(*sample):
            shifts[pool] = Shift.fit(*sample)
    if SHARED in shifts:
        return dict.fromkeys(range(len(evidence.rows_by_scope)), shifts[SHARED]) | shifts
    return shifts


def _does_better(
    scores: FloatArray, thresholds: FloatArray, truth: BoolArray, weights: FloatArray
) -> bool:
    """Whether shifting beats not shifting, on posts that were scored before they were learned.

    It must also beat the labels' plain frequencies. It cannot if the labels have nothing to do
    with the texts, as when they are all the same.
    """
    first, labels = FEWEST_SAMPLED // 2, truth.shape[1]
    shifted, frequencies, said = np.zeros(truth.shape), np.zeros(truth.shape), np.zeros_like(truth)
    for block in blocks(len(truth), first, 1.6):
        past = slice(block.start)
        shift = Shift.fit(scores[past], thresholds[past], truth[past], weights[past])
        shifted[block], frequencies[block] = shift.apply(scores[block]), truth[past].mean(0)
        said[block] = labels_at(shifted[block], shift.thresholds)
    plain = scores[:, :labels]

    def gains_over(other: FloatArray) -> FloatArray:
        return (np.square(other - truth) - np.square(shifted - truth)).sum(1)[first:]

    def macro_f1(predicted: BoolArray) -> float:
        return float(five_metrics(truth[first:], predicted[first:])["macro_f1"])

    gains = gains_over(plain)
    return bool(
        gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        and gains_over(frequencies).mean() > 0
        and macro_f1(said) > macro_f1(labels_at(plain, thresholds))
    )


def _logistic_layer(
    logits: FloatArray, truth: BoolArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Ridge logistic regression by Newton's method, on top of each label's own logit."""
    centre = weights @ logits / weights.sum()
    features = np.column_stack([logits - centre, np.ones(len(logits))])
    ridge = np.append(np.full(len(centre), _RIDGE), 0.5)
    own, wanted = logits[:, : truth.shape[1]].T, truth.T
    layer = np.zeros((len(wanted), len(ridge)))
    for _ in range(_NEWTON_STEPS):
        fitted = sigmoid(own + layer @ features.T)
        slopes = (weights * (fitted - wanted)) @ features + ridge * layer
        # Flooring the curvature at the error keeps a step short where the fit is far off.
        bends = weights * np.maximum(fitted * (1 - fitted), 0.25 * np.abs(fitted - wanted))
        curvatures = (features.T * bends[:, None]) @ features + np.diag(ridge)
        layer -= np.linalg.solve(curvatures, slopes[..., None])[..., 0]
    return layer[:, :-1].T, layer[:, -1] - layer[:, :-1] @ centre
