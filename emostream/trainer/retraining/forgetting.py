"""What a candidate has lost of what its base model could do, in the reading that is served."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import as_file, files

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.classifier import Classifier
from emostream.labels import EKMAN
from emostream.models.decision import decide
from emostream.models.significance import Difference, paired_differences
from emostream.sources.posts import to_post
from emostream.trainer.data.labelled import Labelled, read_labelled
from emostream.trainer.evaluation.scoring import marks, scores
from emostream.trainer.retraining.base_data import BaseData, plain_files
from emostream.trainer.tuning import fit_thresholds

CONFIDENCE = 0.95
"""One-sided, that there is a loss in English, or in the other languages together."""
CONFIDENCE_FOR_ONE_LANGUAGE = 0.995
"""It is this high because each of many languages is a chance of a false alarm."""
OTHER_LANGUAGES = "all languages but English"


@dataclass(frozen=True)
class Forgetting:
    """Each is the base model's macro F1 less the candidate's."""

    base_data: float
    by_language: dict[str, Difference]


def measure_forgetting(base: Classifier, candidate: Classifier, data: BaseData) -> Forgetting:
    """Neither model may hold any feedback."""
    before, after = (scores(*on_base_data(model, data))["macro_f1"] for model in (base, candidate))
    return Forgetting(before - after, _by_language(base, candidate) if base.labels == EKMAN else {})


def on_base_data(model: Classifier, data: BaseData) -> tuple[BoolArray, BoolArray]:
    """The true labels of the frozen half, and the model's, at thresholds fitted for that data."""

    def score(posts: Sequence[Labelled]) -> tuple[FloatArray, BoolArray]:
        predictions = model.classify([post.text for post in posts])
        found = [[p.scores.get(label, 0) for label in model.labels] for p in predictions]
        return np.array(found), model.label_matrix([post.labels for post in posts])

    thresholds = fit_thresholds(*score(data.tuning))
    found, truth = score(data.frozen)
    return truth, decide(found, thresholds)


def _by_language(base: Classifier, candidate: Classifier) -> dict[str, Difference]:
    """On model-written, model-labelled posts that no shipped model has learned from."""
    with as_file(files("emostream.trainer.data") / "written-test.csv.gz") as path:
        posts = list(plain_files().read(path, lambda values, _: to_post(values)))
        truth = base.label_matrix([post.labels for post in read_labelled(plain_files(), path)])
    before, after = (marks(model.classify(posts), EKMAN) for model in (base, candidate))
    languages = np.array([post.lang for post in posts])
    chosen = {language: languages == language for language in sorted(set(languages.tolist()))}
    chosen[OTHER_LANGUAGES] = languages != "en"
    losses = {}
    for name, rows in chosen.items():
        confidence = CONFIDENCE if name in ("en", OTHER_LANGUAGES) else CONFIDENCE_FOR_ONE_LANGUAGE
        if before[rows].any():
            found = paired_differences(truth[rows], before[rows], after[rows], 2 * confidence - 1)
            losses[name] = found["macro_f1"]
    return losses
