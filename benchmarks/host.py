"""Posts a CPU-second through one worker whose inference costs nothing, Kafka to Kafka.

That is the most that one process could feed to a GPU. The back end here repeats the outputs that
it computed while warming up, so everything after inference has real scores to work on. The best
round counts, since a machine's other tenants can only add time.
"""

import sys

import numpy as np

WORKER = [sys.executable, "-c", "from benchmarks.host import run_worker; run_worker()"]
WARM_UP = 1000
KEPT_WINDOWS = 100
SPANISH = [{"id": f"es{n}", "text": f"Tengo mucho miedo en la calle {n}"} for n in range(1000)]
"""Also sent to warm up, or the second trunk would be loaded and run while the clock runs."""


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
    from benchmarks.common import new_site, seconds_to_drain

    posts = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    with new_site(kafka) as site:
        worker = site.start("worker", command=WORKER).ready()
        for warm_up in (SPANISH, posts[:WARM_UP]):
            seconds_to_drain(site, worker, warm_up)
        timed = posts[WARM_UP:]
        return [len(timed) / seconds_to_drain(site, worker, timed) for _ in range(2)]


def main():
    # Not at the top, since the worker imports this module and would carry them all.
    from benchmarks import common
    from tests.support.servers import Kafka

    options = common.arguments(__doc__, rounds=7)
    common.table(common.machine(), "Posts", "Posts/CPU-s", "µs a post", "With all words cached")
    with common.scratch() as folder, Kafka(folder) as kafka:
        for name, file in (("GoEmotions", "goemotions/train.tsv"), ("Reddit", common.REDDIT)):
            texts = common.distinct(common.texts_of(options.data / file))
            first, again = np.max([measure(kafka, texts) for _ in range(options.rounds)], 0)
            count = len(texts) - WARM_UP
            common.row(name, f"{count:,}", f"{first:,.0f}", f"{1e6 / first:.0f}", f"{again:,.0f}")


if __name__ == "__main__":
    main()
