"""Scores a model on labelled posts, through the same classifier that serves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.classifier import CHUNK, Classifier
from emostream.errors import EmostreamError
from emostream.feedback.entries import Entry, FeedbackSet, text_key
from emostream.models.des import Selection, member_weights
from emostream.models.metrics import five_metrics, ratio
from emostream.models.significance import interval, paired_differences, resampled_metrics
from emostream.models.table import conclude, labels_at
from emostream.records import Feedback, Post, Prediction
from emostream.trainer.data.labelled import Labelled, targets


def evaluate_model(
    classifier: Classifier, posts: Sequence[Labelled], other: Classifier | None = None
) -> dict[str, Any]:
    """A post that gets no labels, for being empty or foreign, counts as wrong."""
    labels, fine = classifier.labels, classifier.fine_labels
    truth, fine_truth = np.hsplit(targets(posts, labels, fine) > 0, [len(labels)])
    texts = [Post(post.text, group=post.group) for post in posts]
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
    if other is not None:
        if set(other.labels) != set(labels):
            raise EmostreamError("the two models have different labels")
        theirs = marks(other.classify(texts), labels)
        report["against"] = {"model": other.version, **paired_differences(truth, predicted, theirs)}
    return report


def evaluate_feedback(
    classifier: Classifier,
    posts: Sequence[Labelled],
    feedback: Sequence[Feedback],
    other: Classifier | None = None,
) -> dict[str, Any]:
    """`evaluate_model`, and under `feedback` what changes once `classifier` has learned that.

    Posts whose text is in the feedback are left out, since they would be right by heart. If that
    is all of them, `after` is None, and only the scores taken while learning say anything.
    """
    taught = {text_key(record.text) for record in feedback if record.labels}
    unseen = [post for post in posts if text_key(post.text) not in taught]
    report = evaluate_model(classifier, unseen or posts, other)
    labels, texts = classifier.labels, [Post(post.text, group=post.group) for post in unseen]
    before = marks(classifier.classify(texts), labels)
    classifier.use_feedback(FeedbackSet([*classifier.feedback, *map(Entry.of, feedback)]))
    learned, after = classifier.feedback_report(), None
    if unseen:
        truth = classifier.label_matrix([post.labels for post in unseen])
        predicted = marks(classifier.classify(texts), labels)
        after = scores(truth, predicted) | {
            "labels": by_label(truth, predicted, labels),
            "gain": paired_differences(truth, predicted, before),
        }
    report["feedback"] = {
        "posts": learned.feedback,
        "left_out": len(posts) - len(unseen),
        "after": after,
        "while_learning": learned.scores,
        "moved": learned.moved,
        "shifted": learned.shifted,
        "tags": learned.tags,
    }
    return report


def marks(predictions: Sequence[Prediction], labels: Sequence[str]) -> BoolArray:
    """By prediction and label."""
    rows = [[label in prediction.labels for label in labels] for prediction in predictions]
    return np.array(rows, bool).reshape(len(rows), len(labels))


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
    classifier: Classifier, posts: Sequence[Post], truth: BoolArray
) -> dict[str, dict[str, float]]:
    """What DES is measured against. The best single member is the one that was best on dev."""
    predicted = {
        name: np.zeros_like(truth) for name in ("best_member", "average", "oracle_upper_bound")
    }
    for start in range(0, len(posts), CHUNK):
        for part in classifier.route(posts[start : start + CHUNK]).routes:
            ensemble, rows = classifier.ensembles[part.ensemble], start + np.array(part.rows)
            members, selection = ensemble.members, ensemble.selection
            opinions = ensemble.poll(part.encoded).probabilities[:, :, : truth.shape[1]]
            best = np.array(ensemble.starting_table.competence).mean((0, 2)).argmax()
            # The paper's equation 4, taken literally: competence on the very post being classified.
            known = labels_at(opinions, ensemble.member_thresholds) == truth[rows, None]
            own_competence = np.broadcast_to(known.mean(2, keepdims=True), known.shape)
            peeking = Selection(keep=selection.keep, floor=0)
            for name, weights in (
                ("best_member", np.broadcast_to(np.eye(members)[best][:, None], known.shape)),
                ("average", np.full(known.shape, 1 / members)),
                ("oracle_upper_bound", member_weights(own_competence, np.ones(members), peeking)),
            ):
                thresholds = (weights * ensemble.member_thresholds).sum(1)
                predicted[name][rows] = conclude(opinions, weights, thresholds, selection)[1]
    return {name: scores(truth, said) for name, said in predicted.items()}
