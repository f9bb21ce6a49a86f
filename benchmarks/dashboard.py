"""The dashboard under 5,000 predictions a second in 10,000 groups, and the CrisisLex replays."""

import json
import random
import socket
import time
from urllib.parse import urlsplit

from benchmarks.common import (
    arguments,
    cpu_seconds,
    new_site,
    peak_megabytes,
    row,
    scratch,
    servers,
    table,
)
from tests.support.servers import wait_until
from tests.support.site import emostream

PER_SECOND = 5000
GROUPS = 10_000


def classified(path):
    return emostream("classify", path).stdout.split("\n")[:-1]


def replays(data, kafka):
    table("Replay", "Alerts")
    for path in sorted((data / "crisislex").glob("*.csv")):
        with scratch() as folder:
            (folder / "p.jsonl").write_text("\n".join(classified(path)))
            alerts = map(json.loads, emostream("surges", folder / "p.jsonl").stdout.splitlines())
        row(path.stem, "; ".join(f"{a['emotion'] or a['kind']} {a['time']}" for a in alerts))
    with new_site(kafka, partitions=8) as site:
        site.start("worker").ready()
        site.start("dashboard").logged("listening")
        site.run("send", data / "crisislex/boston_bombings.csv")
        first = site.subscribe("alerts").count(1)[0]
        row("boston_bombings through Kafka", f"first: {first['emotion']} {first['time']}")


def load(data, kafka, seconds):
    samples = [json.loads(line) for line in classified(data / "crisislex/sandy_hurricane.csv")]
    rng = random.Random(0)
    with new_site(kafka, partitions=8) as site:
        dashboard = site.start("dashboard")
        wait_until(lambda: not json.loads(dashboard.get("/api/overview")[1])["catching_up"])
        before, start, waits = cpu_seconds(dashboard), time.monotonic(), []
        stalled = socket.create_connection(("127.0.0.1", urlsplit(dashboard.address).port))
        for beat in range(seconds * 5):
            time.sleep(max(0, start + beat / 5 - time.monotonic()))
            batch = [
                (sample := rng.choice(samples))
                | {
                    "id": f"{beat}-{n}",
                    "time": time.time(),
                    "group": f"g{rng.randrange(GROUPS)}",
                    "author": f"a{rng.randrange(10**6)}",
                    "text": f"{sample['text']} {beat} {n}",
                }
                for n in range(PER_SECOND // 5)
            ]
            site.send("emotions", batch)
            if beat == 100:  # A browser that asks for everything, and never reads it.
                stalled.sendall(b"GET /api/export HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if beat % 10 == 0:
                sent_at, wanted = time.monotonic(), (beat + 1) * len(batch)
                wait_until(lambda n=wanted: json.loads(dashboard.get("/api/posts")[1])["last"] >= n)
                waits.append(time.monotonic() - sent_at)
                dashboard.get("/api/overview")
        elapsed = time.monotonic() - start
        table(f"{PER_SECOND * seconds / elapsed:,.0f} a second for {seconds} s", "Measured")
        row("CPU", f"{(cpu_seconds(dashboard) - before) / elapsed:.0%} of a core")
        row("Peak memory", f"{peak_megabytes(dashboard):.0f} MB")
        row("From the topic to the page's API", f"{max(waits):.2f} s at worst")
        row("Alerts", len(site.subscribe("alerts").everything()))
        stalled.close()


if __name__ == "__main__":
    options = arguments(__doc__, seconds=90)
    with servers() as (broker, _):
        load(options.data, broker, options.seconds)
        replays(options.data, broker)
