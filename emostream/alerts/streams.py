"""A stream is all the posts, or those of one group. Each has its own baselines."""

import math
from zlib import crc32

from msgspec import field

from emostream.alerts.baselines import Baseline, Comparison, Tally
from emostream.alerts.evidence import HALF_SAMPLE, Excess, Sample, posts_per_false_alert
from emostream.alerts.observations import Observation
from emostream.alerts.recent import Recent
from emostream.alerts.shares import RISES, RISES_IN_A_RUSH, Tick
from emostream.alerts.state import Savable
from emostream.alerts.volume import DAY, VolumeTest

OVERALL = ""
"""In place of a group: the stream of all posts."""
VOLUME = ""
"""In place of a label: the number of posts."""
AUTHOR_SECONDS = 3600
OTHER_AUTHORS = 20
"""An author's next post with a label counts once this many others have, or after an hour."""
OVERALL_WARM_UP_SECONDS = 1800
GROUP_WARM_UP_SECONDS = DAY
"""Groups wake at different hours, so a group's volume is not judged until its day is known."""
VOLUME_WEIGHT = 0.5
"""How much evidence of a rise in volume counts toward a surge, as a crisis brings both."""
_MOST_MODELS = 3

Labeller = tuple[str, str]
"""A model's version and its reading. A change of either changes the labels."""
Turns = Recent[tuple[int, float]]
"""By a hash of an author, a stream and a label: which turn they last took, and when."""


class Stream(Savable):
    group: str
    volume: VolumeTest = field(default_factory=VolumeTest)
    baselines: dict[Labeller, Baseline] = field(default_factory=dict)
    """The last is the one used last."""
    turns: dict[str, int] = field(default_factory=dict)
    """By label, how many posts with an author have been counted."""
    tallies: dict[Labeller, Tally] = field(default_factory=dict)
    """For the tick under way."""
    timely_posts: int = 0
    sample: Sample = field(default_factory=list)

    @property
    def baseline(self) -> Baseline | None:
        return next(reversed(self.baselines.values()), None)

    def add(self, post: Observation, is_timely: bool) -> None:
        labeller = post.model, post.reading
        tally = self.tallies.get(labeller) or self.tallies.setdefault(labeller, Tally())
        tally.add(post)
        if is_timely:
            self.timely_posts += 1
            if self.timely_posts <= HALF_SAMPLE:
                self.sample.append((post.id, post.group))

    def takes_turn(self, post: Observation, now: float, last_turns: Turns) -> bool:
        """Whether the post counts, which it does not if its author is flooding this stream."""
        seed, turns, is_flooding = crc32(self.group.encode(), post.author), self.turns, False
        for label in post.labels:
            key, turn = crc32(label.encode(), seed), turns.get(label, 0)
            last = last_turns.swap(key, (turn, now))
            if last and 0 <= turn - last[0] < OTHER_AUTHORS and now - last[1] < AUTHOR_SECONDS:
                last_turns.swap(key, last)
                is_flooding = True
            else:
                turns[label] = turn + 1
        return not is_flooding

    def counted(self, label: str) -> tuple[int, Sample]:
        """How many posts of the tick under way users see with the label, and some of them."""
        if label == VOLUME:
            return self.timely_posts, self.sample
        counts = [tally.labels[label] for tally in self.tallies.values() if label in tally.labels]
        return sum(c.shown for c in counts), [post for c in counts for post in c.sample]

    def weigh(
        self, now: float, groups: int, feedback_changes: int, comparisons: list[Comparison]
    ) -> dict[str, Excess]:
        """Runs the tests on the tick that ends `now`, and gives the labels that are in surge."""
        is_overall = self.group == OVERALL
        streams = 1 if is_overall else 2 * groups
        warm_up = OVERALL_WARM_UP_SECONDS if is_overall else GROUP_WARM_UP_SECONDS
        volume, surging = self.volume, {}
        if self.timely_posts and (
            excess := volume.weigh(now, self.timely_posts, self.sample, streams, warm_up)
        ):
            surging[VOLUME] = excess
        rises = RISES_IN_A_RUSH if volume.has_surged else RISES
        budget = posts_per_false_alert(volume.usual_rate, streams)
        if volume.cycle.is_known:
            budget /= math.exp(VOLUME_WEIGHT * volume.evidence)
        for (model, reading), tally in self.tallies.items():
            baseline = self._baseline_for((model, reading), now, feedback_changes)
            odds_ratios: dict[str, float] = {}
            # Models are compared under one reading, which says nothing of a change to another.
            if (carried := baseline.carried_own) and (carried.model, reading) in self.baselines:
                found = (c for c in comparisons if (c.old, c.new) == (carried.model, model))
                odds_ratios = next((comparison.odds_ratios for comparison in found), {})
            tick = Tick(now, tally.posts, rises, budget)
            surging |= baseline.weigh(tick, tally, feedback_changes, odds_ratios)
        return surging

    def start_tick(self) -> None:
        self.tallies, self.timely_posts, self.sample = {}, 0, []

    def _baseline_for(self, labeller: Labeller, now: float, feedback_changes: int) -> Baseline:
        baselines = self.baselines
        if labeller in baselines:
            baseline = baselines.pop(labeller)
        elif previous := next(reversed(baselines.items()), None):
            (model, _), baseline = previous
            baseline = baseline.successor(model, now)
        else:
            baseline = Baseline(now, feedback_changes)
        baselines[labeller] = baseline
        if len(baselines) > _MOST_MODELS:
            del baselines[next(iter(baselines))]
        return baseline
