"""`emostream classify` on each file format beside the worker, and its peak memory on a large file.

Rates are posts per CPU-second on one thread, at the best of three runs, less the time that the
command takes to start.
"""

import csv
import json
import os
import subprocess
import time
from functools import partial
from types import SimpleNamespace

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import (
    FILES,
    GOEMOTIONS_TEST,
    arguments,
    distinct,
    peak_megabytes,
    row,
    scratch,
    servers,
    table,
    texts_of,
)
from benchmarks.speed import WARM_UP, through_kafka
from emostream.sources.opening import zstd
from tests.support.posts import write_jsonl
from tests.support.schema_registry import SchemaRegistry
from tests.support.site import COMMAND

ROUNDS = 3


def write_csv(path, posts, encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, ["id", "created_at", "text"])
        writer.writeheader()
        writer.writerows(posts)


def write_xlsx(path, posts):
    book = openpyxl.Workbook()
    for cells in [posts[0].keys(), *(post.values() for post in posts)]:
        book.active.append(list(cells))
    book.save(path)


WRITERS = {
    "posts.jsonl": write_jsonl,
    "posts.jsonl.zst": lambda path, posts: path.write_bytes(
        zstd.compress("\n".join(map(json.dumps, posts)).encode())
    ),
    "posts.json": lambda path, posts: path.write_text(json.dumps(posts)),
    "posts.csv": write_csv,
    "utf-16.csv": lambda path, posts: write_csv(path, posts, "utf-16"),
    "posts.xlsx": write_xlsx,
    "posts.parquet": lambda path, posts: pq.write_table(pa.Table.from_pylist(posts), path),
}


def as_post(number, text):
    return {"id": f"p{number}", "created_at": "2026-03-03T08:15:00Z", "text": text}


def classifying(path):
    command = [*COMMAND, "classify", "--threads", "1", "--device", "cpu", path]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def seconds_to_classify(path):
    runs = [os.wait4(classifying(path).pid, 0) for _ in range(ROUNDS)]
    assert all(status == 0 for _, status, _ in runs)
    return min(usage.ru_utime + usage.ru_stime for _, _, usage in runs)


def megabytes_to_classify(path):
    """Sampled, because the peak that `wait4` gives counts this process's size at the fork."""
    run, peak = SimpleNamespace(process=classifying(path)), 0
    while run.process.poll() is None:
        peak = max(peak, peak_megabytes(run))
        time.sleep(0.05)
    assert run.process.returncode == 0
    return peak


def formats(posts, folder):
    table(f"{len(posts):,} posts", "Posts/s", "Of the worker's", "Reading a post", "Start")
    with servers() as (kafka, redis), SchemaRegistry() as registry:

        def kafka_rate(encode):
            runs = (
                through_kafka(kafka, redis, posts, encode, schema_registry_url=registry.url)
                for _ in range(ROUNDS)
            )
            return len(posts) / min(seconds for seconds, _ in runs)

        worker_rate = kafka_rate(json.dumps)
        row("The worker, JSON", f"{worker_rate:,.0f}", "1.00", "", "")
        for kind in ("Avro", "Protobuf"):
            rate = kafka_rate(partial(registry.encode, kind.lower()))
            row(f"The worker, {kind}", f"{rate:,.0f}", f"{rate / worker_rate:.2f}", "", "")
    warm_up = [as_post(-number, text) for number, text in enumerate(WARM_UP, 1)]
    for name, write in WRITERS.items():
        write(path := folder / name, warm_up)
        start = seconds_to_classify(path)
        list(FILES.read_events(path))  # Imports the format's library before the clock starts.
        write(path, warm_up + posts)
        rate = len(posts) / (seconds_to_classify(path) - start)
        before = time.process_time()
        assert sum(1 for _ in FILES.read_events(path)) == len(warm_up + posts)
        reading = f"{1e6 * (time.process_time() - before) / len(posts):.1f} µs"
        row(f"`{name}`", f"{rate:,.0f}", f"{rate / worker_rate:.2f}", reading, f"{start:.2f} s")


def memory(rows, folder):
    table("Rows of CSV", "Peak memory")
    for count in (rows // 10, rows):
        write_csv(folder / "large.csv", (as_post(n, f"scared {n}") for n in range(count)))
        row(f"{count:,}", f"{megabytes_to_classify(folder / 'large.csv'):.0f} MB")


if __name__ == "__main__":
    options = arguments(__doc__, rows=200_000)
    texts = distinct(texts_of(options.data / GOEMOTIONS_TEST))
    with scratch() as folder:
        memory(options.rows, folder)
        formats([as_post(number, text) for number, text in enumerate(texts)], folder)
