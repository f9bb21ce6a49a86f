"""Faust, changed where its defaults lose records or cost more per record than inference does.

Every use of a private name of Faust is in this file, which is why Faust is pinned exactly.

Stock Faust hands agents one event at a time, tracks an acknowledgement for each, and commits
whatever was acknowledged, even by an agent that raised. Here an agent gets a whole fetch as one
`Batch`. A topic's next fetch waits until that batch is done, and only then do its offsets count.
That bounds memory, keeps order, ignores gaps in offsets, and lets batches grow with the load.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import faust
import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from emostream.kafka.connection import client_options, is_retriable
from emostream.kafka.reading import CONSUMER_OPTIONS
from emostream.settings import Settings

log = structlog.get_logger()
Result = TypeVar("Result")

BATCH_SECONDS = 0.5
"""Batches are sized to take about this long, so that stopping and rebalancing are prompt."""
MAX_BATCH = 4096
_FINISH_SECONDS = 3.0
_LOST_MEMBERSHIP = (errors.CommitFailedError, errors.IllegalStateError)


@dataclass(repr=False)
class Batch:
    """The agent calls `done.set()` once every record's outcome is safely stored."""

    records: list[Any]
    done: asyncio.Event = field(default_factory=asyncio.Event)


class ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        """Stock Faust reads aborted transactions, and has its own copy of the security options."""
        settings: Settings = self.app.settings
        session_ms = int(settings.session_timeout * 1000)
        rebalance_ms = max(session_ms, 30_000)
        # A request to join the group is only answered when the rebalance ends.
        options = client_options(settings) | {"request_timeout_ms": rebalance_ms + 5000}
        return AIOKafkaConsumer(
            **options,
            **CONSUMER_OPTIONS,
            group_id=settings.group_id,
            auto_offset_reset=settings.start_from,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=rebalance_ms,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            # While a fetch for idle partitions waits, the busy ones on that broker wait too.
            fetch_max_wait_ms=200,
        )


class Consumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._handled: dict[TopicPartition, int] = {}
        self._in_flight: dict[str, Batch] = {}
        self._committing = asyncio.Lock()

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            await asyncio.gather(*map(self._pump, self.app.topics))
        except Exception as error:
            self.app.fail(error)

    async def _pump(self, topic: Any) -> None:
        name, most = topic.get_topic_name(), 64
        while not self.app.is_ending:
            await self.can_resume_flow.wait()
            fetched = await self._in_thread(self._fetch(name, most))
            self.app.progress[name] = time.monotonic()
            if not fetched or self.app.is_ending:
                continue
            batch = Batch([record for records in fetched.values() for record in records])
            self._in_flight[name] = batch
            await topic.put(batch)  # To the agent's stream, not to Kafka.
            await batch.done.wait()
            self._handled |= {place: records[-1].offset + 1 for place, records in fetched.items()}
            pace = len(batch.records) / (time.monotonic() - self.app.progress[name] + 1e-3)
            most = int(min(max(pace * BATCH_SECONDS, 8), 4 * most, MAX_BATCH))

    async def _fetch(self, topic: str, most: int) -> dict[TopicPartition, list[Any]]:
        """Through `getmany`, which raises the fatal group errors that stock Faust never sees."""
        client = self._thread._ensure_consumer()
        partitions = [place for place in client.assignment() if place.topic == topic]
        if not partitions:
            await asyncio.sleep(0.5)
            client._coordinator.check_errors()
            return {}
        try:
            return await client.getmany(*partitions, timeout_ms=1000, max_records=most)
        except errors.KafkaError as error:
            if not is_retriable(error) or isinstance(error, errors.CorruptRecordException):
                raise
            await asyncio.sleep(0.5)
            return {}

    async def perform_seek(self) -> None:
        """aiokafka already starts each assignment at the committed offsets."""

    async def verify_all_partitions_active(self) -> None:
        """It times single events, of which there are none; `/healthz` watches batches."""

    async def wait_empty(self) -> None:
        """Before a rebalance or a stop: finish what is in hand, so that nobody repeats it."""
        finishing = [asyncio.create_task(batch.done.wait()) for batch in self._in_flight.values()]
        if finishing and not self.app.failure.done():
            await asyncio.wait(finishing, timeout=_FINISH_SECONDS)
        for task in finishing:
            task.cancel()
        self._in_flight.clear()
        await self.commit()

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Stock Faust crashes on a commit that a broker restart or a rebalance upsets."""
        async with self._committing:
            offsets, self._handled = self._handled, {}
            try:
                return bool(offsets) and await self._in_thread(self._commit_owned(offsets))
            except _LOST_MEMBERSHIP:
                log.warning("lost the partitions before committing; some records will repeat")
            except (errors.KafkaError, TimeoutError) as error:
                self._handled = offsets | self._handled
                if not is_retriable(error):
                    self.app.fail(error)
            except asyncio.CancelledError:
                self._handled = offsets | self._handled
                raise
            return False

    async def _commit_owned(self, offsets: dict[TopicPartition, int]) -> bool:
        client = self._thread._ensure_consumer()
        owned = {place: offset for place, offset in offsets.items() if place in client.assignment()}
        if owned:
            await asyncio.wait_for(client.commit(owned), 5)
        return bool(owned)

    async def lags(self) -> dict[TopicPartition, int]:
        """Records waiting in each of this worker's partitions. Raises if Kafka does not answer."""

        async def measure() -> dict[TopicPartition, int]:
            client = self._thread._ensure_consumer()
            ends = await client.end_offsets(list(client.assignment()))
            return {
                place: max(0, end - await client.position(place)) for place, end in ends.items()
            }

        return await self._in_thread(asyncio.wait_for(measure(), 5))

    async def disconnect(self) -> None:
        """Leaving the group hands the partitions on at once, without a session timeout."""
        with suppress(errors.KafkaError):
            await self._in_thread(self._thread._ensure_consumer().stop())

    async def _in_thread(self, work: Coroutine[Any, Any, Result]) -> Result:
        # Faust's own queue to that thread runs two calls at once, which two fetches would fill.
        future = asyncio.run_coroutine_threadsafe(work, self._thread.thread_loop)
        return await asyncio.wrap_future(future)


class Transport(driver.Transport):
    Consumer = Consumer


class BootStrategy(faust.App.BootStrategy):
    enable_kafka_producer = False  # It does not wait for delivery; agents use a `Publisher`.
    enable_web = False  # It would listen on every interface.
    enable_sensors = False


class BatchApp(faust.App):
    BootStrategy = BootStrategy

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.progress: dict[str, float] = {}
        """By topic, when it was last fetched from."""
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self.is_ending = False
        super().__init__(
            "emostream",
            loop=asyncio.get_running_loop(),
            env={},  # Or variables such as BROKER_URL would override the settings.
            topic_disable_leader=True,
            topic_allow_declare=False,
            broker_commit_interval=1.0,
            stream_recovery_delay=0.0,
        )

    def FlowControlQueue(self, *_: Any, **__: Any) -> Any:
        """A rebalance empties a stock queue, and the batch in it would never be done."""
        return ThrowableQueue(flow_control=FlowControlEvent(initially_suspended=False), maxsize=8)

    def fail(self, error: BaseException) -> None:
        """Nothing more is fetched, and the batch that failed is never committed."""
        self.is_ending = True
        if not self.failure.done():
            self.failure.set_result(error)

    @property
    def has_joined(self) -> bool:
        return bool(self._fetcher.started)

    async def leave(self) -> None:
        """Finishes, commits and leaves the group. Faust's own `stop` takes seconds of sleeps."""
        self.is_ending = True
        if self.has_joined:
            await self.consumer.wait_empty()
            await self.consumer.disconnect()

    def _crash(self, reason: BaseException) -> None:
        self.fail(reason)

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self, loop=self.loop)

    async def on_first_start(self) -> None:
        """Stock Faust makes a data folder here, for tables that this app does not have."""
