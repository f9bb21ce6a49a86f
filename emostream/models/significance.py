"""How sure a score is: bootstrap over posts."""

from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.models.metrics import METRICS, five_metrics

RESAMPLES = 1000
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Difference:
    """One model's score less another's, on the same posts."""

    value: float
    low: float
    high: float
    p_value: float
    """Two-sided."""


def resampled_metrics(truth: BoolArray, predicted: BoolArray) -> dict[str, FloatArray]:
    """The seed is fixed, so two models on the same posts get the same resamples: a paired test."""
    rng = np.random.default_rng(0)
    posts = len(truth)
    step = max(1, _CELLS_AT_ONCE // posts)
    parts = []
    for start in range(0, RESAMPLES, step):
        draws = rng.integers(posts, size=(min(step, RESAMPLES - start), posts))
        counts = np.stack([np.bincount(draw, minlength=posts) for draw in draws])
        parts.append(five_metrics(truth, predicted, counts.astype(float)))
    return {name: np.concatenate([part[name] for part in parts]) for name in METRICS}


def interval(samples: FloatArray, confidence: float = 0.95) -> tuple[float, float]:
    low, high = np.quantile(samples, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


def paired_differences(
    truth: BoolArray, ours: BoolArray, theirs: BoolArray, confidence: float = 0.95
) -> dict[str, Difference]:
    whole = five_metrics(truth, ours), five_metrics(truth, theirs)
    resampled = resampled_metrics(truth, ours), resampled_metrics(truth, theirs)
    differences = {}
    for name in METRICS:
        gaps = resampled[0][name] - resampled[1][name]
        tail = (min((gaps <= 0).sum(), (gaps >= 0).sum()) + 1) / (len(gaps) + 1)
        value = float(whole[0][name] - whole[1][name])
        differences[name] = Difference(value, *interval(gaps, confidence), min(1, float(2 * tail)))
    return differences
