"""A record as it was read from a topic."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from aiokafka import ConsumerRecord


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    """In milliseconds since the epoch."""
    key: bytes | None
    value: bytes | None
    """None for a tombstone."""
    headers: Sequence[tuple[str, bytes]] = ()

    @property
    def position(self) -> str:
        """Stands in for a missing id, and is the same on every redelivery."""
        return f"{self.topic}:{self.partition}:{self.offset}"


def as_records(fetched: Iterable[ConsumerRecord]) -> list[Record]:
    return [
        Record(r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers)
        for r in fetched
    ]
