"""Moves each label's score and threshold toward what feedback shows.

Analysts mostly send corrections, so a model that looks always wrong in feedback may be doing
fine. The share of mistakes therefore proves nothing, but their kind does: however feedback is
picked, mistakes on familiar text look like the model's mistakes on dev data. The labels move
only as far as the mistakes are of a new kind.
"""

from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.models.decision import decide, f1_thresholds, logit, sigmoid

FAMILIAR_DIVERGENCE = 0.2
FOREIGN_DIVERGENCE = 0.5
THIN_EVIDENCE = 10.0
RIDGE = 40.0
LEAST_AGREEMENT = 0.15
"""Feedback that agrees with the model less often than this is taken to omit agreements."""
_NEWTON_STEPS = 6


@dataclass(frozen=True)
class Recalibration:
    """A logistic layer over all logits, added to each label's own."""

    strength: float
    thresholds: FloatArray
    layer: FloatArray | None = None

    @staticmethod
    def none(thresholds: FloatArray) -> "Recalibration":
        return Recalibration(0.0, thresholds)

    def apply(self, scores: FloatArray) -> FloatArray:
        if self.layer is None:
            return scores
        logits, labels = logit(scores), len(self.thresholds)
        shift = np.einsum("...o,ol->...l", logits, self.layer[:-1]) + self.layer[-1]
        return np.concatenate([sigmoid(logits[..., :labels] + shift), scores[..., labels:]], -1)


def mistake_counts(predicted: BoolArray, truth: BoolArray, weights: FloatArray) -> FloatArray:
    """Wrong posts by label said and label wanted; a post with several shares itself out."""
    wrong = weights * (predicted != truth).any(1)
    said, wanted = (rows / np.maximum(rows.sum(1, keepdims=True), 1) for rows in (predicted, truth))
    return (said * wrong[:, None]).T @ wanted


def novelty(mistakes: FloatArray, usual_mistakes: FloatArray) -> float:
    """From 0, for the usual kinds of mistake or too few to tell, to 1 for quite different ones."""
    count = mistakes.sum()
    if not count:
        return 0.0
    usual = (usual_mistakes + 0.5) / (usual_mistakes + 0.5).sum()
    seen = mistakes > 0
    shares = mistakes[seen] / count
    # A finite sample diverges by chance: half its degrees of freedom over its size.
    divergence = shares @ np.log(shares / usual[seen]) - max(seen.sum(), 20) / (2 * count)
    beyond = (divergence - FAMILIAR_DIVERGENCE) / (FOREIGN_DIVERGENCE - FAMILIAR_DIVERGENCE)
    return float(np.clip(beyond, 0, 1) * count / (count + THIN_EVIDENCE))


def recalibrate(
    scores: FloatArray,
    truth: BoolArray,
    weights: FloatArray,
    thresholds: FloatArray,
    usual_mistakes: FloatArray,
) -> Recalibration:
    labels = len(thresholds)
    predicted = decide(scores[:, :labels], thresholds)
    strength = novelty(mistake_counts(predicted, truth, weights), usual_mistakes)
    if not strength:
        return Recalibration.none(thresholds)
    unsent = _unsent_agreements(scores[:, :labels], predicted, truth, weights)
    if unsent.any():
        scores = np.concatenate([scores, scores])
        truth, weights = np.concatenate([truth, predicted]), np.concatenate([weights, unsent])
    layer = _fit_layer(logit(scores), truth, weights)
    fitted = Recalibration(1.0, thresholds, layer).apply(scores)[:, :labels]
    positives = weights @ truth
    trust = strength * positives / (positives + 2)
    moved = trust * logit(f1_thresholds(fitted, truth, weights)) + (1 - trust) * logit(thresholds)
    # A threshold of 1 means "the top label only", which feedback must not change.
    return Recalibration(strength, np.where(thresholds < 1, sigmoid(moved), 1.0), strength * layer)


def chances(scores: FloatArray, truth: BoolArray) -> FloatArray:
    """How likely each label is for posts that score so; 0 for one that these posts never have."""
    layer = _fit_layer(logit(scores), truth, np.ones(len(truth)))
    return Recalibration(1.0, np.ones(truth.shape[1]), layer).apply(scores) * truth.any(0)


def _unsent_agreements(
    scores: FloatArray, predicted: BoolArray, truth: BoolArray, weights: FloatArray
) -> FloatArray:
    """For each post, how many like it were probably right and so never sent.

    Without them, corrections alone would teach that the surer the model, the more wrong it is.
    """
    agreed = weights @ (predicted == truth).all(1)
    missing = max(0.0, (LEAST_AGREEMENT * weights.sum() - agreed) / (1 - LEAST_AGREEMENT))
    sure = np.minimum(np.where(predicted, scores, 1 - scores).prod(1), 0.9) + 1e-9
    odds = weights * sure / (1 - sure)
    return missing * odds / odds.sum()


def _fit_layer(logits: FloatArray, truth: BoolArray, weights: FloatArray) -> FloatArray:
    """Ridge logistic regression by Newton's method, on top of each label's own logit."""
    centre = weights @ logits / weights.sum()
    features = np.column_stack([logits - centre, np.ones(len(logits))])
    ridge = np.append(np.full(len(centre), RIDGE), 0.5)
    layer = np.zeros((features.shape[1], truth.shape[1]))
    for label in range(truth.shape[1]):
        for _ in range(_NEWTON_STEPS):
            fitted = sigmoid(logits[:, label] + features @ layer[:, label])
            slope = features.T @ (weights * (fitted - truth[:, label])) + ridge * layer[:, label]
            # Flooring the curvature at the error keeps a step short where the fit is far off.
            bend = np.maximum(fitted * (1 - fitted), 0.25 * np.abs(fitted - truth[:, label]))
            curvature = (features.T * (weights * bend)) @ features + np.diag(ridge)
            layer[:, label] -= np.linalg.solve(curvature, slope)
    layer[-1] -= centre @ layer[:-1]
    return layer
