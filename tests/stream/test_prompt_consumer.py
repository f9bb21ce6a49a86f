"""Each test also runs aiokafka's own consumer. If that stops pausing, our change can go."""

import asyncio
from functools import partial

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from confluent_kafka import Producer

from emostream.stream.prompt_consumer import PromptConsumer
from emostream.tools.embedded import embedded_broker

BOTH = pytest.mark.parametrize(
    ("kind", "pauses"),
    [(AIOKafkaConsumer, True), (partial(PromptConsumer, urgent_topic="posts"), False)],
)


@pytest.fixture
def broker():
    with embedded_broker() as address:
        producer = Producer({"bootstrap.servers": address})
        producer.produce("posts", b"so scared", partition=0)
        assert producer.flush(30) == 0
        yield address


async def reading(kind, broker):
    """A consumer with a post waiting in one partition, and another partition idle."""
    consumer = kind(bootstrap_servers=broker, fetch_max_wait_ms=10)
    await consumer.start()
    consumer.assign(places := [TopicPartition("posts", number) for number in (0, 1)])
    for place in places:
        consumer.seek(place, 0)
    while not consumer._fetcher._records:
        await asyncio.sleep(0.01)
    return consumer


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


def hold_fetches(consumer):
    """From now on, each fetch lasts until its future in the returned list is given a result."""
    fetches = []

    async def fetch(*_):
        fetches.append(asyncio.get_running_loop().create_future())
        await asyncio.wait([fetches[-1]])
        return False

    consumer._fetcher._proc_fetch_request = fetch
    return fetches


@BOTH
def test_no_fetch_leaves_out_a_busy_partition(broker, kind, pauses):
    async def scenario():
        consumer = await reading(kind, broker)
        fetches = hold_fetches(consumer)
        await asyncio.sleep(0.3)
        return bool(fetches)

    assert asyncio.run(scenario()) == pauses


@BOTH
def test_a_fetch_follows_the_last_at_once_whenever_the_fetcher_wakes(broker, kind, pauses):
    async def scenario():
        consumer = await reading(kind, broker)
        fetcher, fetches = consumer._fetcher, hold_fetches(consumer)
        await consumer.getmany()
        while not fetches:
            await asyncio.sleep(0.01)
        for lead in range(6):
            await turns(20)
            fetches[-1].set_result(None)
            await turns(lead)
            fetcher._notify(fetcher._wait_consume_future)
            await turns(20)
            if fetches[-1].done():
                return True
        return False

    assert asyncio.run(scenario()) == pauses


def test_another_topics_records_hold_up_no_fetch(broker):
    async def scenario():
        consumer = await reading(partial(PromptConsumer, urgent_topic="another"), broker)
        fetches = hold_fetches(consumer)
        async with asyncio.timeout(3):
            while not fetches:
                await asyncio.sleep(0.01)
        return consumer._fetcher._records

    assert asyncio.run(scenario())
