"""Scores a model on labelled posts, through the same classifier that serves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.classifier import CHUNK, Classifier
from emostream.errors import EmostreamError
from emostream.models.des import Selection, member_weights
from emostream.models.metrics import five_metrics, ratio
from emostream.records import Post, Prediction
from emostream.trainer.data import Labelled, targets
from emostream.trainer.statistics import interval, paired_differences, resampled_metrics


def evaluate_model(
    classifier: Classifier, posts: Sequence[Labelled], rival: Classifier | None = None
) -> dict[str, Any]:
    """A post that gets no labels, for being empty or foreign, counts as wrong."""
    labels, fine = classifier.labels, classifier.fine_labels
    truth, fine_truth = np.hsplit(targets(posts, labels, fine) > 0, [len(labels)])
    texts = [post.text for post in posts]
    predictions = classifier.classify(texts)
    predicted = marks(predictions, labels)
    samples = resampled_metrics(truth, predicted)
    report: dict[str, Any] = {
        "model": classifier.version,
        "posts": len(posts),
        "unread": sum(prediction.status != "ok" for prediction in predictions),
        **scores(truth, predicted),
        "intervals": {name: interval(values) for name, values in samples.items()},
        "labels": by_label(truth, predicted, labels),
        "confusion": confusion(truth, predicted).round(2).tolist(),
    }
    if any(name not in labels for post in posts for name in post.labels):
        said = np.array([[name in prediction.fine for name in fine] for prediction in predictions])
        report["fine_macro_f1"] = scores(fine_truth, said)["macro_f1"] if fine else None
    if classifier.pool.members > 1:
        report["references"] = _references(classifier, texts, truth)
    if rival is not None:
        if set(rival.labels) != set(labels):
            raise EmostreamError("the two models have different labels")
        theirs = marks(rival.classify(texts), labels)
        report["against"] = {"model": rival.version, **paired_differences(truth, predicted, theirs)}
    return report


def marks(predictions: Sequence[Prediction], labels: Sequence[str]) -> BoolArray:
    return np.array(
        [[label in prediction.labels for label in labels] for prediction in predictions]
    )


def scores(truth: BoolArray, predicted: BoolArray) -> dict[str, float]:
    return {name: float(value) for name, value in five_metrics(truth, predicted).items()}


def by_label(
    truth: BoolArray, predicted: BoolArray, labels: Sequence[str]
) -> dict[str, dict[str, float]]:
    found, wanted, said = (truth & predicted).sum(0), truth.sum(0), predicted.sum(0)
    columns = {
        "precision": ratio(found, said),
        "recall": ratio(found, wanted),
        "f1": ratio(2 * found, wanted + said),
        "posts": wanted,
    }
    return {
        label: {name: column[at].item() for name, column in columns.items()}
        for at, label in enumerate(labels)
    }


def confusion(truth: BoolArray, predicted: BoolArray) -> FloatArray:
    """By true label and predicted label. A missed label is shared among those said in its place."""
    wrongly_said = predicted & ~truth
    instead = np.where(wrongly_said.any(1, keepdims=True), wrongly_said, predicted)
    shares = ratio(instead.astype(float), instead.sum(1, keepdims=True))
    return np.diag((truth & predicted).sum(0)) + (truth & ~predicted).T @ shares


def _references(
    classifier: Classifier, texts: Sequence[str], truth: BoolArray
) -> dict[str, dict[str, float]]:
    """What DES is measured against. The best single member is the one that was best on dev."""
    members = classifier.pool.members
    best = np.array(classifier.ensembles[0].starting_table.competence).mean((0, 2)).argmax()
    predicted = {
        name: np.zeros_like(truth) for name in ("best_member", "average", "oracle_upper_bound")
    }
    for start in range(0, len(texts), CHUNK):
        statuses, reading = classifier.read([Post(text) for text in texts[start : start + CHUNK]])
        if reading is None:
            continue
        rows = start + np.flatnonzero(np.array(statuses) == "ok")
        _, probabilities = classifier.poll_members(reading)
        # The paper's equation 4, taken literally: competence on the very post being classified.
        known = classifier.table.member_labels(probabilities) == truth[rows, None]
        own_competence = np.broadcast_to(known.mean(2, keepdims=True), known.shape)
        peeking = Selection(keep=classifier.bundle.manifest.selection.keep, floor=0)
        for name, weights in (
            ("best_member", np.broadcast_to(np.eye(members)[best][:, None], known.shape)),
            ("average", np.full(known.shape, 1 / members)),
            ("oracle_upper_bound", member_weights(own_competence, np.ones(members), peeking)),
        ):
            predicted[name][rows] = classifier.table.conclude(probabilities, weights)[1]
    return {name: scores(truth, said) for name, said in predicted.items()}
