"""Whether a candidate may replace the serving model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray
from emostream.classifier import Classifier
from emostream.models.decision import decide
from emostream.trainer.data import Labelled
from emostream.trainer.evaluation import by_label, scores
from emostream.trainer.retraining.base_data import BaseData
from emostream.trainer.statistics import paired_differences
from emostream.trainer.tuning import fit_thresholds

CONFIDENCE = 0.9
"""One-sided, that the candidate's macro F1 is the higher."""
MAX_FORGETTING = 0.015
PROTECTED_LABELS = ("fear", "sadness")
RECALL_TOLERANCE = 0.02


@dataclass(frozen=True)
class Verdict:
    gain: float
    least_gain: float
    """What the gain is at least, at `confidence`."""
    confidence: float
    recall_changes: dict[str, float]
    forgetting: float
    objections: list[str]


def judge(
    truth: BoolArray,
    candidate: BoolArray,
    serving: BoolArray,
    labels: Sequence[str],
    forgetting: float,
) -> Verdict:
    gain = paired_differences(truth, candidate, serving, 2 * CONFIDENCE - 1)["macro_f1"]
    ours, theirs = (by_label(truth, predicted, labels) for predicted in (candidate, serving))
    recall_changes = {
        label: ours[label]["recall"] - theirs[label]["recall"]
        for label in PROTECTED_LABELS
        if label in labels
    }
    objections = [
        f"{label} recall falls by {-100 * change:.1f} points"
        for label, change in recall_changes.items()
        if change < -RECALL_TOLERANCE
    ]
    if gain.low <= 0:
        objections.append(
            f"its macro F1 on recent feedback ({100 * gain.value:+.1f} points) is not higher "
            f"with {CONFIDENCE:.0%} confidence"
        )
    # On labels that mean nothing, two models tie, and luck would pass the test above now and then.
    by_chance = np.random.default_rng(0).permutation(candidate)
    if paired_differences(truth, candidate, by_chance, 0.99)["macro_f1"].low <= 0:
        objections.append("it is no better than chance, so the labels may not fit their texts")
    if forgetting > MAX_FORGETTING:
        objections.append(f"it loses {100 * forgetting:.1f} points of macro F1 on the base data")
    return Verdict(gain.value, gain.low, CONFIDENCE, recall_changes, forgetting, objections)


def base_macro_f1(bundle_only: Classifier, base: BaseData) -> float:
    """On the frozen holdout, without recalibration and with thresholds fitted for that data."""

    def score(posts: Sequence[Labelled]) -> tuple[np.ndarray, BoolArray]:
        predictions = bundle_only.classify([post.text for post in posts])
        found = [[p.scores.get(label, 0) for label in bundle_only.labels] for p in predictions]
        return np.array(found), bundle_only.label_matrix([post.labels for post in posts])

    thresholds = fit_thresholds(*score(base.tuning))
    found, truth = score(base.frozen)
    return scores(truth, decide(found, thresholds))["macro_f1"]
