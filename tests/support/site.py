"""One installation on a broker, with topics of its own, driven from outside as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka import admin as kafka_admin

from tests.support.servers import PASSWORD, wait_until

TOPICS = ("posts", "emotions", "feedback", "dead_letters", "alerts", "reports")
COMMAND = [sys.executable, "-m", "emostream"]


def clean_environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("EMOSTREAM_")}
    return inherited | {f"EMOSTREAM_{name.upper()}": str(value) for name, value in settings.items()}


def emostream(*arguments, stdin=None, **settings):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=clean_environment(**settings),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )


class Service:
    def __init__(self, command, environment, log_path):
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_path.read_text()

    def logged(self, pattern, seconds=60):
        def search():
            has_ended = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not has_ended, self.log
            return found

        return wait_until(search, seconds, f"{pattern} in {self._log_path}")

    @property
    def address(self):
        return self.logged(r"http://127\.0\.0\.1:\d+")[0]

    def get(self, path):
        try:
            with urllib.request.urlopen(self.address + path, timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200, what="/readyz")
        return self

    def metric(self, name):
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(30)


class Subscriber:
    def __init__(self, broker, topic):
        self._consumer = Consumer(
            {
                "bootstrap.servers": broker,
                "group.id": "unused",
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 50,
                "reconnect.backoff.max.ms": 500,
                "log_level": 0,
            }
        )
        listed = wait_until(lambda: self._consumer.list_topics(topic, 30).topics[topic].partitions)
        self.partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in listed]
        self._consumer.assign(self.partitions)
        self.records = []
        self.values = []

    def poll(self, seconds=0.05, most=10_000):
        fresh = [record for record in self._consumer.consume(most, seconds) if not record.error()]
        self.records += fresh
        self.values += [record.value() and json.loads(record.value()) for record in fresh]
        return fresh

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition(self.values):
            assert time.monotonic() < deadline, f"only {len(self.values)} records came"
            self.poll()
        return self.values

    def count(self, count, seconds=60):
        return self.until(lambda values: len(values) >= count, seconds)

    def everything(self):
        return self.count(self.written())

    def written(self):
        return sum(self._consumer.get_watermark_offsets(place, 30)[1] for place in self.partitions)

    def close(self):
        self._consumer.close()


class Site:
    def __init__(self, broker, folder, **settings):
        self.broker, self.folder = broker, folder
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.topics = {topic: f"{self.name}.{topic}" for topic in TOPICS}
        self.settings = {
            "broker": broker,
            "group_id": self.name,
            "registry": folder / "registry",
            "state_dir": folder / f"state-{self.name}",
            "device": "cpu",
            "threads": 1,
            "http_port": 0,
            "session_timeout": 4,
            "topic_partitions": 4,
            **{f"{topic}_topic": name for topic, name in self.topics.items()},
            **settings,
        }
        self.admin = kafka_admin.AdminClient({"bootstrap.servers": broker, "log_level": 0})
        self._producer = self.producer()
        self._services, self._subscribers = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self._services:
            service.stop(signal.SIGKILL)
        for subscriber in self._subscribers:
            subscriber.close()

    def start(self, *arguments, command=COMMAND, **settings):
        log_path = self.folder / f"{arguments[0]}-{len(self._services)}.log"
        environment = clean_environment(**self.settings | settings)
        self._services.append(Service([*command, *map(str, arguments)], environment, log_path))
        return self._services[-1]

    def run(self, *arguments, **settings):
        return emostream(*arguments, **self.settings | settings)

    def create_topics(self, partitions=4, **configs):
        """`configs` gives a topic its own configuration, as in `emotions={...}`."""
        topics = [
            kafka_admin.NewTopic(name, partitions, config=configs.get(topic, {}))
            for topic, name in self.topics.items()
        ]
        for created in self.admin.create_topics(topics).values():
            created.result()

    def recreate_topic(self, topic, partitions=4):
        """Deletes it, and makes it again under the same name."""
        name = self.topics[topic]
        self.admin.delete_topics([name])[name].result()
        self.admin.create_topics([kafka_admin.NewTopic(name, partitions)])[name].result()
        self._producer = self.producer()  # The old one would go on from its sequence numbers.

    def add_partitions(self, topic, total):
        name = self.topics[topic]
        self.admin.create_partitions([kafka_admin.NewPartitions(name, total)])[name].result()
        self._producer = self.producer()

    def remove_records(self, topic, partition, before):
        """As retention does."""
        place = TopicPartition(self.topics[topic], partition, before)
        [removed] = self.admin.delete_records([place]).values()
        removed.result()

    def producer(self, **options):
        defaults = {"bootstrap.servers": self.broker, "enable.idempotence": True, "log_level": 0}
        limits = {"message.max.bytes": 5_000_000, "queue.buffering.max.messages": 0}
        return Producer(defaults | limits | {"linger.ms": 1} | options)

    def send(self, topic, values, producer=None, **options):
        """A dict is sent as JSON with its id as the key, and a pair as a key and a value."""
        producer = self._producer if producer is None else producer
        failures = []
        for item in values:
            if isinstance(item, dict):
                item = (item.get("id"), json.dumps(item))
            key, value = item if isinstance(item, tuple) else (None, item)
            producer.produce(
                self.topics[topic],
                value,
                key,
                on_delivery=lambda error, _: error and failures.append(error),
                **options,
            )
        assert producer.flush(90) == 0
        assert not failures

    def subscribe(self, topic):
        self._subscribers.append(Subscriber(self.broker, self.topics[topic]))
        return self._subscribers[-1]

    def uncommitted(self):
        """How many offsets of the posts topic lie past the group's."""
        consumer = Consumer(
            {"bootstrap.servers": self.broker, "group.id": self.settings["group_id"]}
        )
        listed = consumer.list_topics(self.topics["posts"], 30).topics[self.topics["posts"]]
        places = consumer.committed(
            [TopicPartition(listed.topic, n) for n in listed.partitions], 30
        )
        behind = sum(consumer.get_watermark_offsets(p, 30)[1] - max(p.offset, 0) for p in places)
        consumer.close()
        return behind

    def allow(self, resource, operation, allowed=True):
        """Grants the user `limited` an operation on this site's topics or group, or revokes it."""
        rule = (
            kafka_admin.ResourceType[resource],
            self.name,
            kafka_admin.ResourcePatternType.PREFIXED,
            "User:limited",
            "*",
            kafka_admin.AclOperation[operation],
            kafka_admin.AclPermissionType.ALLOW,
        )
        if allowed:
            changes = self.admin.create_acls([kafka_admin.AclBinding(*rule)])
        else:
            changes = self.admin.delete_acls([kafka_admin.AclBindingFilter(*rule)])
        for change in changes.values():
            change.result()

    def as_limited_user(self, kafka):
        """Settings for a user that may read and write this site's topics, and create none."""
        for rule in (("TOPIC", "READ"), ("TOPIC", "WRITE"), ("GROUP", "READ")):
            self.allow(*rule)
        return sasl_login(kafka, "PLAIN", "limited")


def sasl_login(kafka, mechanism, user="admin"):
    return {
        "broker": kafka.sasl,
        "tls_ca_file": kafka.certificates.ca,
        "sasl_mechanism": mechanism,
        "sasl_username": user,
        "sasl_password": PASSWORD,
    }
