"""The worker's Prometheus metrics. They are updated by the batch, never by the post."""

import time
from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from emostream.serving.live_model import LiveModel
from emostream.stream.posts import Outcomes

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self, model: LiveModel) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_ModelCollector(model))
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

    def count_batch(self, records: Sequence[Any], outcomes: Outcomes, seconds: float) -> None:
        predictions = outcomes.predictions
        for counter, names in (
            (self.posts, [prediction.status for prediction in predictions]),
            (self.labels, chain.from_iterable([prediction.labels for prediction in predictions])),
            (self.members, chain.from_iterable([prediction.members for prediction in predictions])),
        ):
            for name, count in Tally(names).items():
                counter.labels(name).inc(count)
        self.skipped.inc(outcomes.skipped)
        self.dead_letters.labels(records[0].topic).inc(len(outcomes.rejections))
        self.batch_size.observe(len(records))
        self.batch_seconds.observe(seconds)
        self.latency.observe(max(0, time.time() - min(r.timestamp for r in records) / 1000))


class _ModelCollector(Collector):
    def __init__(self, model: LiveModel) -> None:
        self._model = model

    def collect(self) -> Iterator[GaugeMetricFamily]:
        keeper = self._model.keeper
        classifier = keeper.classifier
        info = GaugeMetricFamily("emostream_model_info", "The model serving", labels=["version"])
        info.add_metric([classifier.version], 1)
        yield info
        for name, meaning, value in (
            ("model_load_failures", "Promoted models that did not load", self._model.failed_loads),
            (
                "table_age_seconds",
                "Since the table was last in step",
                time.time() - keeper.synced_at,
            ),
            ("table_feedback", "Feedback ids in the table", len(classifier.ledger)),
            ("table_recalibration", "From 0 to 1", classifier.table.recalibration.strength),
            ("redis_up", "0 while Redis fails", keeper.redis_is_up),
        ):
            yield GaugeMetricFamily(f"emostream_{name}", meaning, value=value)
