"""Posts per CPU-second on one thread: the public peers, and this product through each interface.

The loops and the worker take turns for several rounds, and the median of each counts, so that a
slow minute on the machine does not favour either. Each of the product's rounds is a new process
with empty word caches, and sees each post once.
"""

import json
import resource
import subprocess
import sys
from collections import defaultdict
from statistics import median

from benchmarks import peers
from benchmarks.common import (
    GOEMOTIONS_TEST,
    REDDIT,
    arguments,
    distinct,
    machine,
    new_site,
    row,
    scratch,
    seconds_to_drain,
    servers,
    table,
    texts_of,
)
from benchmarks.quality import WRITTEN_TEST
from emostream.text.language import LANGUAGES, identify
from scripts.training_data import rows
from tests.support.posts import write_jsonl
from tests.support.site import emostream

WARM_UP = ["so scared 😱", "Tengo mucho miedo esta noche 🌊"]
"""Loads both trunks before the clock starts, as the peers' models are loaded."""
PYTHON_RUN = f"""
import json, sys, time
from emostream import Classifier
texts = json.load(sys.stdin)
classifier = Classifier.load(device="cpu", threads=1)
classifier.classify({WARM_UP!r})
start = time.process_time()
predictions = classifier.classify(texts)
json.dump([time.process_time() - start, [p.labels for p in predictions]], sys.stdout)
"""


def through_kafka(kafka, redis, posts, encode=json.dumps, **settings):
    with new_site(kafka, redis_url=redis.url, **settings) as site:
        worker = site.start("worker").ready()
        output = site.subscribe("emotions")
        site.send("posts", [encode({"id": text, "text": text}) for text in WARM_UP])
        output.count(len(WARM_UP))
        seconds = seconds_to_drain(site, worker, [(p["id"], encode(p)) for p in posts])
        labels = {prediction["id"]: prediction["labels"] for prediction in output.everything()}
        return seconds, [labels[post["id"]] for post in posts]


def through_cli(posts):
    """Less the time that it takes to start, which `benchmarks.latency` measures."""

    def run(records):
        with scratch() as folder:
            file = write_jsonl(
                folder / "posts.jsonl", [*records, *({"text": text} for text in WARM_UP)]
            )
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            lines = emostream("classify", file, threads=1, device="cpu").stdout.split("\n")
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return sum(after[:2]) - sum(before[:2]), [
            json.loads(x)["labels"] for x in lines[: len(records)]
        ]

    seconds, labels = run(posts)
    return seconds - run([])[0], labels


def through_python(texts):
    command = [sys.executable, "-c", PYTHON_RUN]
    done = subprocess.run(
        command, input=json.dumps(texts).encode(), capture_output=True, check=True
    )
    return json.loads(done.stdout)


def measure(name, texts, loops, kafka, redis, rounds):
    """`loops` are the peers by name. Ratios are to the first."""
    posts = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    rates = defaultdict(list)
    for _ in range(rounds):
        for peer, loop in loops.items():
            rates[f"{peer}, ONNX int8, batches of {loop.batch}"].append(loop.rate())
        runs = {
            "Kafka to Kafka": through_kafka(kafka, redis, posts),
            "CLI": through_cli(posts),
            "Python": through_python(texts),
        }
        for interface, (seconds, labels) in runs.items():
            assert labels == runs["Python"][1], f"{interface} gives other labels"
            rates[f"emostream, {interface}"].append(len(texts) / seconds)
    table(f"{name}, {len(texts):,} posts", "Posts/s", "Ratio", "Best round", "Ratio")
    first = next(iter(rates.values()))
    for what, measured in rates.items():
        cells = [
            (f"{of(measured):,.0f}", f"{of(measured) / of(first):.2f}") for of in (median, max)
        ]
        row(what, *cells[0], *cells[1])


def other_languages(data):
    """Real posts in Russian, Korean and the crisis tweets' languages, and written ones in all."""
    crisis = texts_of(data / "text/crisislex_t26.csv.gz")
    real = [
        *[text for text in crisis if not identify(text).may_be_among(["en"])][::3],
        *texts_of(data / "cedr/test.csv.gz")[:500],
        *texts_of(data / "kote/dev.csv.gz")[:500],
    ]
    written = [post["text"] for post in rows(WRITTEN_TEST) if post["lang"] != "en"]
    return [text for text in real + written if identify(text).may_be_among(LANGUAGES)]


def main():
    options = arguments(__doc__, rounds=7, sets="goemotions,reddit,languages", roberta="no")
    english = {"`all-MiniLM-L6-v2`": peers.minilm_loop}
    if options.roberta == "yes":
        english["`roberta-base`"] = peers.roberta_loop
    multilingual = {"`paraphrase-multilingual-MiniLM-L12-v2`": peers.multilingual_loop}
    sets = {
        "goemotions": (lambda: texts_of(options.data / GOEMOTIONS_TEST), english),
        "reddit": (lambda: texts_of(options.data / REDDIT), english),
        "languages": (lambda: other_languages(options.data), multilingual),
    }
    print(machine())
    with servers() as (kafka, redis):
        for name in options.sets.split(","):
            read, makers = sets[name]
            texts = distinct(read())
            loops = {peer: make(texts) for peer, make in makers.items()}
            measure(name, texts, loops, kafka, redis, options.rounds)


if __name__ == "__main__":
    main()
