"""Event time, which no single post can derail."""

import heapq
from collections import deque
from collections.abc import Iterator
from itertools import count

from emostream.monitor.sightings import Sighting

SILENT_POSTS = 30
"""A feed is silent once it has missed this many posts at its recent rate,"""
LEAST_SILENCE = 60.0
"""and for at least this many seconds."""
LATE_SECONDS = 6 * 3600
_CONFIRMING_POSTS = 5
_RESTART_POSTS = 200
_FEW_POSTS = 40
_MANY_POSTS = 500


class EventClock:
    def __init__(self) -> None:
        self.now: float | None = None
        self.late = 0
        """Posts that were too far behind to count."""
        self._times: deque[float] = deque(maxlen=_MANY_POSTS)
        self._ahead: list[Sighting] = []
        self._late_in_a_row = 0

    @property
    def mean_gap(self) -> float | None:
        """The slower of a short and a long view: one follows the night, one ignores a burst."""
        times = self._times
        if len(times) < _FEW_POSTS:
            return None
        short = (times[-1] - times[-_FEW_POSTS]) / (_FEW_POSTS - 1)
        return max(short, (times[-1] - times[0]) / (len(times) - 1), 1e-4)

    @property
    def silence(self) -> float:
        """After how many seconds without a post the feed counts as silent."""
        return max(LEAST_SILENCE, SILENT_POSTS * (self.mean_gap or LATE_SECONDS / SILENT_POSTS))

    @property
    def is_lost(self) -> bool:
        """Whether the stream has gone back in time for good, as when history is replayed."""
        return self._late_in_a_row >= _RESTART_POSTS

    def admit(self, sighting: Sighting) -> Iterator[Sighting]:
        """Yields the posts that can be counted now, having moved `now` for each.

        A leap ahead is believed only when several posts in a row make it. A lone post from the
        future, or one with no time, counts as of now.
        """
        time = sighting.time
        if time is None:
            yield from [sighting] * (self.now is not None)
        elif self.now is None or time - self.now > self.silence:
            self._ahead.append(sighting)
            if len(self._ahead) == _CONFIRMING_POSTS:
                ahead, self._ahead = sorted(self._ahead, key=_time_of), []
                if self.now is None:  # Nor may a stray from the distant past start the clock.
                    middle = _time_of(ahead[len(ahead) // 2])
                    ahead = [post for post in ahead if middle - _time_of(post) < LATE_SECONDS]
                first, *rest = ahead
                yield self._advance(first)
                for post in rest:
                    yield from self.admit(post)
        elif time < self.now - LATE_SECONDS:
            self.late += 1
            self._late_in_a_row += 1
        else:
            strays, self._ahead = self._ahead, []
            yield from strays
            yield self._advance(sighting)

    def _advance(self, sighting: Sighting) -> Sighting:
        assert sighting.time is not None
        self._late_in_a_row = 0
        if self.now is not None and sighting.time - self.now > self.silence:
            self._times.clear()  # An outage says nothing about the rate.
        self.now = max(self.now or 0, sighting.time)
        self._times.append(self.now)
        return sighting


def _time_of(sighting: Sighting) -> float:
    return sighting.time or 0.0


class Sorter:
    """Holds posts back to put them in time order, which partitions and files do not keep."""

    CAPACITY = 40_000

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Sighting]] = []
        self._arrivals = count()
        self._last_time = 0.0

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, sighting: Sighting) -> None:
        self._last_time = sighting.time or self._last_time
        heapq.heappush(self._heap, (self._last_time, next(self._arrivals), sighting))

    def release(self, keep: int) -> Iterator[Sighting]:
        while len(self._heap) > keep:
            yield heapq.heappop(self._heap)[2]
