"""A stream's usual shares under one model, kept through feedback and carried over a swap.

Feedback cannot move the model's own labels, so those are always tested. Where users see other
labels, or tags, these are tested too, against what has been usual since feedback last changed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import field

from emostream.alerts.evidence import HALF_SAMPLE, Excess, Sample
from emostream.alerts.observations import Observation
from emostream.alerts.shares import (
    HALF_LIFE_SECONDS,
    LEAST_BASELINE_POSTS,
    WARM_UP_POSTS,
    ShareTest,
    Tick,
)
from emostream.alerts.state import Savable
from emostream.labels import NEUTRAL

MOST_LABELS = 256
FEAR = "fear"
CAUTION = 20
"""False alerts are this many times rarer for other labels: fear is the one that cannot wait."""
SHOCK = frozenset((FEAR, "surprise"))
"""A sudden crisis raises both, so posts with either are tested too, which tells it sooner."""
SHOCK_LEAST_EVIDENCE = 5.0
UNKNOWN_ODDS_RATIO = 8.0
"""How much more often a new model may give a label, if the two were not compared."""
_UNKNOWN_LEAST_SHARE = 0.01
_KNOWN_LEAST_SHARE = 0.002
_COMPARISON_MARGIN = 1.2
_CARRY_OVER_SECONDS = 600


class LabelCount(Savable):
    own: int = 0
    """Posts that the model itself gave the label."""
    shown: int = 0
    """Posts that users see with it."""
    sample: Sample = field(default_factory=list)


_NO_POSTS = LabelCount()


class Tally(Savable):
    """One tick's posts of one stream and model."""

    posts: int = 0
    shocked: int = 0
    labels: dict[str, LabelCount] = field(default_factory=dict)

    def add(self, post: Observation) -> None:
        self.posts += 1
        labels, is_own = self.labels, post.own_labels is None
        self.shocked += not SHOCK.isdisjoint(post.own_labels or post.labels)
        for label in post.labels:
            if label != NEUTRAL:
                count = labels.get(label) or labels.setdefault(label, LabelCount())
                count.own += is_own
                count.shown += 1
                if count.shown <= HALF_SAMPLE:
                    count.sample.append((post.id, post.group))
        for label in post.own_labels or ():
            if label != NEUTRAL:
                labels.setdefault(label, LabelCount()).own += 1


class Comparison(Savable):
    """How a new model's odds of giving each label compare with an old one's, on the same posts."""

    old: str
    new: str
    odds_ratios: dict[str, float]

    @classmethod
    def of(
        cls, old: str, new: str, before: Sequence[Sequence[str]], after: Sequence[Sequence[str]]
    ) -> "Comparison":
        def odds(label: str, posts: Sequence[Sequence[str]]) -> float:
            count = sum(label in labels for labels in posts)
            return (count + 1) / (len(posts) - count + 1)

        names = sorted({label for labels in (*before, *after) for label in labels})
        return cls(old, new, {name: odds(name, after) / odds(name, before) for name in names})


class CarryOver(Savable):
    """The previous model's shares, which bound a new one's until it has a baseline of its own."""

    model: str
    shares: dict[str, float]
    until: float

    def scaled(self, label: str, odds_ratios: dict[str, float]) -> float:
        return _with_odds(self.shares.get(label, 0.0), odds_ratios.get(label, 1.0))

    def ceiling(self, label: str, odds_ratios: dict[str, float]) -> float:
        share = self.shares.get(label, 0.0)
        if (ratio := odds_ratios.get(label)) is None:
            return _with_odds(max(share, _UNKNOWN_LEAST_SHARE), UNKNOWN_ODDS_RATIO)
        return _with_odds(max(share, _KNOWN_LEAST_SHARE), ratio * _COMPARISON_MARGIN)


class Baseline(Savable):
    updated: float
    feedback_changes: int
    """How often feedback had changed when this baseline last saw a post."""
    posts: int = 0
    posts_since_feedback: int = 0
    own: dict[str, ShareTest] = field(default_factory=dict)
    corrected: dict[str, ShareTest] = field(default_factory=dict)
    shock: ShareTest = field(default_factory=ShareTest)
    carried_own: CarryOver | None = None
    carried_corrected: CarryOver | None = None

    @property
    def is_ready(self) -> bool:
        return self.posts >= WARM_UP_POSTS or self.carried_own is not None

    @property
    def usual_shares(self) -> dict[str, float]:
        """Of the labels that users see. Empty if there have been too few posts."""
        own = self._shares(self.own, self.carried_own)
        return own | self._shares(self.corrected, self.carried_corrected)

    def successor(self, model: str, now: float) -> "Baseline":
        """The baseline for a model that follows this one, which is that of `model`."""
        baseline = Baseline(now, self.feedback_changes)
        if self.is_ready:
            until = now + _CARRY_OVER_SECONDS
            corrected = self._shares(self.corrected, self.carried_corrected)
            baseline.carried_own = CarryOver(model, self._shares(self.own, self.carried_own), until)
            baseline.carried_corrected = CarryOver(model, corrected, until)
            baseline.corrected = {label: ShareTest() for label in corrected}
        return baseline

    def weigh(
        self, tick: Tick, tally: Tally, feedback_changes: int, odds_ratios: dict[str, float]
    ) -> dict[str, Excess]:
        """Adds a tick, and gives the labels that are in surge."""
        fade = 0.5 ** ((tick.end - self.updated) / HALF_LIFE_SECONDS)
        self.updated = tick.end
        carried = self.carried_own
        if carried and tick.end > carried.until and self.posts >= LEAST_BASELINE_POSTS:
            self.carried_own = self.carried_corrected = None
        is_feedback_steady = feedback_changes == self.feedback_changes
        if not is_feedback_steady:
            self.feedback_changes, self.posts_since_feedback = feedback_changes, 0
            self.corrected = {name: t for name, t in self.corrected.items() if t.has_surged}
            self.carried_corrected = None
        self._add_tests(tally, is_feedback_steady)
        self.posts += tally.posts
        self.posts_since_feedback += tally.posts * is_feedback_steady
        surging = dict(self._test(tick, tally, fade, odds_ratios, is_own=True))
        if self.corrected:
            surging.update(self._test(tick, tally, fade, odds_ratios, is_own=False))
        self.shock.fade(fade)
        if self.shock.weigh(tick, tally.shocked, [], tally.shocked, None):
            surging = dict(self._shocked_label()) | surging
        return surging

    def _shocked_label(self) -> Iterator[tuple[str, Excess]]:
        """The label that accounts for most of a surge in shock, if it has evidence of its own."""
        tests = {label: self.own.get(label) or ShareTest() for label in sorted(SHOCK)}
        label, test = max(tests.items(), key=lambda item: (item[1].has_surged, item[1].evidence))
        is_sure = test.evidence >= SHOCK_LEAST_EVIDENCE and test.usual_posts >= WARM_UP_POSTS
        if is_sure and (excess := test.excess()):
            test.has_surged = True
            yield label, excess

    def _add_tests(self, tally: Tally, is_feedback_steady: bool) -> None:
        for label, count in tally.labels.items():
            if count.own and label not in self.own and len(self.own) < MOST_LABELS:
                self.own[label] = ShareTest(usual_posts=min(self.posts, LEAST_BASELINE_POSTS))
            is_new = count.shown != count.own and label not in self.corrected
            if is_new and is_feedback_steady and len(self.corrected) < MOST_LABELS:
                # Since feedback last changed, users have seen just what the model gave.
                share = self.own[label].usual_share if label in self.own else 0.0
                posts = min(self.posts_since_feedback, LEAST_BASELINE_POSTS)
                self.corrected[label] = ShareTest(share * posts, posts)

    def _test(
        self, tick: Tick, tally: Tally, fade: float, odds_ratios: dict[str, float], is_own: bool
    ) -> Iterator[tuple[str, Excess]]:
        carried = self.carried_own if is_own else self.carried_corrected
        cautious = Tick(tick.end, tick.posts, tick.rises, tick.posts_per_false_alert * CAUTION)
        for label, test in (self.own if is_own else self.corrected).items():
            count = tally.labels.get(label, _NO_POSTS)
            is_carried = carried and (is_own or label in carried.shares)
            ceiling = carried.ceiling(label, odds_ratios) if carried and is_carried else None
            test.fade(fade)
            tested = count.own if is_own else count.shown
            if not (
                excess := test.weigh(
                    tick if label == FEAR else cautious, tested, count.sample, count.shown, ceiling
                )
            ):
                continue
            if carried and is_carried:
                usual = carried.scaled(label, odds_ratios)
                excess = replace(excess, expected=usual * test.posts, usual=usual)
            yield label, excess

    @staticmethod
    def _shares(tests: dict[str, ShareTest], carried: CarryOver | None) -> dict[str, float]:
        known = {n: t.usual_share for n, t in tests.items() if t.usual_posts >= WARM_UP_POSTS}
        return (carried.shares if carried else {}) | known


def _with_odds(share: float, ratio: float) -> float:
    return min(share * ratio / (1 + share * (ratio - 1)), 0.95)
