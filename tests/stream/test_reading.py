"""`TopicReader`, which the dashboard, the trainer and the feedback follower read through."""

import asyncio

import pytest

from emostream.kafka.reading import TopicRecreatedError, open_reader
from emostream.settings import load_settings


async def read(reader, count):
    values = []
    async with asyncio.timeout(60):
        while len(values) < count:
            values += [r.value for records in (await reader.poll(0.1)).values() for r in records]
    return values


def test_a_reader_follows_added_partitions_and_tells_a_topic_that_was_made_again(site):
    site.create_topics(1)
    settings, topic = load_settings(**site.settings), site.topics["posts"]

    async def scenario():
        async with open_reader(settings, topic) as reader:
            site.send("posts", ["a", "b", "c", "d"])
            assert await read(reader, 4) == [b"a", b"b", b"c", b"d"]
            site.add_partitions("posts", 2)
            site.send("posts", ["e"], partition=1)
            assert await read(reader, 1) == [b"e"]
            first_id = reader.topic_id

            site.remove_records("posts", 0, before=2)
            async with open_reader(settings, topic) as restarted:
                assert await restarted.resume(first_id, {0: 1, 1: 1})
                assert await read(restarted, 2) == [b"c", b"d"]

            # The new topic is longer than the old, so that offsets alone cannot tell them apart.
            site.recreate_topic("posts", 2)
            site.send("posts", list("123456"), partition=0)
            site.send("posts", list("78"), partition=1)
            with pytest.raises(TopicRecreatedError):
                await read(reader, 1)
            assert b"".join(sorted(await read(reader, 8))) == b"12345678"
            assert reader.topic_id not in (None, first_id)
        async with open_reader(settings, topic) as restarted:
            assert not await restarted.resume(first_id, {0: 4, 1: 1})
            assert not await restarted.resume(None, {0: 7})
            assert len(await read(restarted, 8)) == 8

    asyncio.run(scenario())
