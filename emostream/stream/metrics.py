"""The worker's Prometheus metrics. They are updated by the batch, never by the post."""

import time
from collections import Counter as Tally
from itertools import chain
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from emostream.serving.live_model import LiveModel
from emostream.serving.metrics import ModelCollector
from emostream.stream.posts import Outcomes

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self, model: LiveModel) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(ModelCollector(model))
        ours: dict[str, Any] = {"namespace": "emostream", "registry": self.registry}
        self.posts = Counter("posts", "Predictions written", ["status"], **ours)
        self.skipped = Counter("skipped", "Records that are not posts", **ours)
        self.dead_letters = Counter("dead_letters", "Records rejected", ["topic"], **ours)
        self.feedback = Counter("feedback", "Feedback records accepted", **ours)
        self.labels = Counter("labels", "Labels given", ["label"], **ours)
        self.members = Counter("members_chosen", "Times a member was selected", ["member"], **ours)
        self.lag = Gauge("lag_records", "Records waiting", ["topic", "partition"], **ours)
        self.ready = Gauge("ready", "1 while /readyz passes", **ours)
        self.batch_size = Histogram(
            "batch_records", "Records in a batch", buckets=[4**n for n in range(7)], **ours
        )
        self.batch_seconds = Histogram(
            "batch_seconds", "From a fetch to its confirmed outputs", buckets=_SECONDS, **ours
        )
        self.latency = Histogram(
            "latency_seconds",
            "From the Kafka timestamp of a batch's oldest record to its confirmed output",
            buckets=_SECONDS,
            **ours,
        )

    def count_batch(self, outcomes: Outcomes, seconds: float) -> None:
        records, predictions = outcomes.records, outcomes.predictions()
        for counter, names in (
            (self.posts, [prediction.status for prediction in predictions]),
            (self.labels, chain.from_iterable([prediction.labels for prediction in predictions])),
            (self.members, chain.from_iterable([prediction.members for prediction in predictions])),
        ):
            for name, count in Tally(names).items():
                counter.labels(name).inc(count)
        self.skipped.inc(outcomes.outgoing.count(None))
        self.dead_letters.labels(records[0].topic).inc(len(outcomes.rejections()))
        self.batch_size.observe(len(records))
        self.batch_seconds.observe(seconds)
        self.latency.observe(max(0, time.time() - min(r.timestamp for r in records) / 1000))
