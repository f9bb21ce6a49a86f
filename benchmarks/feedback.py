"""What feedback gains on another domain, and what untidy feedback costs on the familiar one."""

import numpy as np

from benchmarks.common import GOEMOTIONS_TEST, arguments, labelled, percent, row, table
from emostream import Classifier
from emostream.labels import EKMAN, NEUTRAL
from emostream.trainer.evaluation import marks, scores

EMOTIONS = [at for at, label in enumerate(EKMAN) if label != NEUTRAL]


def predicted(classifier, posts):
    return marks(classifier.classify([post.text for post in posts]), EKMAN)


def macro_f1(classifier, posts, said=None, columns=slice(None)):
    truth = classifier.label_matrix([post.labels for post in posts])
    said = predicted(classifier, posts) if said is None else said
    return scores(truth[:, columns], said[:, columns])["macro_f1"]


def main():
    data = arguments(__doc__).data
    shipped, learner = Classifier.load(), Classifier.load()
    tweets, said = labelled(data / "covidemo/dev.csv"), []
    for number, tweet in enumerate(tweets):
        said += list(predicted(learner, [tweet]))
        learner.learn([tweet.text], [tweet.labels], [str(number)])
    table("CovidEmo after its first 200 tweets", "Macro F1, six emotions")
    row("Shipped model", percent(macro_f1(shipped, tweets[200:], None, EMOTIONS)))
    learned = macro_f1(shipped, tweets[200:], np.array(said[200:]), EMOTIONS)
    row("Each tweet scored, then learned", percent(learned))

    rng = np.random.default_rng(0)
    dev, test = labelled(data / "goemotions/dev.tsv"), labelled(data / GOEMOTIONS_TEST)
    is_wrong = (predicted(shipped, dev) != shipped.label_matrix([p.labels for p in dev])).any(1)
    clean = [(post.text, post.labels) for post in dev]
    kinds = {
        "Clean": clean,
        "A fifth wrong": [(t, [rng.choice(EKMAN)] if rng.random() < 0.2 else x) for t, x in clean],
        "Only corrections": [pair for pair, wrong in zip(clean, is_wrong, strict=True) if wrong],
    }
    table("1,000 labels from GoEmotions dev", "Change in macro F1 on test")
    for name, lessons in kinds.items():
        learner = Classifier.load()
        learner.learn(*zip(*lessons[:1000], strict=True))
        row(name, f"{100 * (macro_f1(learner, test) - macro_f1(shipped, test)):+.1f}")
    statuses = [p.status for p in shipped.classify([post.text for post in test])]
    print(f"\nTaken for another language: {statuses.count('unsupported_language')} of {len(test)}")


if __name__ == "__main__":
    main()
