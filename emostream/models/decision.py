"""From scores to labels, and the thresholds that do it."""

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.models.metrics import ratio

_EDGE = 1e-5
THRESHOLD_GRID = 1 / (1 + np.exp(-np.linspace(-5, 3, 81)))


def logit(probabilities: FloatArray) -> FloatArray:
    clipped = np.clip(probabilities, _EDGE, 1 - _EDGE)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: FloatArray) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def decide(scores: FloatArray, thresholds: FloatArray) -> BoolArray:
    """The labels at or above their thresholds; failing that, the one that comes nearest."""
    nearest = (scores / thresholds).argmax(-1)
    return (scores >= thresholds) | (np.arange(len(thresholds)) == nearest[..., None])


def _smoothed_peak(curve: FloatArray) -> int:
    """Where a curve over `THRESHOLD_GRID` is highest once smoothed: a lone spike is luck."""
    kernel = np.hanning(11)
    return int(np.convolve(np.pad(curve, 5, mode="edge"), kernel, "valid").argmax())


def f1_thresholds(
    scores: FloatArray, truth: BoolArray | FloatArray, weights: FloatArray
) -> FloatArray:
    """For each label alone, the threshold with the best F1; one half if it never occurs."""
    thresholds = np.full(truth.shape[1], 0.5)
    for label in np.flatnonzero(truth.any(0)):
        passed = np.searchsorted(THRESHOLD_GRID, scores[:, label], side="right")
        said, found = (
            np.bincount(passed, counted, len(THRESHOLD_GRID) + 1)[::-1].cumsum()[::-1][1:]
            for counted in (weights, weights * truth[:, label])
        )
        f1 = ratio(2 * found, said + weights @ truth[:, label])
        thresholds[label] = THRESHOLD_GRID[_smoothed_peak(f1)]
    return thresholds


def to_probabilities(logits: FloatArray, *, exclusive: bool) -> FloatArray:
    if not exclusive:
        return sigmoid(logits.astype(float))
    odds = np.exp(logits.astype(float) - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)
