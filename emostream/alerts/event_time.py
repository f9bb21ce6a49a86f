"""Event time: when a post counts, in what order, and what may move the clock.

A post has two times: its own, and its arrival in Kafka. Its own time orders it, but cannot be later
than its arrival. Arrival decides only how long it waits for older posts to overtake it. Waits are
measured in whole seconds of arrival time, so nothing here depends on how posts are batched.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from statistics import median
from typing import Literal, NamedTuple

from msgspec import field

from emostream.alerts.observations import Observation
from emostream.alerts.state import Savable

TICK_SECONDS = 5
"""Posts are counted in ticks of event time, and the rules run as each one ends."""
LATE_SECONDS = 60
"""A post further behind the clock counts toward shares, as of now, but not toward volume."""
STALE_SECONDS = 6 * 3600
"""A post further behind the clock says nothing of the present."""
MOST_HELD = 40_000
_PERIOD_GAP_SECONDS = 7 * 24 * 3600
_SKEW_SECONDS = 5
_LIVE_SECONDS = 30
_STEADY_SECONDS = 10
_STEADY_SAMPLES = 3
_LAGS_A_SECOND = 25
_BACKLOG_HOLD_SECONDS = 30
_BACKLOG_PAUSE_SECONDS = 5
_REPLAY_WAIT_SECONDS = 20
_REPLAY_LEAST_POSTS = 50
_FLOWING_POSTS = 10


class Placement(NamedTuple):
    time: float
    """Where to chart the post: its own time, or its arrival if it has none or a future one."""
    timing: Literal["on_time", "late", "future", "duplicate"]


class TimedPost(Savable, order=True):
    time: float
    key: int
    """Orders posts of the same time, whichever partition was read first."""
    serial: int
    is_timely: bool
    """Whether its time says how busy the feed was then."""
    post: Observation


def tick_end(time: float) -> float:
    return time - time % TICK_SECONDS + TICK_SECONDS


def continues(clock: float, time: float) -> bool:
    """Whether a post belongs to the period that has reached `clock`, and so to its baselines."""
    return clock - STALE_SECONDS - TICK_SECONDS <= time <= clock + _PERIOD_GAP_SECONDS


def chart_time(post: Observation) -> float:
    is_believable = post.time is not None and post.time <= post.arrived + _SKEW_SECONDS
    return post.time if is_believable and post.time else post.arrived


class Lag(Savable):
    """How long after their own times most posts arrive. It is negative if their clock is ahead."""

    seconds: float = 0.0
    """The last value that held steady."""
    is_steady: bool = False
    samples: list[float] = field(default_factory=list)
    medians: list[float] = field(default_factory=list)

    def end_second(self) -> None:
        if not self.samples:
            return
        self.medians = [*self.medians, median(self.samples)][-_STEADY_SAMPLES:]
        self.samples = []
        spread = max(self.medians) - min(self.medians)
        self.is_steady = len(self.medians) == _STEADY_SAMPLES and spread < _STEADY_SECONDS
        if self.is_steady:
            self.seconds = median(self.medians)


class EventClock(Savable):
    """Takes posts as they arrive, and releases them in the order of their own times.

    A live post is held for a second or two. A backlog comes a partition at a time, so its posts
    are held until it pauses, or for 30 seconds.
    """

    time: float = 0.0
    """The latest time released. Zero before the first post, and as a replay begins."""
    late: int = 0
    future: int = 0
    lag: Lag = field(default_factory=Lag)
    second: int = 0
    """The second of arrival time that is under way."""
    serial: int = 0
    held: list[TimedPost] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=lambda: [0])
    """How many posts were held in each of the last seconds."""
    newest_live: float = 0.0
    due: float = 0.0
    """The newest live post of the last second. It, and all before it, have waited enough."""
    tick_deadline: int | None = None
    """The second at which to end the tick, if no post has ended it by then."""
    stale: list[TimedPost] = field(default_factory=list)
    stale_since: int = 0
    fresh_since_stale: int = 0

    @property
    def offset(self) -> float:
        """By how many seconds the feed's times are steadily ahead, or behind if negative."""
        return -self.lag.seconds if abs(self.lag.seconds) > LATE_SECONDS else 0.0

    @property
    def is_full(self) -> bool:
        return len(self.held) > MOST_HELD or len(self.stale) > MOST_HELD

    def hold(self, post: Observation) -> Placement:
        """Takes a post that arrived in the present second. Call `make_room` once `is_full`."""
        lag, arrived = self.lag, post.arrived
        own_time = post.time or arrived
        delay = arrived - own_time
        if len(lag.samples) < _LAGS_A_SECOND:
            lag.samples.append(delay)
        is_usual_delay = abs(delay - lag.seconds) < _LIVE_SECONDS
        time = shown_at = chart_time(post)
        if lag.is_steady and lag.seconds - LATE_SECONDS > max(delay, 0):
            time = arrived - lag.seconds  # It is ahead of a feed whose clock is behind.
        is_future = time != own_time
        self.serial += 1
        timed = TimedPost(time, post.key, self.serial, is_usual_delay or not is_future, post)
        if time < self.time - STALE_SECONDS:
            if not self.stale:
                self.stale_since, self.fresh_since_stale = self.second, 0
            self.stale.append(timed)
        else:
            heappush(self.held, timed)
            self.arrivals[-1] += 1
            self.fresh_since_stale += 1
            if time > self.newest_live and (is_usual_delay or is_future or delay < _LIVE_SECONDS):
                self.newest_live = time
        if is_future:
            self.future += 1
            return Placement(shown_at, "future")
        if time < self.time - LATE_SECONDS:
            self.late += 1
            return Placement(shown_at, "late")
        return Placement(shown_at, "on_time")

    def make_room(self) -> Iterator[TimedPost]:
        if len(self.stale) > MOST_HELD:
            yield from self._settle_stale()
        yield from self._release(MOST_HELD)

    def advance(self, second: int) -> Iterator[TimedPost | None]:
        """Moves arrival time on, and yields the posts that are due.

        None means that the present tick must end, though no later post has come to end it.
        """
        while self.second < second:
            self.lag.end_second()
            if self.stale and self.second - self.stale_since >= _REPLAY_WAIT_SECONDS:
                yield from self._settle_stale()
            is_flowing = any(self.arrivals[-_BACKLOG_PAUSE_SECONDS:])
            yield from self._release(sum(self.arrivals) if is_flowing else 0, self.due)
            self.due, self.newest_live = self.newest_live, 0.0
            if self.held or self.stale:
                self.arrivals = [*self.arrivals, 0][-_BACKLOG_HOLD_SECONDS:]
                self.second += 1
            else:
                self.arrivals, self.due, self.second = [0], 0.0, second
            if self.tick_deadline is not None and self.second >= self.tick_deadline:
                self.tick_deadline = None
                yield None

    def _release(self, keep: int, due: float = 0.0) -> Iterator[TimedPost]:
        held = self.held
        while held and (len(held) > keep or held[0].time <= due):
            timed = heappop(held)
            if timed.time > self.time or self.tick_deadline is None:
                self.tick_deadline = self.second + TICK_SECONDS + 2
            if timed.time > self.time:
                self.time = timed.time
            elif timed.time < self.time - LATE_SECONDS:
                timed.is_timely = False
            yield timed

    def _settle_stale(self) -> Iterator[TimedPost]:
        """Old posts beside a flowing feed are only charted. On their own, they are a replay."""
        stale, self.stale = self.stale, []
        if len(stale) >= _REPLAY_LEAST_POSTS and self.fresh_since_stale < _FLOWING_POSTS:
            yield from self._release(0)
            self.held, self.arrivals = sorted(stale), [len(stale)]
            self.time = self.due = self.newest_live = 0.0
