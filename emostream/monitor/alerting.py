"""Sends each alert once: to the alerts topic, and to the webhook."""

import asyncio
import time
from collections import deque
from contextlib import suppress

import structlog
from pydantic import TypeAdapter, ValidationError

from emostream.kafka.publisher import Outgoing, Publisher
from emostream.kafka.reading import open_reader
from emostream.monitor.incidents import QUIET_SECONDS
from emostream.monitor.webhook import notify
from emostream.records import Alert, to_json
from emostream.service.lifecycle import run_together
from emostream.settings import Settings

log = structlog.get_logger()
KEPT_ALERTS = 1000
_NEWS_SECONDS = 3600


class Alerter:
    def __init__(self, settings: Settings, publisher: Publisher) -> None:
        self._settings, self._publisher = settings, publisher
        self.alerts: deque[Alert] = deque(maxlen=KEPT_ALERTS)
        self._for_topic: asyncio.Queue[Alert] = asyncio.Queue()
        self._for_webhook: asyncio.Queue[Alert] = asyncio.Queue(KEPT_ALERTS)

    async def recall(self) -> None:
        """Reads the alerts sent before, which a replay of the posts would raise again."""
        async with open_reader(self._settings, self._settings.alerts_topic) as reader:
            await reader.seek_last(KEPT_ALERTS)
            async for records in reader.to_the_end():
                for record in records:
                    with suppress(ValidationError):
                        self.alerts.append(TypeAdapter(Alert).validate_json(record.value or b""))

    def raise_alert(self, alert: Alert, arrived_at: float) -> None:
        """An alert found in old records goes to the topic, but wakes nobody."""
        if any(_is_same_incident(alert, sent) for sent in self.alerts):
            return
        log.info("alert", id=alert.id, kind=alert.kind, emotion=alert.emotion)
        self.alerts.append(alert)
        self._for_topic.put_nowait(alert)
        is_news = time.time() - arrived_at < _NEWS_SECONDS or alert.kind == "silence"
        if is_news and self._settings.secret("webhook_url") and not self._for_webhook.full():
            self._for_webhook.put_nowait(alert)

    async def run(self) -> None:
        # Apart, so that an outage of Kafka can still be told through the webhook.
        await run_together(self._write_topic(), self._call_webhook())

    async def _write_topic(self) -> None:
        while alert := await self._for_topic.get():
            record = Outgoing(self._settings.alerts_topic, to_json(alert), alert.id.encode())
            await self._publisher.publish([record])

    async def _call_webhook(self) -> None:
        while alert := await self._for_webhook.get():
            await notify(self._settings.secret("webhook_url") or "", alert)


def _is_same_incident(one: Alert, other: Alert) -> bool:
    """A replay starts from another baseline, so the same incident may fire at another time."""
    if (one.kind, one.emotion, one.group) != (other.kind, other.emotion, other.group):
        return False
    slack = QUIET_SECONDS if one.kind == "surge" else 0
    gap = max(one.since, other.since) - min(one.time, other.time)
    return gap.total_seconds() < slack
