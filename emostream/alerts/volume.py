"""The test of whether a stream has far more posts than its level and its daily cycle explain."""

import math
from typing import NamedTuple

from msgspec import field

from emostream.alerts.event_time import TICK_SECONDS
from emostream.alerts.evidence import (
    EVIDENCE_ABOVE_THRESHOLD,
    NEW_NORMAL_SECONDS,
    Excess,
    Sample,
    extend_sample,
    posts_per_false_alert,
    upper_bound,
)
from emostream.alerts.state import Savable

HOUR, DAY = 3600, 24 * 3600
LEAST_POSTS = 25
"""One account or one bot can write a dozen posts in a few minutes."""
LEAST_SECONDS = 120
"""A shorter run is measured against what this long usually brings, so a blip is no rise."""
SLOWEST_RISE_SECONDS = 3 * HOUR
_DAYS = 7
_LEAST_OUTAGE_SECONDS = 60
_OUTAGE_POSTS = 10


class Sensitivity(NamedTuple):
    rise: float
    """The rise that the evidence is for."""
    least_rise: float
    half_life: float
    """Of the level, in seconds."""


USUAL = Sensitivity(2.5, 2.0, 4 * HOUR)
FIRST_DAY = Sensitivity(4.5, 3.0, HOUR)
"""Until the daily cycle is known, a morning must not pass for a rise."""


class DailyCycle(Savable):
    hour: int = 0
    counts: list[int] = field(default_factory=list)
    """Posts in each hour of the last week. The last is the hour under way."""
    rate: float = 0.0
    """Posts a second that are usual at this time of day, or on the first day the mean so far."""

    @property
    def is_known(self) -> bool:
        return len(self.counts) > 24

    def add(self, now: float, posts: int, is_in_surge: bool) -> None:
        hour = int(now // HOUR)
        if hour > self.hour or not self.counts:
            passed = min(hour - self.hour, _DAYS * 24) if self.counts else 1
            self.counts = (self.counts + [0] * passed)[-(_DAYS * 24 + 1) :]
            self.hour = hour
            if self.is_known:
                self.rate = self._usual_count() / HOUR
            elif not is_in_surge:
                self.rate = sum(self.counts) / len(self.counts) / HOUR
        self.counts[-1] += posts

    def _usual_count(self) -> float:
        counts = self.counts
        # The coming hour too, since a rush hour may begin at half past.
        days = sorted(max(counts[at : at + 2]) for at in range(len(counts) - 25, -1, -24))
        return days[-2:][0]  # The second highest: above a quiet weekend, below one incident.


class VolumeTest(Savable):
    updated: float = 0.0
    watched: float = 0.0
    """For how many seconds, less outages."""
    level_posts: float = 0.0
    level_seconds: float = 0.0
    cycle: DailyCycle = field(default_factory=DailyCycle)
    longest_gap: float = 0.0
    """Lately, between posts: the interval of a feed that is polled."""
    missed: float = 0.0
    """The posts that an outage held back, which may yet come in a rush."""
    missed_until: float = 0.0
    evidence: float = 0.0
    posts: float = 0.0
    seconds: float = 0.0
    since: float = 0.0
    has_surged: bool = False
    sample: Sample = field(default_factory=list)

    @property
    def usual_rate(self) -> float:
        """Posts a second."""
        return max(self.level_posts / (self.level_seconds or 1), self.cycle.rate)

    @property
    def _sensitivity(self) -> Sensitivity:
        return USUAL if self.cycle.is_known else FIRST_DAY

    def weigh(
        self, now: float, posts: int, sample: Sample, streams: int, warm_up: float
    ) -> Excess | None:
        """Adds the tick that ends `now`. Gives the run if it is a rise.

        There is none until the stream has been watched for `warm_up` seconds.
        """
        self.cycle.add(now, posts, self.has_surged)
        rate = max(upper_bound(self.level_posts) / (self.level_seconds or 1), self.cycle.rate)
        seconds = self._elapsed(now, rate)
        new_posts = posts - self._caught_up(now, posts - rate * seconds)
        self.watched += seconds
        if self.watched < warm_up or not self.level_posts:
            self._learn(new_posts, seconds)
            return None
        rise, least_rise, _ = self._sensitivity
        idle = max(seconds - TICK_SECONDS, 0)
        self.evidence -= (rise - 1) * rate * idle
        self.seconds += idle
        if self.evidence <= 0:
            self._end_run(is_usual=not self.has_surged)
            self.since = now - TICK_SECONDS
        threshold = math.log(posts_per_false_alert(rate, streams))
        self.evidence += new_posts * math.log(rise) - (rise - 1) * rate * (seconds - idle)
        self.evidence = min(self.evidence, threshold + EVIDENCE_ABOVE_THRESHOLD)
        self.posts += new_posts
        self.seconds += seconds - idle
        if self.evidence <= 0:
            self._end_run(is_usual=not self.has_surged)
            return None
        if self.seconds >= (NEW_NORMAL_SECONDS if self.has_surged else SLOWEST_RISE_SECONDS):
            self._end_run(is_usual=True)
            return None
        extend_sample(self.sample, sample)
        span = max(self.seconds, LEAST_SECONDS, self.longest_gap)
        is_large = self.posts >= max(LEAST_POSTS, least_rise * rate * span)
        if not is_large or self.evidence < threshold:
            return None
        self.has_surged = True
        usual = self.usual_rate
        return Excess(self.since, round(self.posts), usual * self.seconds, usual, self.sample)

    def _elapsed(self, now: float, rate: float) -> float:
        """The seconds since the last posts, less any outage. Gaps that recur are no outage."""
        gap = now - self.updated if self.updated else TICK_SECONDS
        self.updated = now
        seconds = min(gap, max(_LEAST_OUTAGE_SECONDS, _OUTAGE_POSTS / rate, 2 * self.longest_gap))
        self.longest_gap = max(self.longest_gap * 0.5 ** (seconds / (HOUR / 2)), seconds)
        if gap > seconds:
            self.missed, self.missed_until = rate * (gap - seconds), now + gap
        return seconds

    def _caught_up(self, now: float, surplus: float) -> float:
        """How many of a tick's surplus posts only make up for an outage."""
        posts = min(self.missed, surplus) if surplus > 0 and now <= self.missed_until else 0.0
        self.missed -= posts
        return posts

    def _learn(self, posts: float, seconds: float) -> None:
        fade = 0.5 ** (seconds / self._sensitivity.half_life)
        self.level_posts = self.level_posts * fade + posts
        self.level_seconds = self.level_seconds * fade + seconds

    def _end_run(self, is_usual: bool) -> None:
        if is_usual:
            self._learn(self.posts, self.seconds)
        self.evidence = self.posts = self.seconds = 0.0
        self.has_surged = False
        self.sample = []
