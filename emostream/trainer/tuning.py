"""The table that a model ships with, fitted on dev data as the int8 model scores it."""

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.models import des
from emostream.models.decision import decide, f1_thresholds, logit, sigmoid
from emostream.models.metrics import five_metrics
from emostream.models.recalibration import chances, mistake_counts
from emostream.models.table import PRIOR_POSTS, ShippedTable

_SWEEPS = 3
_STEPS = np.array([0, 0.1, -0.1, 0.2, -0.2, 0.4, -0.4, 0.8, -0.8])  # In logits; a tie moves least.
_CAUTION = 0.15
"""Added to each threshold's logit: chances understate what a needless label costs in accuracy."""
_META_STEPS = 200
_META_PATIENCE = 10
_META_RATE = 0.5


def fit_table(
    words: IntArray,
    ambiguity: FloatArray,
    probabilities: FloatArray,
    targets: FloatArray,
    labels: int,
    selection: des.Selection,
    *,
    exclusive: bool,
) -> ShippedTable:
    truth, fine_truth = np.hsplit(targets > 0.5, [labels])
    everyone = np.ones(len(truth))
    regions = fit_regions(words, ambiguity, selection)
    buckets = regions.buckets(words, ambiguity)
    opinions = probabilities[:, :, :labels]
    thresholds = np.ones(labels) if exclusive else fit_thresholds(opinions.mean(1), truth)
    correct = decide(opinions, thresholds) == truth[:, None]
    overall = np.tile(correct.mean(0), (len(regions), 1, 1))
    competence = des.competence(buckets, correct, everyone, overall, PRIOR_POSTS)
    meta: FloatArray = np.ones(opinions.shape[1])
    if selection.meta_weights and len(truth) > 1:
        meta = fit_meta_weights(opinions, truth)
    weights = des.member_weights(competence, meta, selection)[buckets]
    scores, fine_scores = np.hsplit(des.combine(probabilities, weights), [labels])
    if not exclusive:
        thresholds = fit_thresholds(scores, truth)
    fine_thresholds = f1_thresholds(fine_scores, chances(fine_scores, fine_truth), everyone)
    return ShippedTable(
        regions=regions,
        competence=competence.round(6).tolist(),
        meta_weights=meta.round(6).tolist(),
        thresholds=thresholds.round(4).tolist(),
        fine_thresholds=fine_thresholds.round(4).tolist(),
        mistakes=mistake_counts(decide(scores, thresholds), truth, everyone).round(2).tolist(),
    )


def fit_regions(words: IntArray, ambiguity: FloatArray, selection: des.Selection) -> des.Regions:
    """Bands that hold equal shares of the posts."""

    def edges(values: IntArray | FloatArray, bands: int) -> list[float]:
        return np.quantile(values, np.arange(1, bands) / bands).round(4).tolist()

    length_edges = edges(words, selection.length_bands)
    band = np.searchsorted(length_edges, words, side="left")
    bands = [ambiguity[band == at] for at in range(selection.length_bands)]
    return des.Regions(
        length_edges, [edges(b if len(b) else ambiguity, selection.ambiguity_bands) for b in bands]
    )


def fit_thresholds(scores: FloatArray, truth: BoolArray) -> FloatArray:
    """For the best accuracy, micro F1 and macro F1 together.

    A rare label's best threshold on the true labels is mostly luck. So they are fitted to
    calibrated chances, by coordinate ascent.
    """

    likely = chances(scores, truth)

    def merit(thresholds: FloatArray) -> float:
        metrics = five_metrics(likely, decide(scores, thresholds))
        return float(metrics["accuracy"] + metrics["micro_f1"] + metrics["macro_f1"])

    thresholds = f1_thresholds(scores, truth, np.ones(len(truth)))
    for label in np.tile(np.flatnonzero(truth.any(0)), _SWEEPS):
        tried = np.tile(thresholds, (len(_STEPS), 1))
        tried[:, label] = sigmoid(logit(tried[:, label]) + _STEPS)
        thresholds = tried[np.argmax([merit(row) for row in tried])]
    return sigmoid(logit(thresholds) + _CAUTION)


def fit_meta_weights(opinions: FloatArray, truth: BoolArray) -> FloatArray:
    """The weights of equation 1, with mean 1: gradient descent on the blend's log loss.

    It learns on every other post, and stops early once micro F1 on the rest stops rising.
    """
    members = opinions.shape[1]
    held_out = np.arange(len(truth)) % 2 == 1
    learning, wanted = opinions[~held_out], truth[~held_out]
    thresholds = f1_thresholds(learning.mean(1), wanted, np.ones(len(wanted)))
    shares = best = np.full(members, 1 / members)
    best_f1, best_step = -1.0, 0
    for step in range(_META_STEPS):
        predicted = decide(np.einsum("pml,m->pl", opinions[held_out], shares), thresholds)
        f1 = float(five_metrics(truth[held_out], predicted)["micro_f1"])
        if f1 > best_f1:
            best, best_f1, best_step = shares, f1, step
        elif step - best_step >= _META_PATIENCE:
            break
        blend = np.clip(np.einsum("pml,m->pl", learning, shares), 1e-4, 1 - 1e-4)
        slope = np.einsum("pl,pml->m", (blend - wanted) / (blend * (1 - blend)), learning)
        shares = shares * np.exp(np.clip(-_META_RATE * slope / len(wanted), -1, 1))
        shares = shares / shares.sum()
    return best * members
