"""A Kafka-protocol broker inside this process, for the demo: librdkafka's test broker.

It keeps only about 5 MB a partition, in memory, so it is no place for real traffic.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yields its address, on a free loopback port."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = host.list_topics(timeout=10).brokers.values()
    yield f"{broker.host}:{broker.port}"
    del host
