"""Topics' ids and partition counts.

Only its id tells a topic from one of the same name that was deleted. Ids come with version 10 of
the Metadata request (Kafka 2.8), and aiokafka stops at version 5, so that version is defined here.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

_STRING = CompactString("utf-8")
_UUID = Schema(("high", Int64), ("low", Int64))
_TAGS = ("tags", TaggedFields)


class TopicInfo(NamedTuple):
    id: str | None
    """None on a broker that gives topics no ids."""
    partitions: int


async def describe_topics(
    consumer: AIOKafkaConsumer, topics: Iterable[str]
) -> dict[str, TopicInfo]:
    """Those of `topics` that exist and are visible to this user. It never creates one.

    Raises `KafkaError` if the broker that was asked does not answer.
    """
    client = consumer._client
    # On a connection of its own, or it would wait behind a long fetch or a rebalance.
    response = await client.send(client.get_random_node(), _MetadataRequest(topics), group="ids")
    return {
        topic["topic"]: TopicInfo(_hex(topic.get("id", {})), len(topic["partitions"]))
        for topic in response.to_object()["topics"]
        if topic["partitions"]
    }


def is_another_topic(known_id: str | None, current_id: str | None) -> bool:
    return None not in (known_id, current_id) and known_id != current_id


def _hex(uuid: dict[str, int]) -> str | None:
    return "".join(f"{half % 2**64:016x}" for half in uuid.values()) if any(uuid.values()) else None


class _ResponseV10(Response):
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(
                ("node_id", Int32), ("host", _STRING), ("port", Int32), ("rack", _STRING), _TAGS
            ),
        ),
        ("cluster_id", _STRING),
        ("controller_id", Int32),
        (
            "topics",
            CompactArray(
                ("error_code", Int16),
                ("topic", _STRING),
                ("id", _UUID),
                ("is_internal", Boolean),
                (
                    "partitions",
                    CompactArray(
                        ("error_code", Int16),
                        ("partition", Int32),
                        ("leader", Int32),
                        ("leader_epoch", Int32),
                        ("replicas", CompactArray(Int32)),
                        ("isr", CompactArray(Int32)),
                        ("offline_replicas", CompactArray(Int32)),
                        _TAGS,
                    ),
                ),
                ("authorized_operations", Int32),
                _TAGS,
            ),
        ),
        ("authorized_operations", Int32),
        _TAGS,
    )


class _RequestV10(RequestStruct):
    API_KEY = 3
    API_VERSION = 10
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _ResponseV10
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _UUID), ("topic", _STRING), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class _MetadataRequest(Request[MetadataRequest_v4 | _RequestV10]):
    API_KEY = 3

    def __init__(self, topics: Iterable[str]) -> None:
        self._topics = list(topics)

    def build(self, version: Any) -> Any:
        if version is MetadataRequest_v4:
            return version(self._topics, False)
        return version([((0, 0), topic, {}) for topic in self._topics], False, False, False, {})
