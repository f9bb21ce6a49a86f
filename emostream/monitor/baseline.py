"""One stream's usual mix of emotions, and the evidence that it has changed.

The test is a CUSUM: it adds up how much likelier each tick's posts are if an emotion's odds have
risen than if they have not, and never goes below zero. It needs no window, so the same rule
serves 30 posts an hour and 5,000 a second. Because it asks about shares, a daily cycle in volume
adds nothing; because it asks about a threefold rise, a small one adds nothing at any volume.
"""

import math
from dataclasses import dataclass

TICK_SECONDS = 5
RISES = (3.0, 8.0)
FLOOD_VOLUME = 3.0
FLOOD_RISES = (2.0, 8.0)
"""A disaster brings a flood of neutral news that dilutes every share, so a smaller rise counts."""
BASELINE_HALF_LIFE = 12 * 3600
LEAST_BASELINE_POSTS = 1500
"""A quiet stream's baseline reaches further back than the half-life, to hold this many."""
WARM_UP_POSTS = 50
LEAST_POSTS = 5
LEAST_SHARE_RISE = 1.5
NEW_NORMAL_SECONDS = 12 * 3600
SLOWEST_SURGE_SECONDS = 3 * 3600
"""A rise that takes longer than this to show is a drift, and joins the baseline."""
WEEKS_PER_FALSE_ALERT = 80
"""For each emotion, overall; the groups together get a budget of the same order."""
_WEEK = 7 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Excess:
    since: float
    observed: int
    expected: float
    """Among the same posts, at the usual share."""


class _Emotion:
    """While evidence is building, its posts are kept out of the baseline that they are tested
    against."""

    __slots__ = ("evidence", "has_surged", "observed", "posts", "since", "usual", "usual_posts")

    def __init__(self, usual_posts: float) -> None:
        self.usual, self.usual_posts = 0.0, usual_posts
        self.since = 0.0
        self._start_over()

    def _start_over(self) -> None:
        self.evidence = (0.0, 0.0)
        self.observed = self.posts = 0
        self.has_surged = False

    def weigh(
        self, now: float, posts: int, count: int, rises: tuple[float, float], patience_posts: float
    ) -> Excess | None:
        """There should be at most one false alert in `patience_posts`."""
        if not self.posts:
            self.since = now - TICK_SECONDS
        self.observed += count
        self.posts += posts
        if self.usual_posts >= WARM_UP_POSTS and (count or any(self.evidence)):
            # The high end of what the share may be, so that a thin baseline raises no alert.
            share = min((self.usual + math.sqrt(self.usual) + 1.5) / self.usual_posts, 0.95)
            # By chance, evidence reaches log(n) about once in n of the emotion's posts.
            bar = math.log(max(share * patience_posts, 1000))
            slow, sharp = (
                min(
                    so_far + count * math.log(rise) - posts * math.log1p(share * (rise - 1)),
                    bar + 2,
                )
                for so_far, rise in zip(self.evidence, rises, strict=True)
            )
            self.evidence = max(slow, 0), max(sharp, 0)
            is_large = self.observed >= max(LEAST_POSTS, LEAST_SHARE_RISE * share * self.posts)
            is_sure = max(self.evidence) >= (bar / 2 if self.has_surged else bar)
            if count and is_large and is_sure and now - self.since < NEW_NORMAL_SECONDS:
                self.has_surged = True
                return Excess(self.since, self.observed, self.posts * self.usual / self.usual_posts)
        longest = NEW_NORMAL_SECONDS if self.has_surged else SLOWEST_SURGE_SECONDS
        # If the evidence needs more posts than the baseline has, the baseline is what is in doubt.
        is_outweighed = not self.has_surged and 2 * self.posts > self.usual_posts
        is_new_normal = is_outweighed or now - self.since >= longest
        if is_new_normal or not any(self.evidence):
            if is_new_normal or not self.has_surged:  # An incident is no part of the usual.
                self.usual += self.observed
                self.usual_posts += self.posts
            self._start_over()
        return None


class _Rate:
    """Posts a second, with older ones fading."""

    __slots__ = ("_half_life", "_posts", "_seconds")

    def __init__(self, half_life: float) -> None:
        self._half_life = half_life
        self._posts = self._seconds = 0.0

    def add(self, posts: int, elapsed: float) -> float:
        fade = 0.5 ** (elapsed / self._half_life)
        self._posts = self._posts * fade + posts
        self._seconds = self._seconds * fade + elapsed
        return self._posts / max(self._seconds, TICK_SECONDS)


class Baseline:
    __slots__ = ("_at", "_emotions", "_posts", "_present_rate", "_usual_rate")

    def __init__(self, now: float) -> None:
        self._at = now - TICK_SECONDS
        self._posts = 0.0
        self._usual_rate, self._present_rate = _Rate(BASELINE_HALF_LIFE), _Rate(600)
        self._emotions: dict[str, _Emotion] = {}

    def part_of(self, whole: "Baseline", emotion: str) -> float:
        """How much of the emotion in `whole` usually comes from this stream, at the most."""
        own, everyone = self._emotions.get(emotion), whole._emotions[emotion]
        by_emotion = own.usual / (everyone.usual + 1) if own else 0.0
        return min(max(self._posts / whole._posts, by_emotion), 1.0)

    def add_tick(
        self, now: float, posts: int, counts: dict[str, int], rivals: int
    ) -> dict[str, Excess]:
        """The emotions in surge. `rivals` is how many streams share the budget of false alerts."""
        elapsed, self._at = max(now - self._at, 0), now
        rate = self._usual_rate.add(posts, elapsed)
        is_flood = self._present_rate.add(posts, elapsed) > FLOOD_VOLUME * rate
        rises = FLOOD_RISES if is_flood else RISES
        fade = 0.5 ** (elapsed / BASELINE_HALF_LIFE)
        # A busy stream can afford a margin on top, which costs it only seconds.
        margin = min(1 + 20 * rate, 20)
        patience_posts = (
            min(max(rate * _WEEK, 5000), _WEEK) * WEEKS_PER_FALSE_ALERT * margin * rivals
        )
        for name in counts.keys() - self._emotions.keys():
            self._emotions[name] = _Emotion(self._posts)
        surging = {}
        for name, emotion in self._emotions.items():
            if emotion.usual_posts * fade > LEAST_BASELINE_POSTS:
                emotion.usual *= fade
                emotion.usual_posts *= fade
            if excess := emotion.weigh(now, posts, counts.get(name, 0), rises, patience_posts):
                surging[name] = excess
        self._posts = self._posts * fade + posts
        return surging
