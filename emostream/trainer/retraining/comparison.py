"""Macro F1 over time, of the serving model beside the candidate and each baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from emostream.arrays import BoolArray
from emostream.trainer.evaluation import scores
from emostream.trainer.retraining.gathering import Lesson

FALL = 0.05
_MOST_PERIODS = 6
_FEWEST_POSTS = 60
OURS = ("serving", "candidate")


@dataclass(frozen=True)
class Comparison:
    periods: list[str]
    """The base data first, then equal parts of the held-out feedback, named for their ends."""
    macro_f1: dict[str, list[float]]
    meaning: str


def compare(
    holdout: Sequence[Lesson],
    truth: BoolArray,
    predicted: dict[str, BoolArray],
    on_base_data: dict[str, float],
) -> Comparison:
    count = int(np.clip(len(holdout) // _FEWEST_POSTS, 1, _MOST_PERIODS))
    periods = np.array_split(np.arange(len(holdout)), count)
    ends = (datetime.fromtimestamp(holdout[p[-1]].stamp.timestamp // 1000, UTC) for p in periods)
    curves = {
        name: [on_base_data[name], *(scores(truth[p], said[p])["macro_f1"] for p in periods)]
        for name, said in predicted.items()
    }
    fell = {
        name: on_base_data[name] - scores(truth, said)["macro_f1"] > FALL
        for name, said in predicted.items()
    }
    return Comparison(["base data", *(f"{end:%m-%d %H:%M}" for end in ends)], curves, meaning(fell))


def meaning(fell: dict[str, bool]) -> str:
    baselines = [has_fallen for name, has_fallen in fell.items() if name not in OURS]
    if not fell["serving"]:
        return "The serving model does as well on recent feedback as on the base data."
    if not baselines:
        return "The serving model fell, and with no baseline there is no telling why."
    if all(baselines):
        return "All models fell, so the data moved: recent posts are harder, or labelled otherwise."
    if not any(baselines):
        return "Only the serving model fell: the data can be learned, and the model is out of date."
    return "The serving model and some baselines fell: the data moved, and part can be learned."
