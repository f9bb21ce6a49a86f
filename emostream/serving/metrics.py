"""Prometheus metrics of the serving model and its feedback."""

import time
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from emostream.serving.live_model import LiveModel


class ModelCollector(Collector):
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
