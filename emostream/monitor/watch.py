"""Follows the emotions topic: fills the store, and runs the alert rules."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import orjson

from emostream.errors import UnreadableError
from emostream.kafka.reading import TopicReader
from emostream.monitor.alerting import Alerter
from emostream.monitor.clock import Sorter
from emostream.monitor.incidents import silence_alert
from emostream.monitor.recent import Duplicates
from emostream.monitor.sightings import sighting_of
from emostream.monitor.store import Store
from emostream.monitor.surges import SurgeRules
from emostream.records import Alert

REPLAYED_POSTS = 300_000
HISTORY_SECONDS = 7 * 24 * 3600
_BACKLOG_HOLD_SECONDS = 20
_LIVE_WITHIN_SECONDS = 60
_PRUNE_SECONDS = 600


class Watch:
    def __init__(self, store: Store, alerter: Alerter) -> None:
        self._store, self._alerter = store, alerter
        self._rules, self._sorter, self._duplicates = SurgeRules(), Sorter(), Duplicates()
        self.models: dict[str, float] = {}
        """When each model was first seen, in event time."""
        self.is_catching_up = True
        self.last_arrival: float | None = None
        """The newest Kafka timestamp, which unlike a post's own time survives a replay."""
        self._latest_time = 0.0
        self._arrivals = deque([0], _BACKLOG_HOLD_SECONDS)  # Posts in each of the last seconds.
        self._is_backlog = False
        self._is_silence_told = False

    @property
    def now(self) -> float:
        """The end of the page's time axis: event time, running on while no post comes."""
        latest = self._rules.clock.now or self._latest_time
        if not latest:
            return time.time()
        is_replay = abs((self.last_arrival or 0) - self._latest_time) > 3600
        if not is_replay:
            return max(time.time(), latest)
        return max(latest, self._latest_time) if self._sorter else latest

    @property
    def is_silent(self) -> bool:
        if self.last_arrival is None or self.is_catching_up:
            return False
        return time.time() - self.last_arrival > self._rules.clock.silence

    async def follow(self, reader: TopicReader) -> None:
        await reader.seek_last(REPLAYED_POSTS)
        async for records in reader.in_time_order():
            self._take(records)
            self._judge(Sorter.CAPACITY)
            self._store.tidy()
            await asyncio.sleep(0)
        self._judge(0)
        self.is_catching_up = False
        while True:
            fetched = await reader.poll(0.2)
            self._take([record for records in fetched.values() for record in records])
            self._judge(Sorter.CAPACITY)
            await asyncio.sleep(0 if sum(map(len, fetched.values())) > 1000 else 0.05)

    async def keep_time(self) -> None:
        """All that must happen even when no post comes."""
        pruned_at = time.monotonic()
        while True:
            await asyncio.sleep(1)
            self._store.tidy()
            if self.is_catching_up:
                continue
            self._release()
            now = time.monotonic()
            self._check_silence()
            if now - pruned_at > _PRUNE_SECONDS:
                self._store.prune_counts(self.now - HISTORY_SECONDS)
                pruned_at = now

    def _take(self, records: list[Any]) -> None:
        rows, now = [], time.time()
        for record in records:
            try:
                prediction = orjson.loads(record.value or b"")
                sighting = sighting_of(prediction, now)
            except (orjson.JSONDecodeError, UnreadableError):
                continue
            self.last_arrival = max(self.last_arrival or 0, min(record.timestamp / 1000, now))
            if not self._duplicates.is_new(sighting.id, sighting.time):
                continue
            self._latest_time = shown_at = sighting.time or self._latest_time or now
            if sighting.model not in self.models and len(self.models) < 1000:
                self.models[sighting.model] = shown_at
            self._sorter.add(sighting)
            rows.append((sighting, shown_at, prediction["labels"], record.value))
        if rows:
            self._store.add(rows)
            self._arrivals[-1] += len(rows)
            self._is_backlog = 2 * sum(now - row[1] > _LIVE_WITHIN_SECONDS for row in rows) > len(
                rows
            )

    def _release(self) -> None:
        """Posts wait a second to be sorted. A backlog comes a partition at a time, so its posts
        wait longer, or until it pauses."""
        arrivals = list(self._arrivals)
        self._arrivals.append(0)
        if any(arrivals[-2:]):
            self._judge(sum(arrivals) if self._is_backlog else arrivals[-1])
        else:
            self._judge(0)
            self._raise(self._rules.close_tick())

    def _judge(self, keep: int) -> None:
        for sighting in self._sorter.release(keep):
            self._raise(self._rules.see(sighting))

    def _check_silence(self) -> None:
        clock = self._rules.clock
        if self.is_silent and not self._is_silence_told:
            since = clock.now or self._latest_time
            expected = clock.silence / (clock.mean_gap or clock.silence)
            self._raise([silence_alert(since + clock.silence, since, expected)])
        self._is_silence_told = self.is_silent

    def _raise(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if alert.kind == "surge":
                self._store.pin(alert)
            self._alerter.raise_alert(alert, self.last_arrival or 0)
