"""What is written, and how the feedback topic keeps it."""

import asyncio
import json
import time

import pytest

from emostream.kafka.publisher import Outgoing, feedback_record, open_publisher
from emostream.kafka.reading import open_reader
from emostream.kafka.topics import FEEDBACK_CONFIG, ensure_topics, topic_config
from emostream.records import Feedback
from emostream.settings import load_settings
from emostream.stream.retention import ROLL_KEY, retention_warning, roll_quiet_segments
from tests.support.servers import wait_until

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]  # In the order of their numbers in Kafka.


def segments(kafka, topic):
    return sorted((kafka.folder / "data").glob(f"{topic}-0/*.log"))


def test_each_compression_is_what_the_broker_stores(site, kafka):
    site.create_topics(1)

    async def publish(topic, codec):
        async with open_publisher(load_settings(**site.settings, compression=codec)) as publisher:
            await publisher.publish([Outgoing(topic, json.dumps("calm " * 500).encode())])

    for number, (codec, topic) in enumerate(zip(CODECS, site.topics, strict=False)):
        asyncio.run(publish(site.topics[topic], codec))
        assert site.subscribe(topic).count(1) == ["calm " * 500]
        [segment] = segments(kafka, site.topics[topic])
        assert segment.read_bytes()[22] & 7 == number  # The low bits of the batch's attributes.


def test_the_feedback_topic_is_created_compacted(site):
    settings, topic = load_settings(**site.settings), site.topics["feedback"]
    asyncio.run(ensure_topics(settings, topic))
    config = wait_until(lambda: asyncio.run(topic_config(settings, topic)))
    assert config.items() >= FEEDBACK_CONFIG.items()
    assert retention_warning(topic, config) is None


def test_withdrawn_text_leaves_a_topic_that_nobody_writes_to(site, kafka):
    hurried = FEEDBACK_CONFIG | {"segment.ms": "500", "max.compaction.lag.ms": "500"}
    site.create_topics(1, feedback=hurried)
    settings, topic = load_settings(**site.settings), site.topics["feedback"]
    site.send("feedback", [("kept", "a label"), ("gone", "a private text"), ("gone", None)])
    time.sleep(0.6)

    async def keys():
        async with open_reader(settings, topic) as reader:
            return [record.key async for records in reader.to_the_end() for record in records]

    for _ in range(2):
        asyncio.run(roll_quiet_segments(settings, hurried))
    wait_until(lambda: asyncio.run(keys()) == [b"kept", b"gone", ROLL_KEY])
    assert not any(b"private" in segment.read_bytes() for segment in segments(kafka, topic))


@pytest.mark.parametrize(
    ("policy", "age", "size", "warning"),
    [
        ("delete", 604_800_000, -1, "drops labels after 7 days"),
        ("compact,delete", 3_600_000, -1, "drops labels after"),
        ("delete", -1, 1000, "drops labels past 1,000 bytes"),
        ("delete", -1, -1, "keeps the text of withdrawn feedback"),
        ("compact", 604_800_000, 1000, None),
        ("compact,delete", -1, -1, None),
    ],
)
def test_a_retention_that_would_drop_labels_is_named(policy, age, size, warning):
    config = {"cleanup.policy": policy, "retention.ms": str(age), "retention.bytes": str(size)}
    found = retention_warning("feedback", config)
    assert warning in found if warning else found is None


def test_a_feedback_record_carries_the_fields_that_are_set():
    full = Feedback("p1", "help", ("fear",), "north", True, "ana", {"needs help": True})
    assert json.loads(feedback_record(full, "t").value) == {
        "id": "p1",
        "text": "help",
        "labels": ["fear"],
        "group": "north",
        "sampled": True,
        "by": "ana",
        "tags": {"needs help": True},
    }
    tags_only = feedback_record(Feedback("p2", "hm", tags={"rumour": False}), "t")
    assert json.loads(tags_only.value).keys() == {"id", "text", "tags"}
    assert tags_only.key == b"p2"
