"""The serving model's F1 on sets that it did not learn from, with no feedback."""

from itertools import groupby
from pathlib import Path

import numpy as np

import emostream
from benchmarks.common import arguments, labelled, percent, row, table
from emostream import Classifier
from emostream.labels import EKMAN, NEUTRAL
from emostream.models.metrics import five_metrics
from emostream.trainer.data.labelled import targets
from scripts.training_data import rows

EMOTIONS = [label for label in EKMAN if label != NEUTRAL]
SETS = ("everyday/dev.csv", "covidemo/dev.csv", "cedr/test.csv.gz", "kote/dev.csv.gz")
WRITTEN_TEST = Path(emostream.__file__).parent / "trainer" / "data" / "written-test.csv.gz"


def macro_f1(posts, said):
    """Over those of the six emotions that the posts have."""
    truth = targets(posts, EKMAN, ())[:, [EKMAN.index(label) for label in EMOTIONS]] > 0
    predicted = np.array([[label in labels for label in EMOTIONS] for labels in said])
    return percent(five_metrics(truth, predicted)["macro_f1"])


def scores(classifier, posts):
    said = [prediction.labels for prediction in classifier.classify([p.text for p in posts])]
    return len(posts), macro_f1(posts, said), macro_f1(posts, [EMOTIONS] * len(posts))


def main():
    options = arguments(__doc__)
    everyday = Classifier.load(reading="everyday")
    table("Set", "Posts", "Macro F1", "Yes to everything")
    for name in SETS:
        row(name, *scores(everyday, labelled(options.data / name)))
    table("Language", "Posts", "Macro F1", "Yes to everything")
    pairs = zip(rows(WRITTEN_TEST), labelled(WRITTEN_TEST), strict=True)
    for language, group in groupby(pairs, lambda pair: pair[0]["lang"]):
        row(language, *scores(everyday, [post for _, post in group]))


if __name__ == "__main__":
    main()
