"""Load with faults in seeded random order, and then an account of every record."""

import json
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import redis as redis_client
from confluent_kafka import OFFSET_END

from tests.support.posts import cases, jargon, posts
from tests.support.servers import wait_until

FAULTY_WORKER = [sys.executable, str(Path(__file__).with_name("faulty_worker.py"))]

[LIKE] = [case["value"] for case in cases("records") if case["name"] == "Jetstream like"]


class Account(NamedTuple):
    faults: list
    sent: Counter
    """Records by the outcome that each should have."""
    missing: set
    unexpected: set
    reported_lost: int
    """By the workers' own metric."""
    duplicates: int

    def check(self):
        assert not self.missing, sorted(self.missing)[:20]
        assert not self.unexpected, sorted(self.unexpected)[:20]
        assert self.reported_lost == self.sent["lost"], (self.reported_lost, self.sent["lost"])


class Soak:
    """Restarts any worker that exits, as Kubernetes or Compose would."""

    def __init__(self, site, kafka, redis, registry, seed):
        self.site, self.kafka, self.redis, self.registry = site, kafka, redis, registry
        self.rng = random.Random(seed)
        self._partitions, self._schema_version = 4, 1
        site.create_topics(self._partitions)
        self._break_file = site.folder / "break"
        self._settings = site.as_limited_user(kafka) | {
            "redis_url": redis.url,
            "schema_registry_url": registry.url,
            "start_from": "latest",
            "test_break_file": self._break_file,
        }
        self.workers = [self._new_worker(), self._new_worker()]
        self.expected = {}
        self.reported_lost = 0
        self.feedback = {}
        self._pending = []
        self.faults = {
            "kill -9": lambda: self._stop_one(signal.SIGKILL),
            "SIGTERM": lambda: self._stop_one(signal.SIGTERM),
            "join and leave": self._join_and_leave,
            "broker restart": self._restart_broker,
            "rejected send": lambda: self._revoke("TOPIC", "WRITE"),
            "lost authorization": lambda: self._revoke("GROUP", "READ"),
            "error in a batch": self._break_model,
            "offset gaps": self._abort_transaction,
            "Redis down": self._restart_redis,
            "Redis slow": self._freeze_redis,
            "Redis flushed": self._flush_redis,
            "retention": self._outrun_retention,
            "topic made again": self._recreate_topic,
            "restart from latest": self._restart_from_latest,
            "Schema Registry down": self._stop_registry,
        }

    def run(self, records, faults):
        names = list(self.faults) * -(-faults // len(self.faults))
        order = self.rng.sample(names[:faults], faults)
        for step, name in enumerate(order):
            wait_until(self._all_running, 120, "the workers")
            self._pending = self._records(step, -(-records // faults))
            self._send(0.5)
            self._revise_feedback()
            self.faults[name]()
            self._send(1)
        return self._account(order)

    def _records(self, step, count):
        records = []
        for post in posts(count, seed=step, prefix=f"s{step}-"):
            outcome, value = "prediction", json.dumps(post)
            if (luck := self.rng.random()) < 0.01:
                outcome, value = "skip", LIKE
            elif luck < 0.02:
                outcome, value = "deletion", None
            elif luck < 0.04:
                outcome, value = "dead letter", value[:-9]
            elif luck < 0.0405:
                outcome, value = "dead letter", "POISON"
            self.expected[post["id"]] = outcome
            records.append((post["id"], value))
        return records

    def _send(self, share):
        count = int(len(self._pending) * share)
        self.site.send("posts", self._pending[:count])
        del self._pending[:count]

    def _revise_feedback(self):
        """New ids, replacements and withdrawals."""
        for label in self.rng.sample(jargon(200, self.rng.random()), 20):
            withdrawn = self.rng.random() < 0.2
            self.feedback[label["id"]] = None if withdrawn else label
            self.site.send("feedback", [(label["id"], None) if withdrawn else label])

    def _new_worker(self):
        return self.site.start("worker", command=FAULTY_WORKER, **self._settings)

    def _all_running(self):
        self.workers = [w if w.process.poll() is None else self._new_worker() for w in self.workers]
        return all('"ready"' in worker.log for worker in self.workers)

    def _stop_one(self, how):
        self.rng.choice(self.workers).stop(how)

    def _join_and_leave(self):
        visitor = self._new_worker().ready()
        self._send(0.5)
        visitor.stop()

    def _restart_broker(self):
        self.kafka.restart()

    def _await_exit(self):
        self._send(0.5)
        wait_until(lambda: any(w.process.poll() == 1 for w in self.workers), what="a failure")

    def _revoke(self, resource, operation):
        self.site.allow(resource, operation, allowed=False)
        time.sleep(0.3)
        self._await_exit()
        self.site.allow(resource, operation)

    def _break_model(self):
        self._break_file.touch()
        self._await_exit()
        self._break_file.unlink()

    def _abort_transaction(self):
        producer = self.site.producer(**{"transactional.id": self.site.name})
        producer.init_transactions()
        producer.begin_transaction()
        self.site.send("posts", posts(200, prefix="aborted"), producer)
        producer.abort_transaction()

    def _restart_redis(self):
        self.redis.stop()
        self._revise_feedback()
        time.sleep(1)
        self.redis.start()

    def _freeze_redis(self):
        self.redis.process.send_signal(signal.SIGSTOP)
        self._revise_feedback()
        time.sleep(4.5)
        self.redis.process.send_signal(signal.SIGCONT)

    def _flush_redis(self):
        with redis_client.from_url(self.redis.url) as client:
            client.flushall()

    def _drain(self):
        """Until all is committed. A worker holds back bad records until it has read a post."""
        self._send(1)
        for partition in range(self._partitions):
            self._send_posts(1, "prediction", partition)
        wait_until(lambda: self._all_running() and not self.site.uncommitted(), 300, "commits")

    def _send_posts(self, count, outcome, partition):
        sent = posts(count, prefix=f"x{len(self.expected)}-")
        self.expected |= {post["id"]: outcome for post in sent}
        self.site.send("posts", sent, partition=partition)

    def _stop_all(self):
        for worker in self.workers:
            assert worker.stop() == 0

    def _total(self, metric):
        return sum(worker.metric(metric) for worker in self.workers)

    def _outrun_retention(self):
        self._drain()
        self._stop_all()
        self._send_posts(300, "lost", partition=0)
        self.site.remove_records("posts", 0, before=OFFSET_END)
        self._send_posts(300, "prediction", partition=0)
        self._drain()
        self.reported_lost += self._total("emostream_lost_records_total")

    def _recreate_topic(self):
        self._drain()
        before = self._total("emostream_topic_recreations_total")
        self.site.recreate_topic("posts", self._partitions)
        self._send_posts(300, "prediction", partition=0)
        wait_until(lambda: self._total("emostream_topic_recreations_total") > before)

    def _restart_from_latest(self):
        """Posts come while no worker runs, some to a partition that the group has never read."""
        self._stop_all()
        self._partitions += 1
        self.site.add_partitions("posts", self._partitions)
        self._send_posts(40, "prediction", partition=self._partitions - 1)

    def _stop_registry(self):
        self._schema_version += 1  # Workers have the earlier schemas in their caches.
        sent = posts(50, prefix=f"avro{self._schema_version}-")
        encoded = [(p["id"], self.registry.encode("avro", p, self._schema_version)) for p in sent]
        self.expected |= {post["id"]: "prediction" for post in sent}
        self.registry.stop()
        self.site.send("posts", encoded)
        wait_until(lambda: any(self.registry.url in w.get("/readyz")[1] for w in self.workers))
        self.registry.start()

    def _account(self, faults):
        """Read only once all is committed, so that a commit ahead of its output shows as a gap."""
        self._drain()
        held = sum(label is not None for label in self.feedback.values())
        wait_until(lambda: {w.metric("emostream_table_feedback") for w in self.workers} == {held})
        output, letters = self.site.subscribe("emotions"), self.site.subscribe("dead_letters")
        outcomes = [
            "deletion" if prediction["status"] == "deleted" else "prediction"
            for prediction in output.everything()
        ] + ["dead letter"] * len(letters.everything())
        keys = [record.key().decode() for record in output.records + letters.records]
        found = set(zip(keys, outcomes, strict=True))
        wanted = {item for item in self.expected.items() if item[1] not in ("skip", "lost")}
        sent = Counter(self.expected.values())
        return Account(
            faults, sent, wanted - found, found - wanted, self.reported_lost, len(keys) - len(found)
        )
