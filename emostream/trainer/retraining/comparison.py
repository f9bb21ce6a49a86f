"""Macro F1 over time, of the serving model beside the candidate and each baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from emostream.arrays import BoolArray
from emostream.models.significance import interval, resampled_metrics
from emostream.trainer.evaluation.scoring import scores

FALL = 0.05
_MOST_PERIODS = 6
_FEWEST_POSTS = 60
OURS = ("serving", "candidate")

Trend = Literal["fell", "held", "unclear"]


@dataclass(frozen=True)
class Comparison:
    periods: list[str]
    """The base data first, then equal parts of the held-out feedback, named for their ends."""
    macro_f1: dict[str, list[float]]
    trends: dict[str, Trend]
    """From the base data to the held-out feedback, at 95% confidence."""
    meaning: str


def compare(
    timestamps: Sequence[int],
    truth: BoolArray,
    predicted: dict[str, BoolArray],
    on_base_data: dict[str, tuple[BoolArray, BoolArray]],
) -> Comparison:
    """By model, `predicted` has the held-out posts' labels, and `on_base_data` truth and labels."""
    count = int(np.clip(len(truth) // _FEWEST_POSTS, 1, _MOST_PERIODS))
    periods = np.array_split(np.arange(len(truth)), count)
    ends = (datetime.fromtimestamp(timestamps[p[-1]] // 1000, UTC) for p in periods)
    curves = {
        name: [
            scores(*scored)["macro_f1"]
            for scored in (on_base_data[name], *((truth[p], said[p]) for p in periods))
        ]
        for name, said in predicted.items()
    }
    trends = {name: trend(on_base_data[name], (truth, said)) for name, said in predicted.items()}
    names = ["base data", *(f"{end:%m-%d %H:%M}" for end in ends)]
    return Comparison(names, curves, trends, meaning(trends))


def trend(before: tuple[BoolArray, BoolArray], after: tuple[BoolArray, BoolArray]) -> Trend:
    """Whether macro F1 surely fell by `FALL`, surely did not, or there is no telling."""
    earlier, later = (resampled_metrics(*scored)["macro_f1"] for scored in (before, after))
    low, high = interval(earlier - later[::-1])  # Reversed, since the two samples are not paired.
    return "fell" if low > FALL else "held" if high < FALL else "unclear"


def meaning(trends: dict[str, Trend]) -> str:
    baselines = {found for name, found in trends.items() if name not in OURS}
    if trends["serving"] == "unclear":
        return "There are too few held-out posts to tell whether the serving model fell."
    if trends["serving"] == "held":
        return "The serving model does about as well on recent feedback as on the base data."
    if not baselines:
        return "The serving model fell, and with no baseline there is no telling why."
    if baselines == {"fell"}:
        return "The baselines fell too, so the data moved: it is harder, or labelled otherwise."
    if baselines == {"held"}:
        return "The serving model fell and no baseline did, so the model is out of date."
    return "The serving model fell, and the baselines do not clearly show why."
