"""Counts posts, in time order, into their streams, and runs the tests as each tick ends."""

from msgspec import field

from emostream.alerts.alert import Notice
from emostream.alerts.baselines import MOST_LABELS, Comparison
from emostream.alerts.event_time import TimedPost, tick_end
from emostream.alerts.evidence import Excess
from emostream.alerts.incidents import Incidents
from emostream.alerts.observations import Observation
from emostream.alerts.recent import Recent
from emostream.alerts.reposts import Reposts
from emostream.alerts.state import Savable
from emostream.alerts.streams import AUTHOR_SECONDS, OVERALL, Stream, Turns
from emostream.alerts.volume import VolumeTest

MOST_GROUPS = 25_000
"""Past this, the group that has been quiet for longest is forgotten."""
_LEVEL_EXPIRY_SECONDS = 12 * 3600


class Detector(Savable):
    """The state of one period of event time: the live feed, or a replay of older posts."""

    now: float
    """The end of the tick under way."""
    streams: dict[str, Stream] = field(default_factory=dict)
    """By group. The last is the one that had a post last."""
    active: list[str] = field(default_factory=list)
    """The groups with posts in this tick."""
    reposts: Reposts = field(default_factory=Reposts)
    turns: Turns = field(default_factory=Recent)
    incidents: Incidents = field(default_factory=Incidents)
    revision: str | None = None
    feedback_changes: int = 0
    corrected_labels: list[str] = field(default_factory=list)

    def start_tick(self, time: float) -> None:
        """Moves on to the tick that holds `time`. End the one before it first."""
        if time - self.now > _LEVEL_EXPIRY_SECONDS:
            for stream in self.streams.values():
                stream.volume = VolumeTest()
        self.now = tick_end(time)
        self.reposts.expire(self.now)
        self.turns.expire(self.now, AUTHOR_SECONDS)

    def add(self, timed: TimedPost) -> None:
        post = timed.post
        if not post.labels or self.reposts.is_repost(post.wording):
            return
        if post.revision != self.revision or (post.own_labels and not post.revision):
            self._note_feedback(post)
        for group in (OVERALL, post.group) if post.group else (OVERALL,):
            stream = self.streams.get(group) or self.streams.setdefault(group, Stream(group))
            if post.author and not stream.takes_turn(post, self.now, self.turns):
                continue
            if not stream.tallies:
                self.active.append(group)
            stream.add(post, timed.is_timely)

    def end_tick(self, comparisons: list[Comparison]) -> list[Notice]:
        streams, now = self.streams, self.now
        notices = list(self.incidents.end_quiet(now))
        surging: dict[str, dict[str, Excess]] = {}
        for group in self.active:
            stream = streams[group] = streams.pop(group)
            found = stream.weigh(now, len(streams), self.feedback_changes, comparisons)
            for label, excess in found.items():
                surging.setdefault(label, {})[group] = excess
        notices += self.incidents.update(now, surging, streams)
        if OVERALL in streams:
            self.incidents.remember(now, streams[OVERALL].sample)
        for group in self.active:
            streams[group].start_tick()
        self.active = []
        if len(streams) > MOST_GROUPS + 1:
            for group in [group for group in streams if group != OVERALL][:-MOST_GROUPS]:
                del streams[group]
        return notices

    def _note_feedback(self, post: Observation) -> None:
        """With no revision, a change shows only when feedback first adds a label."""
        is_changed, self.revision = post.revision != self.revision, post.revision
        if post.own_labels and not post.revision:
            known = self.corrected_labels
            if new := sorted(set(post.labels).difference(post.own_labels, known)):
                self.corrected_labels, is_changed = (known + new)[-MOST_LABELS:], True
        self.feedback_changes += is_changed
