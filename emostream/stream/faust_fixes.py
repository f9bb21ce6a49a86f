"""Faust, changed where its defaults lose records or cost more per record than inference does.

Every use of a private name of Faust is in this file, which is why Faust is pinned exactly.

Stock Faust hands agents one event at a time, tracks an acknowledgement for each, and commits
whatever was acknowledged, even by an agent that raised. Here an agent gets a whole fetch as one
`Batch`, whose offsets count only once the agent finishes it. A topic's next fetch waits until the
agent asks for it. That bounds memory, ignores gaps in offsets, and lets batches grow with the load.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import faust
import structlog
from aiokafka import errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from emostream.kafka.connection import client_options, is_retriable
from emostream.kafka.reading import CONSUMER_OPTIONS
from emostream.settings import Settings
from emostream.stream.batches import Batch, Progress
from emostream.stream.group_reader import GroupReader, Offsets
from emostream.stream.losses import Losses
from emostream.stream.prompt_consumer import PromptConsumer

log = structlog.get_logger()
Result = TypeVar("Result")

_FINISH_SECONDS = 3.0
_LOST_MEMBERSHIP = (errors.CommitFailedError, errors.IllegalStateError)


class ConsumerThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> Any:
        """Uses our security options and skips aborted transactions, unlike stock Faust."""
        settings: Settings = self.app.settings
        session_ms = int(settings.session_timeout * 1000)
        rebalance_ms = max(session_ms, 30_000)
        # A request to join the group is only answered when the rebalance ends.
        options = client_options(settings) | {"request_timeout_ms": rebalance_ms + 5000}
        return PromptConsumer(
            **options,
            **CONSUMER_OPTIONS,
            urgent_topic=settings.posts_topic,
            group_id=settings.group_id,
            auto_offset_reset="none",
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
        self.readers: dict[str, GroupReader] = {}
        self._committing = asyncio.Lock()

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        try:
            await asyncio.gather(*map(self._fetch_loop, self.app.topics))
        except Exception as error:
            self.app.fail(error)

    async def _fetch_loop(self, topic: Any) -> None:
        app, name = self.app, topic.get_topic_name()
        client, progress = self._thread._ensure_consumer(), app.progress[name]
        reader = self.readers[name] = GroupReader(
            client, name, app.settings.posts_topic, app.losses
        )
        while not app.is_ending:
            await self.can_resume_flow.wait()
            fetch = await self._in_thread(reader.fetch(progress.batch_size))
            if not app.is_ending and (batch := progress.begin(fetch)):
                await topic.put(batch)  # To the agent's stream, not to Kafka.
                await batch.taken.wait()

    async def perform_seek(self) -> None:
        """Does nothing: `GroupReader` starts each assignment at the committed offsets."""

    async def verify_all_partitions_active(self) -> None:
        """Does nothing: Faust's check times single events, and `/healthz` watches batches."""

    async def wait_empty(self) -> None:
        """Before a rebalance or a stop: finish what is in hand, so that nobody repeats it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self.app.failure.done() else _FINISH_SECONDS):
                for progress in self.app.progress.values():
                    await progress.is_idle.wait()
        await self.commit()

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        async with self._committing:
            return all(await asyncio.gather(*map(self._commit_topic, self.readers)))

    async def _commit_topic(self, name: str) -> bool:
        """Whether the commit succeeded. A broker restart or a rebalance does not fail the app."""
        try:
            await self._in_thread(self.readers[name].commit(*self.app.progress[name].to_commit()))
        except _LOST_MEMBERSHIP:
            log.warning("lost the partitions before committing; some records will repeat")
        except (errors.KafkaError, TimeoutError) as error:
            if not is_retriable(error):
                self.app.fail(error)
        else:
            return True
        return False

    async def lags(self) -> Offsets:
        """Records waiting in each of this worker's partitions. Raises if Kafka does not answer."""
        lags: Offsets = {}
        for reader in list(self.readers.values()):
            lags |= await self._in_thread(reader.lags())
        return lags

    async def disconnect(self) -> None:
        """Leaves the group, so that the partitions move without a session timeout."""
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

    def __init__(self, settings: Settings, losses: Losses) -> None:
        self.settings = settings
        self.losses = losses
        self.progress: dict[str, Progress] = {}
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

    def add_agent(self, name: str, topic: str, take: Callable[[Batch], Awaitable[None]]) -> None:
        """`take` returns when it wants the next batch, and must have them finished in order."""

        async def agent(stream: Any) -> None:
            try:
                async for batch in stream:
                    await take(batch)
                    batch.taken.set()
            except Exception as error:  # Faust would restart the agent and go on without the batch.
                self.fail(error)

        self.progress[topic] = Progress()
        self.agent(self.topic(topic), name=name)(agent)

    def FlowControlQueue(self, *_: Any, **__: Any) -> Any:
        """A queue that a rebalance does not empty, so that every batch in it is finished."""
        return ThrowableQueue(flow_control=FlowControlEvent(initially_suspended=False), maxsize=8)

    def fail(self, error: BaseException) -> None:
        """Nothing more is fetched, and the batch that failed is never committed."""
        self.is_ending = True
        if not self.failure.done():
            self.failure.set_result(error)

    @property
    def has_joined(self) -> bool:
        return bool(self._fetcher.started)

    def missing_topics(self) -> list[str]:
        return [name for name, reader in self.consumer.readers.items() if reader.is_missing]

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
        """Does nothing: stock Faust would make a data folder, and this app has no tables."""
