"""The table that a model ships with, fitted on dev data as the int8 model scores it."""

from typing import NamedTuple

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.labels import NEUTRAL, Reading
from emostream.models import des
from emostream.models.bundle import Blueprint
from emostream.models.decision import decide, f1_thresholds, logit, sigmoid
from emostream.models.metrics import five_metrics
from emostream.models.pool import Encoded
from emostream.models.table import PRIOR_POSTS, ShippedTable

_SWEEPS = 3
_STEPS = np.array([0, 0.1, -0.1, 0.2, -0.2, 0.4, -0.4, 0.8, -0.8])  # In logits; a tie moves least.
_CAUTION = 0.15
"""Added to each threshold's logit: a needless label costs more accuracy than the fit expects."""
_READING_LEAD = 0.03
_SURELY_NEUTRAL = 0.85
"""So high that no emotion reaches its threshold beside it. Below it, neutral is the fallback."""
_RIDGE = 40.0
_NEWTON_STEPS = 6
_META_STEPS = 200
_META_PATIENCE = 10
_META_RATE = 0.5


class DevSet(NamedTuple):
    """One reading's dev posts, as the model scores them."""

    encoded: Encoded
    probabilities: FloatArray
    targets: FloatArray


def fit_tables(
    dev: dict[Reading, DevSet], blueprint: Blueprint, selection: des.Selection
) -> dict[Reading, ShippedTable]:
    """A table for each reading, in which every member has the competence that it showed there."""
    labels = len(blueprint.labels)
    any_set = next(iter(dev.values()))
    members = any_set.probabilities.shape[1]
    learned = np.array(blueprint.member_readings or [*dev] * members)

    def thresholds_for(reading: Reading, scores: FloatArray) -> FloatArray:
        wanted = dev[reading].targets[:, :labels]
        if blueprint.exclusive:
            return np.ones(labels)
        is_graded = (wanted == 0.5).any() and NEUTRAL in blueprint.labels
        neutral = blueprint.labels.index(NEUTRAL) if is_graded else None
        return fit_thresholds(scores[:, :labels], wanted > 0, neutral)

    own = {r: thresholds_for(r, dev[r].probabilities[:, learned == r].mean(1)) for r in dev}
    member_thresholds = np.array([own[reading] for reading in learned])
    regions = fit_regions(any_set.encoded.words, any_set.encoded.ambiguity, selection)
    tables = {}
    for reading, (encoded, probabilities, targets) in dev.items():
        truth, opinions = targets[:, :labels] > 0, probabilities[:, :, :labels]
        buckets = regions.buckets(encoded.words, encoded.ambiguity)
        said = [decide(opinions[:, m], member_thresholds[m]) for m in range(members)]
        correct = np.stack(said, 1) == truth[:, None]
        overall = np.tile(correct.mean(0), (len(regions), 1, 1))
        competence = des.competence(buckets, correct, np.ones(len(truth)), overall, PRIOR_POSTS)
        competence = _with_lead(competence, learned == reading)
        meta: FloatArray = np.ones(members)
        # With several readings, fixed weights would keep feedback from choosing the other one.
        if selection.meta_weights and len(truth) > 1 and len(dev) == 1:
            meta = fit_meta_weights(opinions, truth)
        scores = des.combine(
            probabilities, des.member_weights(competence, meta, selection)[buckets]
        )
        fine_set = dev.get("goemotions", dev[reading])
        tables[reading] = ShippedTable(
            regions=regions,
            competence=competence.round(6).tolist(),
            meta_weights=meta.round(6).tolist(),
            thresholds=thresholds_for(reading, scores).round(4).tolist(),
            fine_thresholds=_fine_thresholds(fine_set, learned == reading, labels)
            .round(4)
            .tolist(),
        )
    return tables


def _with_lead(competence: FloatArray, own: BoolArray) -> FloatArray:
    """Lowers the other readings' members as far as it takes for `own` to lead in every bucket.

    Hamming loss favours whoever says least, so alone it could start a reading on the wrong members.
    """
    overall = competence.mean(2)
    behind = overall - overall[:, own].min(1, keepdims=True) + _READING_LEAD
    return competence - (np.maximum(behind, 0) * ~own)[:, :, None]


def _fine_thresholds(dev: DevSet, members: BoolArray, labels: int) -> FloatArray:
    known = ~np.isnan(dev.targets[:, labels:]).any(1)
    scores, truth = (
        dev.probabilities[known][:, members, labels:].mean(1),
        dev.targets[known, labels:] > 0,
    )
    if not truth.any():
        return np.full(truth.shape[1], 0.5)
    return f1_thresholds(scores, calibrated(scores, truth), np.ones(len(truth)))


def calibrated(scores: FloatArray, truth: BoolArray) -> FloatArray:
    """How likely each label is for posts that score so; 0 for one that these posts never have.

    A ridge logistic regression over all logits, added to the label's own, by Newton's method.
    """
    logits = logit(scores)
    features = np.column_stack([logits - logits.mean(0), np.ones(len(logits))])
    ridge = np.append(np.full(logits.shape[1], _RIDGE), 0.5)
    likely = np.zeros(truth.shape)
    for label in np.flatnonzero(truth.any(0)):
        weights = np.zeros(features.shape[1])
        for _ in range(_NEWTON_STEPS):
            fitted = sigmoid(logits[:, label] + features @ weights)
            error = fitted - truth[:, label]
            # Flooring the curvature at the error keeps a step short where the fit is far off.
            bend = np.maximum(fitted * (1 - fitted), 0.25 * np.abs(error))
            curvature = (features.T * bend) @ features + np.diag(ridge)
            weights -= np.linalg.solve(curvature, features.T @ error + ridge * weights)
        likely[:, label] = sigmoid(logits[:, label] + features @ weights)
    return likely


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


def fit_thresholds(scores: FloatArray, truth: BoolArray, neutral: int | None = None) -> FloatArray:
    """For the best accuracy, micro F1 and macro F1 together.

    A rare label's best threshold on the true labels is mostly luck. So they are fitted to
    calibrated probabilities, by coordinate ascent.

    With graded labels, `neutral` is the place of the label that stands for no emotion at all. The
    thresholds are then for the best macro F1 of the others.
    """
    likely = calibrated(scores, truth)
    fitted = truth.any(0) & (np.arange(truth.shape[1]) != neutral)

    def merit(thresholds: FloatArray) -> float:
        said = decide(scores, thresholds)
        if neutral is not None:
            return float(five_metrics(likely[:, fitted], said[:, fitted])["macro_f1"])
        metrics = five_metrics(likely, said)
        return float(metrics["accuracy"] + metrics["micro_f1"] + metrics["macro_f1"])

    thresholds = f1_thresholds(scores, truth, np.ones(len(truth)))
    if neutral is not None:
        thresholds[neutral] = _SURELY_NEUTRAL
    for label in np.tile(np.flatnonzero(fitted), _SWEEPS):
        tried = np.tile(thresholds, (len(_STEPS), 1))
        tried[:, label] = sigmoid(logit(tried[:, label]) + _STEPS)
        thresholds = tried[np.argmax([merit(row) for row in tried])]
    return sigmoid(logit(thresholds) + _CAUTION) if neutral is None else thresholds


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
