"""Posts a CPU-second through one worker whose inference costs nothing, Kafka to Kafka.

That is the most that one process could feed to a GPU. The back end here repeats the outputs that
it computed while warming up, so everything after inference has real scores to work on.
"""

import sys
import time

import numpy as np

WORKER = [sys.executable, "-c", "from benchmarks.host import run_worker; run_worker()"]
WARM_UP = 1000
KEPT_WINDOWS = 100


def run_worker():
    from emostream.cli import main
    from emostream.models.onnx_backend import OnnxBackend

    run, kept = OnnxBackend.run, {}

    def replay(backend, windows, chosen):
        outputs = kept.get(backend) or run(backend, windows, np.ones_like(chosen))
        if len(chosen) >= KEPT_WINDOWS or backend in kept:
            kept[backend] = outputs
        rows = np.arange(len(chosen)) % len(outputs[0])
        return tuple(output[rows] for output in outputs)

    OnnxBackend.run = replay
    main()


def measure(kafka, texts):
    """Rates with empty word caches, as after a start, and with full ones, on the same posts."""
    from benchmarks.common import cpu_seconds, new_site

    posts = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    with new_site(kafka) as site:
        worker = site.start("worker", command=WORKER).ready()
        producer, done = site.producer(**{"linger.ms": 100}), 0
        output, rates = site.subscribe("emotions"), []
        for sent in (posts[:WARM_UP], posts[WARM_UP:], posts[WARM_UP:]):
            before, done = cpu_seconds(worker), done + len(sent)
            site.send("posts", sent, producer)
            while output.written() < done:  # Asking the worker would cost it time.
                time.sleep(0.05)
            rates.append(len(sent) / (cpu_seconds(worker) - before))
        return rates[1:]


def main():
    # Not at the top, since the worker imports this module and would carry them all.
    from benchmarks import common
    from tests.support.servers import Kafka

    options = common.arguments(__doc__, rounds=3)
    common.table(common.machine(), "Posts", "Posts/CPU-s", "µs a post", "With all words cached")
    with common.scratch() as folder, Kafka(folder) as kafka:
        for name, file in (("GoEmotions", "goemotions/train.tsv"), ("Reddit", common.REDDIT)):
            texts = common.distinct(common.texts_of(options.data / file))
            first, again = np.median([measure(kafka, texts) for _ in range(options.rounds)], 0)
            count = len(texts) - WARM_UP
            common.row(name, f"{count:,}", f"{first:,.0f}", f"{1e6 / first:.0f}", f"{again:,.0f}")


if __name__ == "__main__":
    main()
