"""aiokafka's consumer, patched to remove two pauses between fetches that add latency."""

from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer

_PREFETCH_BACKOFF_SECONDS = 5.0


class PromptConsumer(AIOKafkaConsumer):
    def __init__(self, *, urgent_topic: str, **options: Any) -> None:
        super().__init__(**options)
        self._urgent_topic = urgent_topic

    async def start(self) -> None:
        await super().start()
        fetcher = self._fetcher
        fetcher._get_actions_per_node = partial(self._plan, fetcher._get_actions_per_node)

    def _plan(self, stock_plan: Any, assignment: Any) -> tuple[Any, ...]:
        fetcher = self._fetcher
        # Records that wait to be taken stop all fetching from their broker for 0.1 s, whatever
        # their topic. Then it fetches for the other partitions alone. If those are idle, that
        # request takes its whole wait, and the next one for the busy partition queues behind it.
        for tp, waiting in fetcher._records.items():
            waiting._backoff = _PREFETCH_BACKOFF_SECONDS if tp.topic == self._urgent_topic else 0
        fetches, resets, timeout, *rest = stock_plan(assignment)
        # A broker stays marked as busy for one turn of the event loop after its fetch ends. If the
        # fetcher wakes in that turn, it asks for nothing and sleeps for 0.2 s.
        is_stale = len(fetcher._in_flight) > len(fetcher._pending_tasks)
        return fetches, resets, 0 if is_stale else timeout, *rest
