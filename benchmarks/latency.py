"""Latency, start-up, idling, scaling and memory of workers on a real broker.

`--only lone` stops after the latency of lone posts.
"""

import gc
import json
import time
from statistics import median

import numpy as np
import psutil

from benchmarks.common import (
    GOEMOTIONS_TEST,
    arguments,
    cpu_seconds,
    distinct,
    labelled,
    machine,
    new_site,
    peak_megabytes,
    row,
    servers,
    table,
    texts_of,
)
from benchmarks.speed import other_languages
from tests.support.posts import jargon
from tests.support.servers import wait_until
from tests.support.site import emostream


def numbered(texts, count):
    """Each lap through the texts adds its own number to them, so that no two posts are copies."""
    laps = (divmod(number, len(texts)) for number in range(count))
    return [
        {"id": str(number), "text": f"{texts[at]} {lap}" if lap else texts[at]}
        for number, (lap, at) in enumerate(laps)
    ]


def start_workers(site, count):
    workers = [site.start("worker") for _ in range(count)]
    wait_until(lambda: all(w.get("/metrics")[1].count('.posts"') == 4 // count for w in workers))
    return workers


def drain_rate(kafka, redis, texts, count):
    """Posts a second of wall time, and the share of the machine that was not the workers'."""
    with new_site(kafka, redis_url=redis.url) as site:
        workers = start_workers(site, count)
        site.send("posts", numbered(texts, 60_000 * count), site.producer(**{"linger.ms": 100}))

        def reading():
            done = sum(worker.metric("emostream_posts_total") for worker in workers)
            return np.array([done, time.monotonic(), sum(map(cpu_seconds, workers))])

        before = reading()
        time.sleep(10)
        posts, seconds, busy = reading() - before
        return posts / seconds, busy / seconds / count


def delays(site, texts, per_second, seconds):
    """From just before `produce` until a consumer has the prediction, in milliseconds."""
    output, producer = site.subscribe("emotions"), site.producer(**{"linger.ms": 0})
    output.everything()
    gc.collect()
    gc.disable()  # This process's own pauses would count as the worker's.
    total, sent_at, found, start = int(per_second * seconds), [], [], time.monotonic()
    while len(found) < total:
        while len(sent_at) < min(total, (time.monotonic() - start) * per_second):
            post = {"id": len(sent_at), "text": texts[len(sent_at) % len(texts)]}
            sent_at.append(time.monotonic())
            producer.produce(site.topics["posts"], json.dumps(post), str(post["id"]))
        fresh = output.poll(0.002)
        found += [time.monotonic() - sent_at[int(record.key())] for record in fresh]
    gc.enable()
    return 1000 * np.array(found)


def agreement(site, workers, path):
    posts = labelled(path)
    site.run("send", path)
    streamed = {p["id"]: p["labels"] for p in site.subscribe("emotions").count(len(posts))}
    direct = [json.loads(line) for line in emostream("classify", path).stdout.split("\n")[:-1]]
    same = sum(streamed[prediction["id"]] == prediction["labels"] for prediction in direct)
    row("GoEmotions test through two workers", f"{same:,} of {len(posts):,} as `classify`")
    waits = []
    for count, feedback in enumerate(jargon(20), 1):
        start = time.monotonic()
        site.send("feedback", [feedback])
        wait_until(lambda n=count: all(w.metric("emostream_table_feedback") == n for w in workers))
        waits.append(time.monotonic() - start)
    row("Feedback reaches both workers", f"{waits[0]:.1f} s, then {max(waits[1:]):.1f} s at worst")


def show_delays(name, found):
    middle, worst = np.percentile(found, [50, 99])
    row(f"Produce to output, {name}", f"median {middle:.0f} ms, 99th {worst:.0f} ms")


def lone_posts(kafka, texts, count):
    """Each follows the last one's output by a random pause, to meet every phase of the timers."""
    with new_site(kafka) as site:
        start_workers(site, 1)
        delays(site, texts, 500, 3)
        output, producer = site.subscribe("emotions"), site.producer(**{"linger.ms": 0})
        output.everything()
        found = []
        for number, pause in enumerate(np.random.default_rng(0).exponential(0.08, count)):
            time.sleep(pause)
            post = json.dumps({"id": number, "text": texts[-1 - number]})
            start = time.monotonic()
            producer.produce(site.topics["posts"], post, str(number))
            assert output.poll(30, most=1)
            found.append(1000 * (time.monotonic() - start))
    show_delays(f"a lone post, of {count:,}", found)
    return found


def main():
    options = arguments(__doc__, backlog=1_000_000, only="")
    texts = distinct(texts_of(options.data / GOEMOTIONS_TEST))
    table(machine(), "Measured")
    with servers() as (kafka, _):
        lone_posts(kafka, texts, 1000)
    if options.only == "lone":
        return
    starts = []
    for _ in range(5):
        start = time.monotonic()
        emostream("classify", "--text", "so scared rn")
        starts.append(time.monotonic() - start)
    row("`classify --text`, start to answer", f"{median(starts):.2f} s")
    with servers() as (kafka, redis):
        with new_site(kafka, redis_url=redis.url) as site:
            agreement(site, start_workers(site, 2), options.data / GOEMOTIONS_TEST)
        (one, one_busy), (two, two_busy) = (drain_rate(kafka, redis, texts, n) for n in (1, 2))
        row("One worker, wall time", f"{one:,.0f} posts/s, using {one_busy:.0%} of a core")
        row("Two workers, wall time", f"{two:,.0f} posts/s ({two / one:.2f}×), {two_busy:.0%} each")
        with new_site(kafka, redis_url=redis.url) as site:
            [worker] = start_workers(site, 1)
            delays(site, texts, 500, 3)
            show_delays(f"{one / 2:,.0f} posts/s", delays(site, texts, one / 2, 15))
            before = cpu_seconds(worker)
            time.sleep(20)
            row("An idle worker", f"{(cpu_seconds(worker) - before) / 20:.1%} of a core")
        with new_site(kafka, partitions=8, redis_url=redis.url) as site:
            posts = numbered(other_languages(options.data) + texts, options.backlog)
            site.send("posts", posts, site.producer(**{"linger.ms": 100}))
            worker = site.start("worker").ready()
            sizes = []
            while worker.metric("emostream_posts_total") < options.backlog / 10:
                time.sleep(2)
                sizes.append(psutil.Process(worker.process.pid).memory_info().rss / 1e6)
            backlog = f"Memory, over a tenth of a backlog of {options.backlog:,}, in 16 languages"
            row(backlog, f"peak {peak_megabytes(worker):.0f} MB; {sizes[1]:.0f} to {sizes[-1]:.0f}")
            start = time.monotonic()
            worker.stop()
            row("SIGTERM under that load", f"{time.monotonic() - start:.1f} s")


if __name__ == "__main__":
    main()
