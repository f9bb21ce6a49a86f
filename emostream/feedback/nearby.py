"""Moves a post's scores toward the labels of the feedback that is like it.

It is a kernel ridge regression on what each labelled post's scores lack. The anchors lack
nothing, so the correction fades to zero where ordinary posts lie.
"""

from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.feedback.evidence import SHARED, Evidence
from emostream.feedback.space import exact_product

CENTRES = 512
"""The labelled posts that every post is compared with. They bound the cost of serving."""
ANCHOR_WEIGHT = 3.5
RIDGE = 2.0
DEAD_ZONE = 0.1
"""A correction smaller than this is none, so that unlike posts keep their exact scores."""
GAIN = 2.4
"""Makes up for the dead zone, and for what the anchors and the ridge hold back."""
ONE_SIDED_POSTS = 40


@dataclass(frozen=True)
class Nearby:
    centres: FloatArray
    coefficients: FloatArray
    """By scope, centre and label."""

    @staticmethod
    def fit(
        evidence: Evidence, scores: FloatArray, is_mistake: BoolArray, anchors: FloatArray
    ) -> "Nearby":
        """`scores` are by post and label. The newest mistakes are the first to be centres."""
        known = np.flatnonzero(evidence.embeddings.any(1))
        chosen = known[np.argsort(is_mistake[known], kind="stable")][-CENTRES:]
        centres = evidence.embeddings[chosen]
        weights = evidence.limited(evidence.recency, evidence.truth, ONE_SIDED_POSTS)
        features = _similarity(evidence.embeddings, centres)
        rows = np.vstack([features, _similarity(anchors, centres)])
        rows *= np.sqrt(np.append(weights, np.full(len(anchors), ANCHOR_WEIGHT)))[:, None]
        inverse = np.linalg.inv((rows.T @ rows).astype(float) + RIDGE * np.eye(len(centres)))

        lacking = (evidence.truth - scores) * weights[:, None]
        elsewhere = lacking * evidence.say_elsewhere[:, None]
        shared = features.T @ elsewhere
        own = [
            shared + features[scope].T @ (lacking - elsewhere)[scope]
            for scope in evidence.rows_by_scope[SHARED + 1 :]
        ]
        return Nearby(centres, inverse @ np.array([shared, *own]))

    def apply(self, scores: FloatArray, embeddings: FloatArray, scopes: IntArray) -> FloatArray:
        pulls = np.empty_like(scores)
        for scope in np.unique(scopes).tolist():
            rows = np.flatnonzero(scopes == scope)
            features = _similarity(embeddings[rows], self.centres)
            pulls[rows] = exact_product(features, self.coefficients[scope])
        return np.clip(scores + GAIN * (pulls - np.clip(pulls, -DEAD_ZONE, DEAD_ZONE)), 0, 1)


def _similarity(embeddings: FloatArray, centres: FloatArray) -> FloatArray:
    """The squared cosine, or 0 for posts that point apart."""
    cosines = embeddings @ centres.T
    return np.square(np.maximum(cosines, 0, out=cosines), out=cosines)
