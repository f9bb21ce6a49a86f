"""Silence: nothing has reached Kafka for much longer than the feed's own rhythm explains."""

from typing import NamedTuple

from msgspec import field

from emostream.alerts.alert import Alert, Notice, alert_id, moment
from emostream.alerts.event_time import TICK_SECONDS, tick_end
from emostream.alerts.state import Savable

LEAST_SECONDS = 60.0
MISSED_POSTS = 30
MISSED_POLLS = 2.5
DAILY_IDLE_FACTOR = 5
"""The few gaps of a quiet night vary far more than those between polls."""
UNKNOWN_RHYTHM_SECONDS = 900.0
"""For a feed that has come in a single burst so far, and may be polled."""
_KNOWN_RHYTHM_TICKS = 3
_WARM_UP_POSTS = 40
_SHORT_VIEW_TICKS = 40
_LONG_VIEW_TICKS = 500
_LEAST_PAUSE_SECONDS = 20
_PAUSES = 8
_LIVE_WITHIN_SECONDS = 24 * 3600


class Pause(NamedTuple):
    end: float
    seconds: float
    was_alerted: bool


class Pace(Savable):
    """The usual idle time between ticks that have posts, by the posts' own times.

    Ticks are the unit so that a burst of reposts does not make a slow feed look busy.
    """

    tick: float = 0.0
    newest: float = 0.0
    posts: int = 0
    ticks: int = 0
    short_idle: float = 0.0
    long_idle: float = 0.0
    posts_a_tick: float = 0.0
    posts_in_tick: int = 0
    longest_by_hour: dict[int, float] = field(default_factory=dict)
    """The longest idle time that began in each hour of the last two days."""

    @property
    def daily_idle(self) -> float:
        """The longest idle time that came at about this hour on both of the last two days."""
        hour, longest = int(self.tick // 3600), self.longest_by_hour
        return min(
            max(longest.get(hour - ago + near, 0) for near in (-1, 0, 1)) for ago in (24, 48)
        )

    @property
    def longest_idle(self) -> float:
        """By the slower of two views: the short one follows the night, the long one a rush."""
        return max(LEAST_SECONDS, MISSED_POSTS * max(self.short_idle, self.long_idle))

    @property
    def rate(self) -> float:
        return (self.posts_a_tick or self.posts_in_tick) / (self.short_idle + TICK_SECONDS)

    def add(self, time: float) -> None:
        if not self.tick - LEAST_SECONDS * 2 < time < self.tick:
            end = tick_end(time)
            if 0 < self.tick < end:
                self._end_tick(end - self.tick - TICK_SECONDS)
            self.tick, self.newest = end, max(self.newest, end)
        self.posts += 1
        self.posts_in_tick += 1

    def _end_tick(self, idle: float) -> None:
        hour, longest = int(self.tick // 3600), self.longest_by_hour
        longest[hour] = max(longest.get(hour, 0), idle)
        if len(longest) > 50:
            del longest[next(iter(longest))]
        idle = min(idle, self.longest_idle)  # An outage says little about the pace.
        self.ticks += 1
        short, long = min(self.ticks, _SHORT_VIEW_TICKS), min(self.ticks, _LONG_VIEW_TICKS)
        self.short_idle += (idle - self.short_idle) / short
        self.long_idle += (idle - self.long_idle) / long
        self.posts_a_tick += (self.posts_in_tick - self.posts_a_tick) / short
        self.posts_in_tick = 0


class Silence(Savable):
    last_arrival: float = 0.0
    arrival_ticks: int = 0
    """In how many ticks of arrival time something has come."""
    pace: Pace = field(default_factory=Pace)
    pauses: list[Pause] = field(default_factory=list)
    fired: float | None = None
    """When the open alert fired, if there is one."""

    @property
    def limit(self) -> float:
        """After how many seconds without an arrival the feed is silent."""
        lengths = [pause.seconds for pause in self.pauses]
        recent = [p for p in self.pauses if self.last_arrival - p.end < 4 * p.seconds]
        if recent and len(lengths) == _PAUSES and max(lengths) < 1.25 * min(lengths):
            return max(LEAST_SECONDS, MISSED_POLLS * max(lengths))
        # One outage is no rhythm, but a second like it is.
        usual = [
            pause.seconds
            for pause in recent
            if not pause.was_alerted or sum(1.5 * p.seconds > pause.seconds for p in recent) > 1
        ]
        least = UNKNOWN_RHYTHM_SECONDS if self.arrival_ticks < _KNOWN_RHYTHM_TICKS else 0.0
        idle = max(self.pace.longest_idle, DAILY_IDLE_FACTOR * self.pace.daily_idle)
        return max(least, idle, MISSED_POLLS * max(usual, default=0.0))

    def check(self, now: float, is_lag_steady: bool) -> Notice | None:
        """Opens an alert if nothing has arrived for too long. A replay's end is no silence."""
        waited = now - self.last_arrival
        if waited <= LEAST_SECONDS or self.fired or self.pace.posts < _WARM_UP_POSTS:
            return None
        is_live = is_lag_steady or self.last_arrival - self.pace.newest < _LIVE_WITHIN_SECONDS
        if not is_live or waited <= (limit := self.limit):
            return None
        self.fired = self.last_arrival + limit
        return Notice("opened", self._alert(self.fired, self.fired, is_over=False))

    def hear(self, arrived: float) -> Notice | None:
        """Notes an arrival, which ends the open alert if there is one."""
        waited, notice = arrived - self.last_arrival, None
        if waited <= 0:
            return None
        if self.fired:
            notice = Notice("ended", self._alert(self.fired, arrived, is_over=True))
            self.fired = None
        if self.last_arrival and waited > _LEAST_PAUSE_SECONDS:
            self.pauses = [*self.pauses, Pause(arrived, waited, notice is not None)][-_PAUSES:]
        self.arrival_ticks += arrived // TICK_SECONDS != self.last_arrival // TICK_SECONDS
        self.last_arrival = arrived
        return notice

    def _alert(self, fired: float, until: float, is_over: bool) -> Alert:
        return Alert(
            id=alert_id("silence", int(self.last_arrival)),
            kind="silence",
            status="ended" if is_over else "open",
            time=moment(fired),
            since=moment(self.last_arrival),
            until=moment(until),
            observed=0,
            expected=round((until - self.last_arrival) * self.pace.rate, 2),
        )
