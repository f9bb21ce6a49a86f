"""The dashboard with many posts kept: its views under traffic, a restart, and how fast it follows.

The default size takes about two minutes. `--posts 5000000` needs 5 GB of disk and a few more.
"""

import random
import statistics
import threading
import time
from itertools import count, islice

import orjson

from benchmarks.common import (
    arguments,
    cpu_seconds,
    new_site,
    peak_megabytes,
    row,
    servers,
    table,
    texts_of,
)
from emostream import Classifier
from emostream.alerts import read_observation
from emostream.dashboard.store.database import Database
from emostream.dashboard.store.posts import NewPost, PostWriter
from emostream.dashboard.store.segments import key_of
from emostream.records import to_json
from tests.dashboard.support import Client
from tests.support.servers import wait_until

WEEK = 6.9 * 86_400
GROUPS = 10_000
ARRIVING_A_SECOND = 2000
VIEWS = {
    "The state of the feed": ("status", {}),
    "Alerts": ("alerts", {}),
    "The last hour's posts": ("posts", {"seconds": 3600, "fold": True}),
    "All posts": ("posts", {"fold": True}),
    "All posts of one emotion and language": (
        "posts",
        {"emotion": "fear", "lang": "en", "fold": True},
    ),
    "All posts of one group": ("posts", {"group": "g7", "fold": True}),
    "Search for `the`": ("posts", {"q": "the", "fold": True}),
    "Search for `flood* OR storm -sandy`": ("posts", {"q": "flood* OR storm -sandy", "fold": True}),
    'Search for `"stay safe"`': ("posts", {"q": '"stay safe"', "fold": True}),
    "Search for `害怕`": ("posts", {"q": "害怕", "fold": True}),
    "The chart of the last hour": ("series", {"seconds": 3600}),
    "The chart of all posts": ("series", {}),
    "The chart of a search for `the`": ("series", {"q": "the"}),
    "A report on the last day": ("situation", {"seconds": 86_400}),
    "A report on all posts": ("situation", {}),
    "Drawing posts to review": ("queue", {}),
}


def sample_predictions(data):
    texts = texts_of(data / "crisislex/sandy_hurricane.csv")[:6000]
    texts += texts_of(data / "everyday/written.csv")[::4]
    return [orjson.loads(to_json(p)) for p in Classifier.load(device="cpu").classify(texts)]


def predictions(samples, prefix):
    """Endless. Each has its own id and author, and nine in ten a word that no other has."""
    rng = random.Random(prefix)
    for number in count():
        sample = rng.choice(samples)
        yield sample | {
            "id": f"{prefix}-{number}",
            "group": f"g{rng.randrange(GROUPS)}",
            "author": f"a{rng.randrange(10**6)}",
            "text": f"{rng.getrandbits(40):x} {sample['text']}" if number % 10 else sample["text"],
        }


def fill(folder, samples, posts):
    """Straight into the store, without Kafka or the alert rules."""
    database, start = Database(folder), time.time() - WEEK
    writer, source = PostWriter(database.writer, WEEK / 50), enumerate(predictions(samples, "kept"))
    for first in range(0, posts, 20_000):
        batch = []
        for number, post in islice(source, min(20_000, posts - first)):
            post["time"] = at = start + WEEK * number / posts
            key, sets = (
                key_of(post["id"]),
                (tuple(post[name]) for name in ("labels", "fine", "tags")),
            )
            fingerprint = key if number % 10 else read_observation(post, at).fingerprint or key
            columns = (round(at * 1000), key, 0, fingerprint, post["group"], post["lang"] or "")
            batch.append(NewPost(*columns, *sets, False, at, post["text"], orjson.dumps(post)))
        with database.writer.transaction():
            writer.append(batch)
    database.close()
    return database.path.stat().st_size


def send(site, source, posts):
    batch = [post | {"time": time.time()} for post in islice(source, posts)]
    site.send("emotions", [(post["id"], orjson.dumps(post)) for post in batch])


def start(site):
    began = time.monotonic()
    client = Client(site.start("dashboard"))
    wait_until(lambda: not client.get("status")["is_catching_up"], 600)
    return client, time.monotonic() - began


def views(site, client, source):
    def timed(route, parameters):
        began = time.monotonic()
        client.text(route, **parameters)
        return 1000 * (time.monotonic() - began)

    def arrive():
        began = time.monotonic()
        for beat in count():
            if is_done.wait(max(0, began + beat / 10 - time.monotonic())):
                return
            send(site, source, ARRIVING_A_SECOND // 10)

    costs, is_done = {}, threading.Event()
    for name, view in VIEWS.items():
        before = cpu_seconds(client.service)
        costs[name] = [timed(*view) for _ in range(2)], cpu_seconds(client.service) - before
    feeder = threading.Thread(target=arrive)
    feeder.start()
    table(
        f"With {ARRIVING_A_SECOND:,} arriving a second", "Median ms", "Worst of 7", "CPU ms, idle"
    )
    for name, view in VIEWS.items():
        waits = [timed(*view) for _ in range(7)]
        row(
            name,
            f"{statistics.median(waits):.0f}",
            f"{max(waits):.0f}",
            f"{500 * costs[name][1]:.0f}",
        )
    is_done.set()
    feeder.join()


def main(data, posts, backlog):
    samples = sample_predictions(data)
    source = predictions(samples, "live")
    with servers() as (kafka, _), new_site(kafka, partitions=8) as site:
        size = fill(site.settings["state_dir"], samples, posts)
        client, _ = start(site)
        views(site, client, source)
        peak = peak_megabytes(client.service)
        client.service.stop()

        client, seconds = start(site)
        starting = cpu_seconds(client.service)
        client.service.stop()
        for _ in range(backlog // 10_000):
            send(site, source, 10_000)
        client, with_backlog = start(site)
        following = cpu_seconds(client.service) - starting
        table(f"With {posts:,} posts kept, in {GROUPS:,} groups", "Measured")
        row("Disk", f"{size / 1e9:.2f} GB")
        row("From a restart to following live", f"{seconds:.1f} s ({starting:.1f} s of CPU)")
        rates = f"{backlog / max(with_backlog - seconds, 0.1):,.0f} a second"
        row(f"A backlog of {backlog:,}", f"{rates} ({backlog / following:,.0f} a CPU-second)")
        row("Peak memory", f"{max(peak, peak_megabytes(client.service)):.0f} MB")


if __name__ == "__main__":
    options = arguments(__doc__, posts=1_000_000, backlog=300_000)
    main(options.data, options.posts, options.backlog)
