"""The table that a model ships with, fitted on dev data as the int8 model scores it."""

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.models import des
from emostream.models.decision import THRESHOLD_GRID, decide, f1_thresholds, smoothed_peak
from emostream.models.metrics import five_metrics
from emostream.models.recalibration import mistake_counts
from emostream.models.table import PRIOR_POSTS, ShippedTable

_REACH = 3  # Steps of the grid.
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
    return ShippedTable(
        regions=regions,
        competence=competence.round(6).tolist(),
        meta_weights=meta.round(6).tolist(),
        thresholds=thresholds.round(4).tolist(),
        fine_thresholds=f1_thresholds(fine_scores, fine_truth, everyone).round(4).tolist(),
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
    """Coordinate ascent on accuracy, micro F1 and macro F1 together.

    It stays near each label's own best threshold. Far above that, a rare label is still given
    whenever it comes nearest, so the curve is flat and its peak is luck.
    """

    def merit(label: int, threshold: float) -> float:
        tried = np.where(np.arange(len(thresholds)) == label, threshold, thresholds)
        metrics = five_metrics(truth, decide(scores, tried))
        return float(metrics["accuracy"] + metrics["micro_f1"] + metrics["macro_f1"])

    thresholds = f1_thresholds(scores, truth, np.ones(len(truth)))
    own_best = np.searchsorted(THRESHOLD_GRID, thresholds)
    for label in np.tile(np.flatnonzero(truth.any(0)), 2):
        nearby = THRESHOLD_GRID[max(0, own_best[label] - _REACH) : own_best[label] + _REACH + 1]
        curve = np.array([merit(label, threshold) for threshold in nearby])
        thresholds[label] = nearby[smoothed_peak(curve)]
    return thresholds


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
