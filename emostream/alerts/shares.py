"""The test of whether one label's share of a stream has risen.

It asks about shares, so a daily cycle in volume adds no evidence. It asks about a threefold rise in
the odds, so a small one adds none at any volume.
"""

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
    upper_bound,
)
from emostream.alerts.state import Savable

RISES = (3.5, 8.0)
RISES_IN_A_RUSH = (2.0, 8.0)
"""A disaster brings a rush of neutral news that dilutes every share, so a smaller rise counts."""
HALF_LIFE_SECONDS = 12 * 3600
LEAST_BASELINE_POSTS = 1500
"""A quiet stream's baseline reaches further back than the half-life, to hold this many."""
WARM_UP_POSTS = 50
LEAST_POSTS = 5
LEAST_RISE = 1.5
SLOWEST_SURGE_SECONDS = 3 * 3600
"""A rise that takes longer than this to show is a drift, and joins the baseline."""
_ASSUMED_BASELINE_POSTS = 200


class Tick(NamedTuple):
    """What is the same for every label of a stream in one tick."""

    end: float
    posts: int
    rises: tuple[float, float]
    posts_per_false_alert: float


class ShareTest(Savable):
    usual_count: float = 0.0
    usual_posts: float = 0.0
    moderate_evidence: float = 0.0
    sharp_evidence: float = 0.0
    since: float = 0.0
    count: int = 0
    shown: int = 0
    """How many posts of the run users see with the label."""
    posts: int = 0
    has_surged: bool = False
    sample: Sample = field(default_factory=list)

    @property
    def usual_share(self) -> float:
        return self.usual_count / self.usual_posts if self.usual_posts else 0.0

    @property
    def evidence(self) -> float:
        return max(self.moderate_evidence, self.sharp_evidence)

    def fade(self, factor: float) -> None:
        if self.usual_posts * factor > LEAST_BASELINE_POSTS:
            self.usual_count *= factor
            self.usual_posts *= factor

    def weigh(
        self, tick: Tick, count: int, shown: Sample, shown_count: int, ceiling: float | None
    ) -> Excess | None:
        """Adds a tick in which `count` posts had the label. Gives the run if it is a surge.

        `ceiling` is the most that the usual share can be, while a new model's own is not yet known.
        """
        if not self.posts:
            if not count:
                self.usual_posts += tick.posts
                return None
            self.since = tick.end - TICK_SECONDS
        self.count += count
        self.shown += shown_count
        self.posts += tick.posts
        share = None
        if self.usual_posts >= WARM_UP_POSTS:
            share = min(upper_bound(self.usual_count) / self.usual_posts, 0.95)
        is_assumed = ceiling is not None and (share is None or ceiling < share)
        share = ceiling if is_assumed else share
        is_surge = share is not None and self._add_evidence(tick, count, share)
        age = tick.end - self.since
        # If the evidence needs more posts than the baseline has, the baseline is what is in doubt.
        is_outweighed = not is_assumed and 2 * self.posts > self.usual_posts
        if is_surge and is_assumed and ceiling:
            self.usual_posts = _ASSUMED_BASELINE_POSTS
            self.usual_count = ceiling * _ASSUMED_BASELINE_POSTS
        self.has_surged |= is_surge
        if self.has_surged:
            is_new_normal = age >= NEW_NORMAL_SECONDS
        else:
            is_new_normal = is_outweighed or age >= SLOWEST_SURGE_SECONDS
        if is_new_normal or not self.evidence:
            self._end_run(is_usual=is_new_normal or not self.has_surged)
            return None
        extend_sample(self.sample, shown)
        return self.excess() if is_surge else None

    def excess(self) -> Excess | None:
        """The run so far. None if feedback took the label from most of its posts."""
        if self.shown < max(LEAST_POSTS, self.count / 2):
            return None
        usual = self.usual_share
        return Excess(self.since, self.shown, self.posts * usual, usual, self.sample)

    def _add_evidence(self, tick: Tick, count: int, share: float) -> bool:
        # By chance, evidence reaches log(n) about once in n of the label's posts.
        threshold = math.log(max(share * tick.posts_per_false_alert, 1000))
        most = threshold + EVIDENCE_ABOVE_THRESHOLD
        moderate, sharp = tick.rises
        moderate = self.moderate_evidence + _log_likelihood(count, tick.posts, share, moderate)
        sharp = self.sharp_evidence + _log_likelihood(count, tick.posts, share, sharp)
        self.moderate_evidence = min(moderate, most) if moderate > 0 else 0.0
        self.sharp_evidence = min(sharp, most) if sharp > 0 else 0.0
        return (
            count > 0
            and max(moderate, sharp) >= threshold
            and self.count >= max(LEAST_POSTS, LEAST_RISE * share * self.posts)
        )

    def _end_run(self, is_usual: bool) -> None:
        if is_usual:
            self.usual_count += self.count
            self.usual_posts += self.posts
        self.moderate_evidence = self.sharp_evidence = 0.0
        self.count = self.shown = self.posts = 0
        self.has_surged = False
        self.sample = []


def _log_likelihood(count: int, posts: int, share: float, rise: float) -> float:
    """Of odds that have risen `rise` times, against the usual `share`."""
    return count * math.log(rise) - posts * math.log1p(share * (rise - 1))
