"""`emostream serve` beside `Classifier.classify`, on one thread and the same posts.

Rates are posts per CPU-second of the process that classifies, so the clients' own work is left out.
A lone request's time is by the clock, at the client.
"""

import asyncio
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import aiohttp
import uvloop

from benchmarks.common import (
    GOEMOTIONS_TEST,
    REDDIT,
    arguments,
    cpu_seconds,
    distinct,
    machine,
    row,
    scratch,
    table,
    texts_of,
)
from emostream import Classifier
from emostream.models.bundle import SHIPPED
from tests.support.site import COMMAND, Service, clean_environment

WARM_UP = 200
NOT_ENGLISH = "Hoy estoy muy contenta con todo"
"""The first post of the warm-up, so that no trunk is loaded while the time is measured."""
LONE_REQUESTS = 500


async def post_all(address, texts, clients, per_request=1):
    """Returns the seconds that each request took."""
    requests = (texts[at : at + per_request] for at in range(0, len(texts), per_request))
    seconds = []

    async def client(session):
        for batch in requests:
            started = time.perf_counter()
            async with session.post("/classify", json={"texts": batch}) as response:
                assert len((await response.json())["predictions"]) == len(batch)
            seconds.append(time.perf_counter() - started)

    async with aiohttp.ClientSession(address) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return seconds


def python_rate(model, texts):
    classifier = Classifier.load(model, device="cpu", threads=1)
    classifier.classify(texts[:WARM_UP])
    started = time.process_time()
    classifier.classify(texts[WARM_UP:])
    return len(texts[WARM_UP:]) / (time.process_time() - started)


def served(model, texts, clients, per_request=1):
    """The rate, and each request's seconds. A new server has no words cached from another run."""
    settings = clean_environment(model=model, device="cpu", threads=1, http_port=0)
    with scratch() as folder:
        server = Service([*COMMAND, "serve"], settings, folder / "serve.log")
        try:
            uvloop.run(post_all(server.address, texts[:WARM_UP], clients, per_request))
            started = cpu_seconds(server)
            seconds = uvloop.run(post_all(server.address, texts[WARM_UP:], clients, per_request))
            return len(texts[WARM_UP:]) / (cpu_seconds(server) - started), seconds
        finally:
            server.stop()


def main():
    options = arguments(__doc__, model=SHIPPED, posts=5000)
    print(machine())
    table("Posts", "Way", "Posts a CPU-second", "Of Python's", "Median ms", "99th percentile ms")
    for name, file in (("GoEmotions", GOEMOTIONS_TEST), ("Reddit", REDDIT)):
        texts = [NOT_ENGLISH, *distinct(texts_of(options.data / file))[: options.posts]]
        # `distinct` has filled this process's caches of words, which would favour Python.
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            python = fresh.submit(python_rate, options.model, texts).result()
        row(name, "Python, one call", f"{python:,.0f}", "1.00", "", "")
        for way, some, *load in (
            ("32 clients, 1 post a request", texts, 32),
            ("4 clients, 100 posts a request", texts, 4, 100),
            ("1 client, 1 post a request", texts[: WARM_UP + LONE_REQUESTS], 1),
        ):
            rate, seconds = served(options.model, some, *load)
            cuts = statistics.quantiles(seconds, n=100, method="inclusive")
            times = (f"{1000 * cuts[at]:.1f}" for at in (49, 98))
            row(name, way, f"{rate:,.0f}", f"{rate / python:.2f}", *times)


if __name__ == "__main__":
    main()
