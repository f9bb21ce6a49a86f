"""The dashboard with many posts kept: its views under traffic, a restart, and how fast it follows.

The default size needs 5 GB of disk. `--posts` makes it smaller.
"""

import random
import statistics
import threading
import time
from itertools import count, islice

import numpy as np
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
from emostream.dashboard.store.segments import CAPACITY, COLUMNS, Segment, key_of, segments
from emostream.records import to_json
from tests.dashboard.support import Client
from tests.support.servers import wait_until

WEEK = 6.9 * 86_400
SEGMENT_POSTS = 31_250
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


def predictions(samples, groups, prefix):
    """Endless. Each has its own id and author, and nine in ten a word that no other has."""
    rng = random.Random(prefix)
    for number in count():
        sample = rng.choice(samples)
        yield sample | {
            "id": f"{prefix}-{number}",
            "group": f"g{rng.randrange(groups)}",
            "author": f"a{rng.randrange(10**6)}",
            "text": f"{rng.getrandbits(40):x} {sample['text']}" if number % 10 else sample["text"],
        }


def fill(folder, topic, source, posts):
    """One segment is written as usual, and copied to later times under new ids and fingerprints."""
    database, rng = Database(folder, topic), np.random.default_rng(0)
    db, copies = database.writer, -(-posts // SEGMENT_POSTS)
    start, shift = time.time() - WEEK, round(1000 * WEEK / copies)
    db.execute("PRAGMA journal_mode = OFF")
    batch = []
    for number, post in enumerate(islice(source, SEGMENT_POSTS)):
        post["time"] = at = start + shift / 1000 * number / SEGMENT_POSTS
        keys = (key_of(post["id"]), 0, read_observation(post, at).fingerprint)
        sets = (tuple(post[name]) for name in ("labels", "fine", "tags"))
        columns = (round(at * 1000), *keys, post["group"], post["lang"] or "", *sets, False)
        batch.append(NewPost(*columns, at, post["text"], orjson.dumps(post)))
    with db.transaction():
        writer = PostWriter(db, WEEK)
        writer.append(batch)
        writer.seal()
        # Or the first live post would look like a model swap.
        db.insert("INSERT INTO models", [(post["model"], start, start, 0)])
    [first], postings_end = segments(db), db.value("SELECT max(id) + 1 FROM postings")
    is_repost = np.arange(first.size) % 10 == 0
    for copy in range(1, copies):
        with db.transaction():
            segment = Segment.create(db, start + copy * shift / 1000)
            columns = {name: first.read(db, name) for name in COLUMNS}
            keys = rng.integers(2**63, size=first.size)
            fingerprints = np.where(is_repost, columns["fingerprint"], keys)
            times = columns["time"] + copy * shift
            for name, values in (
                columns | {"time": times, "key": keys, "fingerprint": fingerprints}
            ).items():
                segment.write(db, name, 0, values)
            segment.size = first.size
            segment.save(db)
            segment.seal(db)
            db.execute(
                "INSERT INTO posts SELECT seq + ?, time + ?, fingerprint, record "
                "FROM posts WHERE seq < ?",
                (copy * CAPACITY, copy * shift, first.first_seq + CAPACITY),
            )
            db.execute(
                "INSERT INTO postings SELECT id + ?, words, ends, positions "
                "FROM postings WHERE id < ?",
                (copy * postings_end // 2, postings_end),
            )
    database.close()
    return database.path.stat().st_size


def send(site, source, posts):
    batch = [post | {"time": time.time()} for post in islice(source, posts)]
    site.send("emotions", [(post["id"], orjson.dumps(post)) for post in batch])


def start(site):
    began = time.monotonic()
    client = Client(site.start("dashboard"))
    while client.get("status")["is_catching_up"]:
        time.sleep(0.25)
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


def main(data, posts, backlog, groups):
    samples = sample_predictions(data)
    kept, source = (predictions(samples, groups, prefix) for prefix in ("kept", "live"))
    with servers() as (kafka, _), new_site(kafka, partitions=8) as site:
        size = fill(site.settings["state_dir"], site.topics["emotions"], kept, posts)
        client, _ = start(site)
        views(site, client, source)
        wait_until(lambda: not client.get("status")["lag_records"], 600)
        peak = peak_megabytes(client.service)
        client.service.stop()

        client, seconds = start(site)
        starting = cpu_seconds(client.service)
        client.service.stop()
        for _ in range(backlog // 10_000):
            send(site, source, 10_000)
        client, with_backlog = start(site)
        following = cpu_seconds(client.service) - starting
        table(f"With {posts:,} posts kept, in {groups:,} groups", "Measured")
        row("Disk", f"{size / 1e9:.2f} GB")
        row("From a restart to following live", f"{seconds:.1f} s ({starting:.1f} s of CPU)")
        rates = f"{backlog / max(with_backlog - seconds, 0.1):,.0f} a second"
        row(f"A backlog of {backlog:,}", f"{rates} ({backlog / following:,.0f} a CPU-second)")
        row(
            "Peak memory", f"{peak:.0f} MB in the views, {peak_megabytes(client.service):.0f} after"
        )


if __name__ == "__main__":
    options = arguments(__doc__, posts=5_000_000, backlog=300_000, groups=10_000)
    main(options.data, options.posts, options.backlog, options.groups)
