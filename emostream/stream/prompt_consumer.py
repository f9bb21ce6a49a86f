"""aiokafka's consumer, less two pauses in which a broker is not asked for records that it has."""

from typing import Any

from aiokafka import AIOKafkaConsumer

_PREFETCH_BACKOFF_SECONDS = 5.0


class PromptConsumer(AIOKafkaConsumer):
    async def start(self) -> None:
        await super().start()
        fetcher = self._fetcher
        # Once records have lain for 0.1 s, it fetches for the other partitions alone. Those are
        # idle, so that request takes its whole wait, and the busy partition's next one queues.
        fetcher._prefetch_backoff = _PREFETCH_BACKOFF_SECONDS
        plan = fetcher._get_actions_per_node

        def plan_without_a_pause(assignment: Any) -> tuple[Any, ...]:
            """A broker stays marked as busy for one turn of the event loop after its fetch ends.
            If the fetcher wakes in that turn, it asks for nothing and sleeps for 0.2 s."""
            fetches, resets, timeout, *rest = plan(assignment)
            is_stale = len(fetcher._in_flight) > len(fetcher._pending_tasks)
            return fetches, resets, 0 if is_stale else timeout, *rest

        fetcher._get_actions_per_node = plan_without_a_pause
