"""Posts per CPU-second on one thread: the public peers, and this product through each interface.

The loops and the worker take turns for several rounds, and the median of each counts, so that a
slow minute on the machine does not favour either. Each of the product's rounds is a new process
with empty word caches, and sees each post once.
"""

import json
import resource
import subprocess
import sys
import time
from statistics import median

import numpy as np

from benchmarks import peers
from benchmarks.common import (
    GOEMOTIONS_TEST,
    REDDIT,
    arguments,
    cpu_seconds,
    distinct,
    labelled,
    machine,
    new_site,
    percent,
    row,
    scratch,
    servers,
    table,
    texts_of,
)
from emostream import Classifier
from emostream.trainer.evaluation import scores
from tests.support.posts import write_jsonl
from tests.support.site import emostream

FOREIGN = "Tengo mucho miedo esta noche"  # Loads the language model, as a worker does at its start.
PYTHON_RUN = f"""
import json, sys, time
from emostream import Classifier
texts = json.load(sys.stdin)
classifier = Classifier.load(device="cpu", threads=1)
classifier.classify([{FOREIGN!r}])
backend, inference = classifier.pool.backend, []
def timed(*inputs, logits=backend.logits):
    start = time.process_time()
    found = logits(*inputs)
    inference.append(time.process_time() - start)
    return found
backend.logits = timed
start = time.process_time()
predictions = classifier.classify(texts)
seconds = time.process_time() - start
json.dump([seconds, sum(inference), [p.labels for p in predictions]], sys.stdout)
"""


def through_kafka(kafka, redis, posts):
    """The worker's CPU time, all threads, from the first post to the last confirmed output."""
    with new_site(kafka, redis_url=redis.url) as site:
        worker = site.start("worker").ready()
        output, before = site.subscribe("emotions"), cpu_seconds(worker)
        site.send("posts", posts, site.producer(**{"linger.ms": 100}))
        while len(output.values) < len(posts):
            time.sleep(0.1)
            output.poll(0)
        seconds = cpu_seconds(worker) - before
        labels = {prediction["id"]: prediction["labels"] for prediction in output.values}
        return seconds, [labels[post["id"]] for post in posts]


def through_cli(posts):
    """Less the time that it takes to start, which `benchmarks.latency` measures."""

    def run(records):
        with scratch() as folder:
            file = write_jsonl(folder / "posts.jsonl", [*records, {"text": FOREIGN}])
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            lines = emostream("classify", file, threads=1, device="cpu").stdout.split("\n")
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(after[:2]) - sum(before[:2]), [json.loads(x)["labels"] for x in lines[:-2]]

    seconds, labels = run(posts)
    return seconds - run([])[0], labels


def through_python(texts):
    command = [sys.executable, "-c", PYTHON_RUN]
    done = subprocess.run(
        command, input=json.dumps(texts).encode(), capture_output=True, check=True
    )
    return json.loads(done.stdout)


def operations_per_post(classifier, texts):
    """In the products with weights: the trunk's, and those of the members that run."""
    manifest = classifier.bundle.manifest
    shape = manifest.blueprint.architecture
    layer = shape.width * (4 * shape.heads * shape.head_width + 2 * shape.feed_forward)
    member = shape.member_layers * layer + shape.cser_width * (shape.width + 3 * shape.cser_width)
    tokens = len(
        classifier.pool.read(list(map(classifier.pool.normalize, texts))).inputs.windows.ids
    )
    return (
        2 * (shape.shared_layers * layer + manifest.selection.keep * member) * tokens / len(texts)
    )


def measure(name, texts, truth, kafka, redis, rounds, peak):
    posts = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    minilm, roberta = peers.minilm_loop(texts), peers.roberta_loop(texts)
    loops, ours, inference = [], [], []
    for _ in range(rounds):
        loops.append((minilm.rate(), roberta.rate()))
        in_python, in_backend, python_labels = through_python(texts)
        inference.append(in_backend)
        ours.append(
            [through_kafka(kafka, redis, posts), through_cli(posts), (in_python, python_labels)]
        )
    minilm_rate, roberta_rate = np.median(loops, 0)
    pipeline_rate, pipeline_batch = peers.pipeline_rate(texts)
    classifier = Classifier.load(device="cpu")
    operations = operations_per_post(classifier, texts)

    def show(what, rate, f1="", share=""):
        row(
            what,
            f"{rate:,.0f}",
            f"{rate / minilm_rate:.2f}",
            f"{rate / roberta_rate:.1f}",
            f1,
            share,
        )

    table(
        f"{name}, {len(texts):,} posts",
        "Posts/s",
        "× MiniLM",
        "× RoBERTa",
        "Micro, macro F1",
        "Of peak",
    )
    show(f"transformers pipeline, `roberta-base`, batches of {pipeline_batch}", pipeline_rate)
    show(f"`roberta-base`, ONNX int8, batches of {roberta.batch}", roberta_rate)
    show(f"`all-MiniLM-L6-v2`, ONNX int8, batches of {minilm.batch}", minilm_rate)
    for interface, runs in zip(
        ("Kafka to Kafka", "CLI", "Python"), zip(*ours, strict=True), strict=True
    ):
        rate, f1 = len(texts) / median(seconds for seconds, _ in runs), ""
        if truth:
            said = np.array([[label in its for label in classifier.labels] for its in runs[0][1]])
            found = scores(classifier.label_matrix(truth), said)
            f1 = f"{percent(found['micro_f1'])}, {percent(found['macro_f1'])}"
        show(f"emostream, {interface}", rate, f1, f"{rate * operations / peak:.0%}")
    rest = (median(run[0][0] for run in ours) - median(inference)) / len(texts)
    print(f"\nKafka to Kafka, all that is not inference: {1e6 * rest:.0f} µs a post.")


def main():
    options = arguments(__doc__, rounds=3)
    peak = peers.peak_operations()
    print(f"{machine()}; one core's measured peak is {peak / 1e9:,.0f} billion int8 operations/s.")
    test = {post.text: post.labels for post in labelled(options.data / GOEMOTIONS_TEST)}
    test = {text: test[text] for text in distinct(test)}
    reddit = distinct(texts_of(options.data / REDDIT))
    with servers() as (kafka, redis):
        measure(
            "GoEmotions test", list(test), list(test.values()), kafka, redis, options.rounds, peak
        )
        measure("Reddit", reddit, None, kafka, redis, options.rounds, peak)


if __name__ == "__main__":
    main()
