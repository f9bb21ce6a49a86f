"""Every baseline on its own paper's task, and on GoEmotions. Finished models are reused.

The word vectors are stand-ins, trained here with gensim on the training texts alone.
"""

import random
from pathlib import Path

from gensim.models import FastText, Word2Vec
from gensim.models.fasttext import save_facebook_model

from benchmarks.common import GOEMOTIONS_TEST, arguments, labelled, percent, row, table
from emostream import Classifier
from emostream.text.normalizer import Normalizer
from emostream.text.word_lists import WordLists
from emostream.trainer.data.labelled import label_set
from emostream.trainer.evaluation.scoring import evaluate_model
from emostream.trainer.job import Job
from emostream.trainer.presets import preset_named, train_once
from emostream.trainer.recipes import LETTERS_ONLY

RECURRENT = [("bilstm-glove", []), ("bilstm-fasttext", []), ("bigru", [])]
RUNS = {
    "CARER": [*RECURRENT, ("bert", ["schedule.epochs=1.5"])],
    "ISEAR": [("elm", []), ("elm", ["frog_leaping=false"])],
    "GoEmotions": [*RECURRENT, ("elm", []), ("bert", ["schedule.epochs=0.5"])],
}


def splits(data, task):
    if task == "ISEAR":  # It has no split of its own.
        posts = labelled(data / "isear/isear.csv")
        random.Random(0).shuffle(posts)
        return posts[2240:], posts[1490:2240], posts[:1490]
    names = {
        "CARER": ("carer/train.txt", "carer/val.txt", "carer/test.txt"),
        "GoEmotions": ("goemotions/train.tsv", "goemotions/dev.tsv", GOEMOTIONS_TEST),
    }
    return [labelled(data / name) for name in names[task]]


def stand_in_vectors(preset, train, folder):
    path = folder / ("fasttext.bin" if preset == "bilstm-fasttext" else "glove.txt")
    if not path.exists():
        clean = Normalizer(LETTERS_ONLY, WordLists.current())
        posts = [clean(post.text).split() for post in train]
        options = {"sg": 1, "min_count": 2, "epochs": 10, "workers": 1}
        if preset == "bilstm-fasttext":
            save_facebook_model(
                FastText(posts, vector_size=300, bucket=100_000, **options), str(path)
            )
        else:
            Word2Vec(posts, vector_size=100, **options).wv.save_word2vec_format(
                path, write_header=False
            )
    return path


def main():
    options = arguments(__doc__, out=Path(".cache/baselines"), only="", threads=1)
    for task, runs in RUNS.items():
        train, dev, test = splits(options.data, task)
        (folder := options.out / task).mkdir(parents=True, exist_ok=True)
        table(task, "Accuracy", "Micro F1", "Macro F1", "Mean one-against-the-rest accuracy")
        for preset, changes in runs:
            if options.only and preset not in options.only.split(","):
                continue
            name = " ".join([preset, *changes])
            if preset.startswith("bilstm"):
                changes = [f"vectors={stand_in_vectors(preset, train, folder)}"]
            job = Job(train, dev, label_set(train), folder / name, threads=options.threads)
            bundle = train_once(preset_named(preset, changes), job)
            report = evaluate_model(Classifier(bundle, threads=options.threads), test)
            figures = [report[metric] for metric in ("accuracy", "micro_f1", "macro_f1")]
            row(name, *map(percent, [*figures, 1 - report["hamming_loss"]]))


if __name__ == "__main__":
    main()
