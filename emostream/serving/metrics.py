"""Prometheus metrics of the serving model and its feedback."""

import time
from collections.abc import Iterable, Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from emostream.feedback.report import FeedbackReport
from emostream.serving.live_model import LiveModel


class ModelCollector(Collector):
    def __init__(self, model: LiveModel) -> None:
        self._model = model

    def collect(self) -> Iterator[GaugeMetricFamily]:
        model, follower = self._model, self._model.follower
        classifier, report = follower.classifier, follower.report
        yield _gauges("model_info", "The model serving", ["version"], [([classifier.version], 1)])
        age = time.time() - follower.synced_at if model.follows_feedback else 0
        for name, meaning, value in (
            ("model_load_failures", "Promoted models that did not load", model.failed_loads),
            ("table_age_seconds", "Since the table was last in step", age),
            ("table_feedback", "Feedback ids in force", len(classifier.feedback)),
            (
                "table_recalibration",
                "1 while all scores are shifted",
                report and report.shifted,
            ),
            (
                "feedback_moved_share",
                "Of posts, by changed labels",
                report and report.moved,
            ),
            ("feedback_tags", "Tags in use", report and len(report.tags)),
            ("redis_up", "0 while Redis fails", not model.cache or model.cache.is_up),
        ):
            yield GaugeMetricFamily(f"emostream_{name}", meaning, value=value or 0)
        if report:
            yield from _score_metrics(report)


def _score_metrics(report: FeedbackReport) -> Iterator[GaugeMetricFamily]:
    """A rate that rests on too few posts is left out."""
    rows = [
        ([posts, label], of_label, scores.enough and of_label.enough)
        for posts, scores in report.scores.items()
        for label, of_label in scores.labels.items()
    ]
    counts = [(names, of_label.posts) for names, of_label, _ in rows]
    yield _gauges("feedback_scored_posts", "Labelled posts scored", ["posts", "label"], counts)
    for rate in ("precision", "recall"):
        values = [
            ([*names, scorer], getattr(getattr(of_label, scorer), rate))
            for names, of_label, is_enough in rows
            for scorer in ("model", "feedback")
            if is_enough
        ]
        meaning = "On labelled posts, each scored before it was learned"
        yield _gauges(f"feedback_{rate}", meaning, ["posts", "label", "scorer"], values)


def _gauges(
    name: str,
    meaning: str,
    labels: Sequence[str],
    values: Iterable[tuple[Sequence[str], float | None]],
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"emostream_{name}", meaning, labels=labels)
    for names, value in values:
        if value is not None:
            family.add_metric(names, value)
    return family
