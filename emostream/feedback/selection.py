"""Which posts are most worth labelling: those the model is unsure of, and unlike each other."""

import numpy as np

from emostream.arrays import FloatArray
from emostream.feedback.adaptation import Decisions
from emostream.models.decision import logit


def uncertainty(decisions: Decisions) -> FloatArray:
    """By post: high where labels lie near their thresholds, and near 0 where none does."""
    thresholds = np.where(decisions.thresholds < 1, decisions.thresholds, 0.5)
    return np.exp(-np.abs(logit(decisions.scores) - logit(thresholds))).sum(1)


def pick_varied(worth: FloatArray, embeddings: FloatArray, count: int) -> dict[int, float]:
    """Up to `count` rows, each with its worth once discounted for its likeness to earlier picks."""
    left = worth.copy()
    picked = {}
    for _ in range(min(count, len(worth))):
        best = int(left.argmax())
        picked[best] = float(left[best])
        left *= 1 - np.clip(embeddings @ embeddings[best], 0, 0.99)
        left[best] = -np.inf
    return picked
