"""Posts that left Kafka before a worker read them: counted and logged, as nothing else shows it."""

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge

log = structlog.get_logger()


class Losses:
    def __init__(self, topic: str, registry: CollectorRegistry) -> None:
        self._topic = topic
        self._latest_topic_id: str | None = None
        lost = Counter(
            "emostream_lost_records",
            "Posts gone before they were read",
            ["reason"],
            registry=registry,
        )
        self._removed, self._deleted = lost.labels("retention"), lost.labels("topic_deleted")
        self._recreations = Counter(
            "emostream_topic_recreations", "Times the posts topic began anew", registry=registry
        )
        # A loss is mostly found at the start, and a counter that is born high shows no increase.
        self._found_at = Gauge(
            "emostream_last_loss_timestamp_seconds", "When a loss was found", registry=registry
        )

    def removed(self, partition: int, count: int) -> None:
        log.error(
            "posts were lost: retention removed them before they were read",
            topic=self._topic,
            partition=partition,
            lost=count,
        )
        self._removed.inc(count)
        self._found_at.set_to_current_time()

    def recreated(self, new_id: str | None, unread: int) -> None:
        """`unread` posts are known to have been waiting. Any that came later cannot be counted."""
        if unread or new_id != self._latest_topic_id:
            log.error(
                "the topic was deleted and made again: posts that were unread then are lost",
                topic=self._topic,
                lost_at_least=unread,
            )
            self._deleted.inc(unread)
            self._recreations.inc(new_id != self._latest_topic_id)
            self._found_at.set_to_current_time()
        self._latest_topic_id = new_id

    def truncated(self, partition: int) -> None:
        """The only sign of a new topic on a broker with no ids. Lost replicas look the same."""
        log.error(
            "the partition ends before the group's offset, so posts may be lost: reading it anew",
            topic=self._topic,
            partition=partition,
        )
        self._recreations.inc()
        self._found_at.set_to_current_time()
