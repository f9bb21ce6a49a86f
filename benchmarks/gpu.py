"""The GPU checks: speed, agreement with the CPU, and a training run. No Kafka, no downloads.

`--device cpu --posts 200` rehearses it without a GPU, on the same torch back end.
"""

import time
from dataclasses import replace

import torch

from benchmarks.common import (
    GOEMOTIONS_TEST,
    REDDIT,
    arguments,
    distinct,
    labelled,
    percent,
    row,
    scratch,
    table,
    texts_of,
)
from emostream import Classifier
from emostream.models.bundle import SHIPPED, Bundle
from emostream.models.network import build_network
from emostream.models.torch_backend import TorchBackend
from emostream.models.weights import load_weights, save_weights
from emostream.text.word_lists import WordLists
from emostream.trainer.data.labelled import targets
from emostream.trainer.encoders.examples import Encoding
from emostream.trainer.evaluation.scoring import evaluate_model
from emostream.trainer.fitting import Examples, Fitter, Objective, Schedule, mixed_precision
from emostream.trainer.job import training_device

PAPER_SIZE = {"width": 768, "heads": 12, "head_width": 64, "feed_forward": 3072, "cser_width": 256}


def on_torch(device, english=None):
    """`english` is a folder and a shape, to stand in for the English network."""
    classifier = Classifier(Bundle.open(SHIPPED), threads=2, reading="goemotions")
    for ensemble in classifier.ensembles:
        own = ensemble.bundle.folder, ensemble.blueprint.architecture
        weights = english if english and ensemble is classifier.ensembles[0] else own
        ensemble.pool = ensemble.pool.with_backend(TorchBackend.load(*weights, device))
    return classifier


def rate(classifier, texts):
    """One half warms the device up, and the other is timed, so no timed post was seen before."""
    classifier.classify([*texts[::2], "Tengo mucho miedo esta noche"])
    start = time.perf_counter()
    classifier.classify(texts[1::2])
    return f"{len(texts[1::2]) / (time.perf_counter() - start):,.0f} posts/s"


def main():
    options = arguments(__doc__, device="cuda", posts=10_000)
    device = training_device(options.device, 2)
    reddit = distinct(texts_of(options.data / REDDIT))[: options.posts]
    test = labelled(options.data / GOEMOTIONS_TEST)[: options.posts]
    shipped = on_torch(options.device)
    blueprint = shipped.bundle.manifest.blueprint
    table(torch.cuda.get_device_name() if options.device == "cuda" else "Rehearsal on CPU", "")
    row("Shipped model, Reddit set", rate(shipped, reddit))
    with scratch() as folder:
        shape = replace(blueprint.architecture, **PAPER_SIZE, shared_layers=0, member_layers=12)
        save_weights(build_network(shape), folder)
        row(
            "Paper-sized ensemble, random weights",
            rate(on_torch(options.device, (folder, shape)), reddit),
        )
    for name, classifier in (
        ("torch", shipped),
        ("ONNX int8", Classifier(shipped.bundle, threads=2, reading="goemotions")),
    ):
        report = evaluate_model(classifier, test)
        row(
            f"Micro, macro F1, {name}",
            f"{percent(report['micro_f1'])}, {percent(report['macro_f1'])}",
        )

    encoding = Encoding(shipped.pool.vocabulary, blueprint, WordLists.load(SHIPPED))
    posts = labelled(options.data / "goemotions/train.tsv")[: options.posts]
    labels = blueprint.labels, blueprint.fine_labels
    examples = Examples.plain(
        [encoding.words(post.text) for post in posts], targets(posts, *labels)
    )
    network = load_weights(build_network(blueprint.architecture), SHIPPED)
    objective = Objective.of(*labels, exclusive=False)
    fitter = Fitter(network, encoding.windows, objective, Schedule(1, 1e-4, 1e-4), device)
    start = time.perf_counter()
    fitter.fit_members([0], examples, examples)
    assert all(parameter.isfinite().all() for parameter in network.parameters())
    with mixed_precision(device):
        precision = "mixed precision" if torch.is_autocast_enabled(device.type) else "float32"
    row(f"Training, {precision}", f"{len(posts) / (time.perf_counter() - start):,.0f} posts/s")


if __name__ == "__main__":
    main()
