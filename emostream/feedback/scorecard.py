"""Whether feedback helped: precision and recall of the model alone, and with feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from emostream.arrays import BoolArray
from emostream.feedback.adaptation import Adaptation
from emostream.feedback.evidence import Evidence
from emostream.feedback.learner import Learner
from emostream.feedback.prequential import blocks
from emostream.models.metrics import five_metrics
from emostream.models.significance import paired_differences

SCORED_POSTS = 2000
"""The newest labelled posts, on which the figures rest."""
ENOUGH_POSTS = 100
ENOUGH_OF_A_LABEL = 20


@dataclass(frozen=True)
class Rates:
    """None where there is nothing to divide by."""

    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class LabelScores:
    posts: int
    enough: bool
    model: Rates
    feedback: Rates


@dataclass(frozen=True)
class Scores:
    posts: int
    enough: bool
    verdict: Literal["better", "worse", "unclear", "too few"]
    """Of macro F1 with feedback against the model alone, at 95% confidence."""
    model_macro_f1: float | None
    feedback_macro_f1: float | None
    labels: dict[str, LabelScores]


def predict_in_order(learner: Learner, evidence: Evidence) -> tuple[BoolArray, BoolArray]:
    """The model's own labels for the newest posts, and those from the feedback before each."""
    first = max(0, len(evidence) - SCORED_POSTS)
    own, adapted = np.zeros_like(evidence.truth), np.zeros_like(evidence.truth)
    anchors = learner.anchors.embeddings if evidence.embeddings.any() else evidence.embeddings[:0]
    for block in blocks(len(evidence), first, 1.3):
        earlier = Adaptation.fit(learner.ensemble, evidence[: block.start], anchors)
        posts = evidence[block]
        decisions = earlier.decide(posts, earlier.scopes(posts.groups.tolist()))
        own[block], adapted[block] = decisions.own_labels, decisions.labels
    return own[first:], adapted[first:]


def compare(names: Sequence[str], truth: BoolArray, own: BoolArray, adapted: BoolArray) -> Scores:
    by_label = {
        name: LabelScores(
            int(wanted.sum()),
            bool(wanted.sum() >= ENOUGH_OF_A_LABEL),
            _rates(wanted, own[:, at]),
            _rates(wanted, adapted[:, at]),
        )
        for at, (name, wanted) in enumerate(zip(names, truth.T, strict=True))
    }
    before, after = (
        round(float(five_metrics(truth, said)["macro_f1"]), 4) if len(truth) else None
        for said in (own, adapted)
    )
    if len(truth) < ENOUGH_POSTS:
        return Scores(len(truth), False, "too few", before, after, by_label)
    gain = paired_differences(truth, adapted, own)["macro_f1"]
    verdict: Literal["better", "worse", "unclear"] = (
        "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"
    )
    return Scores(len(truth), True, verdict, before, after, by_label)


def _rates(wanted: BoolArray, said: BoolArray) -> Rates:
    found = (wanted & said).sum()
    return Rates(*(round(float(found / n), 4) if n else None for n in (said.sum(), wanted.sum())))
