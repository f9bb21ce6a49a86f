"""Whether a candidate may replace the serving model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emostream.arrays import BoolArray
from emostream.models.significance import paired_differences
from emostream.trainer.evaluation.scoring import by_label
from emostream.trainer.retraining.forgetting import Forgetting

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
    """The macro F1 lost on the base data."""
    forgetting_by_language: dict[str, float]
    objections: list[str]


def judge(
    truth: BoolArray,
    candidate: BoolArray,
    serving: BoolArray,
    labels: Sequence[str],
    forgetting: Forgetting,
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
    # A language has few posts, so a loss there counts only where it is more than chance.
    losses = {f"in {name}": x.value for name, x in forgetting.by_language.items() if x.low > 0}
    objections += [
        f"it loses {100 * loss:.1f} points of macro F1 {where}"
        for where, loss in ({"on the base data": forgetting.base_data} | losses).items()
        if loss > MAX_FORGETTING
    ]
    by_language = {name: loss.value for name, loss in forgetting.by_language.items()}
    return Verdict(
        gain.value,
        gain.low,
        CONFIDENCE,
        recall_changes,
        forgetting.base_data,
        by_language,
        objections,
    )
