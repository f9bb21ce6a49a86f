"""Load with faults in seeded random order, and then an account of every record."""

import json
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import redis as redis_client

from tests.support.posts import jargon, posts
from tests.support.servers import wait_until

FAULTY_WORKER = [sys.executable, str(Path(__file__).with_name("faulty_worker.py"))]


class Soak:
    """Restarts any worker that exits, as Kubernetes or Compose would."""

    def __init__(self, site, kafka, redis, seed):
        self.site, self.kafka, self.redis = site, kafka, redis
        self.rng = random.Random(seed)
        site.create_topics()
        self._break_file = site.folder / "break"
        self._settings = site.as_limited_user(kafka) | {
            "redis_url": redis.url,
            "test_break_file": self._break_file,
        }
        self.workers = [self._new_worker(), self._new_worker()]
        self.expected = {"prediction": set(), "dead letter": set(), "skip": set()}
        self.feedback = {}
        self._output = site.subscribe("emotions")
        self._letters = site.subscribe("dead_letters")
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
        return self._account() | {"faults": order}

    def _records(self, step, count):
        records = []
        for post in posts(count, seed=step, prefix=f"s{step}-"):
            outcome, value = "prediction", json.dumps(post)
            if (luck := self.rng.random()) < 0.02:
                outcome, value = "skip", '{"delete": {"status": {"id": 1}}}'
            elif luck < 0.04:
                outcome, value = "dead letter", value[:-9]
            elif luck < 0.0405:
                outcome, value = "dead letter", "POISON"
            self.expected[outcome].add(post["id"])
            records.append((post["id"], value))
        return records

    def _send(self, share):
        count = int(len(self._pending) * share)
        self.site.send("posts", self._pending[:count])
        del self._pending[:count]

    def _revise_feedback(self):
        """New ids, replacements and withdrawals."""
        for lesson in self.rng.sample(jargon(200, self.rng.random()), 20):
            withdrawn = self.rng.random() < 0.2
            self.feedback[lesson["id"]] = None if withdrawn else lesson
            self.site.send("feedback", [(lesson["id"], None) if withdrawn else lesson])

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

    def _account(self):
        def keys(subscriber):
            subscriber.poll()
            return Counter(record.key().decode() for record in subscriber.records)

        def is_complete():
            return (
                self._all_running()
                and keys(self._output).keys() >= self.expected["prediction"]
                and keys(self._letters).keys() >= self.expected["dead letter"]
            )

        wait_until(is_complete, 300, "every record")
        # A killed worker's count of skips dies with it, so skips are shown by what is committed.
        wait_until(lambda: self._all_running() and not self.site.uncommitted(), what="commits")
        held = sum(lesson is not None for lesson in self.feedback.values())
        wait_until(lambda: {w.metric("emostream_table_feedback") for w in self.workers} == {held})
        self._output.everything()
        self._letters.everything()
        predictions, letters = keys(self._output), keys(self._letters)
        assert predictions.keys() == self.expected["prediction"]
        assert letters.keys() == self.expected["dead letter"]
        duplicates = predictions.total() + letters.total() - len(predictions) - len(letters)
        counts = {outcome: len(ids) for outcome, ids in self.expected.items()}
        return counts | {"duplicates": duplicates, "feedback ids held": held}
