"""Emptying the outbox, at least once. Each destination goes at its own pace."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable

import structlog

from emostream.alerts import Alert
from emostream.dashboard import webhook
from emostream.dashboard.store import alerts, outbox
from emostream.dashboard.store.database import Connection, Database
from emostream.dashboard.store.outbox import Destination, Entry
from emostream.errors import EmostreamError
from emostream.kafka.publisher import Outgoing, Publisher
from emostream.records import to_json
from emostream.runtime.lifecycle import run_together
from emostream.settings import Settings

log = structlog.get_logger()
GIVE_UP_SECONDS = 24 * 3600
_PAUSES = (1, 4, 15, 60)
_LONGEST_PAUSE = 3600
_POLL_SECONDS = 0.25
_CALLS_AT_ONCE = 8
OUTAGE = "outage"
"""The subject of a webhook entry whose body is a line of text, not an alert."""


class Delivery:
    def __init__(self, settings: Settings, database: Database, publisher: Publisher) -> None:
        self._settings, self._database, self._publisher = settings, database, publisher
        self.webhook_calls = Counter({"delivered": 0, "failed": 0, "dropped": 0})

    async def run(self) -> None:
        await run_together(
            self._publish("alerts", self._alert_record),
            self._publish("feedback", self._tombstone),
            self._call_webhook(),
        )

    async def _publish(
        self, destination: Destination, record_of: Callable[[Entry], Awaitable[Outgoing]]
    ) -> None:
        database = self._database
        while True:
            entries = await database.read(outbox.due, destination, time.time(), 100)
            if not entries:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            try:
                await self._publisher.publish([await record_of(entry) for entry in entries])
            except EmostreamError as error:
                log.error("cannot deliver; trying again", to=destination, reason=str(error))
                await asyncio.sleep(5)
            else:
                await database.write(outbox.remove, database.writer, entries)

    async def _alert_record(self, entry: Entry) -> Outgoing:
        alert = await self._database.read(_alert_of, entry)
        return Outgoing(self._settings.alerts_topic, to_json(alert), alert.id.encode())

    async def _tombstone(self, entry: Entry) -> Outgoing:
        return Outgoing(self._settings.feedback_topic, None, entry.subject.encode())

    async def _call_webhook(self) -> None:
        """Side by side, so that an alert which fails or hangs holds back no other."""
        calls: dict[int, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                calls = {id: call for id, call in calls.items() if not call.done()}
                for entry in await self._database.read(outbox.due, "webhook", time.time(), 100):
                    if entry.id not in calls and len(calls) < _CALLS_AT_ONCE:
                        calls[entry.id] = group.create_task(self._call(entry))
                await asyncio.sleep(_POLL_SECONDS)

    async def _call(self, entry: Entry) -> None:
        database = self._database
        if entry.subject == OUTAGE:
            lines = [(entry.body or b"").decode()]
        else:
            lines = webhook.alert_lines(await database.read(_alert_of, entry))
        answer = await webhook.post(self._settings.secret("webhook_url") or "", lines)
        if answer.is_taken:
            self.webhook_calls["delivered"] += 1
        elif answer.refuses_the_message or time.time() - entry.created > GIVE_UP_SECONDS:
            self.webhook_calls["dropped"] += 1
            log.error("the webhook did not take an alert", id=entry.subject, status=answer.status)
        else:
            self.webhook_calls["failed"] += 1
            pause = max(_PAUSES[min(entry.attempts, len(_PAUSES) - 1)], answer.retry_after)
            log.warning("the webhook failed; trying again", id=entry.subject, status=answer.status)
            until = time.time() + min(pause, _LONGEST_PAUSE)
            return await database.write(outbox.postpone, database.writer, entry, until)
        return await database.write(outbox.remove, database.writer, [entry])


def _alert_of(db: Connection, entry: Entry) -> Alert:
    return alerts.with_texts(db, [alerts.parse_alert(entry.body or b"")])[0]
