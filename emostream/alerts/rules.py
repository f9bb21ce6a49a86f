"""The rules as one state machine, and how its state is saved."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import field

from emostream.alerts.alert import Notice
from emostream.alerts.baselines import Comparison
from emostream.alerts.detector import Detector
from emostream.alerts.event_time import (
    EventClock,
    Placement,
    TimedPost,
    chart_time,
    continues,
    tick_end,
)
from emostream.alerts.observations import TAG_PREFIX, Observation
from emostream.alerts.recent import Recent
from emostream.alerts.silence import Silence
from emostream.alerts.state import Savable, dump, load
from emostream.alerts.streams import OVERALL

SNAPSHOT_POSTS = 100_000
SNAPSHOT_STEPS = 5_000
_MOST_COMPARISONS = 8


class Step(NamedTuple):
    placements: list[Placement]
    """One for each post that was given."""
    notices: list[Notice]


class Saved(NamedTuple):
    is_snapshot: bool
    """If so, what was saved before is no longer needed."""
    data: bytes


@dataclass(frozen=True, slots=True)
class Status:
    time: float | None
    """The stream's clock: the latest event time that has been counted."""
    clock_offset: float
    """Seconds by which the feed's times are steadily ahead, or behind if negative."""
    late: int
    future: int
    last_arrival: float | None
    silence_after: float
    """How many seconds with no arrival make a silence."""
    is_silent: bool
    is_ready: bool
    """Whether there have been enough posts to tell a surge."""
    model: str | None


class State(Savable):
    clock: EventClock = field(default_factory=EventClock)
    silence: Silence = field(default_factory=Silence)
    seen: Recent[bool] = field(default_factory=Recent)
    detectors: list[Detector] = field(default_factory=list)
    """The one in use, then at most one more, so that a replay leaves the live baselines alone."""
    comparisons: list[Comparison] = field(default_factory=list)


class _Input(Savable):
    posts: Sequence[Observation] = ()
    now: float | None = None
    comparison: Comparison | None = None


class AlertRules:
    """The same posts in the same order give the same alerts, however they are cut into steps.

    So the state is saved as an occasional snapshot, and a journal of the inputs since.
    """

    def __init__(self) -> None:
        self._state = State()
        self._notices: list[Notice] = []
        self._unsaved: list[_Input] | None = None
        """None when the next save is a snapshot."""
        self._journal_posts = self._journal_steps = 0

    def step(self, posts: Sequence[Observation], now: float | None = None) -> Step:
        """Takes posts in the order of their arrival, and runs every rule that is due.

        Args:
            posts: Those that have arrived since the last step. There may be none.
            now: The arrival time up to which every post has been given, in epoch seconds. None
                while there may be more to read, so that a reader's lag is never taken for silence.

        Returns:
            Where each post belongs in time, and the alerts that opened, changed or ended. Of an
            alert's changes in one step, only the last is given.
        """
        self._record(_Input(posts, now))
        placements = [self._take(post) for post in posts]
        if now is not None:
            self._advance(now)
        notices, self._notices = self._notices, []
        last = {notice.alert.id: notice for notice in notices}
        return Step(
            placements, [n for n in notices if n.change != "updated" or n is last[n.alert.id]]
        )

    def compare_models(
        self, old: str, new: str, before: Sequence[Sequence[str]], after: Sequence[Sequence[str]]
    ) -> None:
        """Says how two models label the same posts, so that baselines are scaled at their swap.

        `before` and `after` hold each post's labels by the model `old` and by the model `new`, with
        no feedback. It helps before the swap, and for at least 10 minutes after it.
        """
        self._add_comparison(Comparison.of(old, new, before, after))

    def status(self) -> Status:
        clock, silence = self._state.clock, self._state.silence
        overall = self._state.detectors[0].streams.get(OVERALL) if self._state.detectors else None
        return Status(
            time=clock.time or None,
            clock_offset=clock.offset,
            late=clock.late,
            future=clock.future,
            last_arrival=silence.last_arrival or None,
            silence_after=silence.limit,
            is_silent=silence.fired is not None,
            is_ready=bool(overall and overall.baseline and overall.baseline.is_ready),
            model=next(reversed(overall.baselines))[0] if overall and overall.baselines else None,
        )

    def usual_shares(self, group: str | None = None) -> dict[str, float]:
        """Each emotion's and tag's usual share of the posts. Empty if there have been too few."""
        detectors = self._state.detectors
        stream = detectors[0].streams.get(group or OVERALL) if detectors else None
        shares = stream.baseline.usual_shares if stream and stream.baseline else {}
        return {label.removeprefix(TAG_PREFIX): share for label, share in shares.items()}

    def save(self) -> Saved:
        """What has changed since the last save. It holds no text and no author's name."""
        unsaved, self._unsaved = self._unsaved, []
        if unsaved is not None:
            return Saved(False, dump(unsaved))
        self._journal_posts = self._journal_steps = 0
        return Saved(True, dump(self._state))

    @classmethod
    def restore(cls, saved: Iterable[bytes]) -> "AlertRules":
        """The rules as they were at a save, from the last snapshot and all that was saved after it.

        Raises UnreadableError if the data is damaged, or of another format.
        """
        rules, parts = cls(), iter(saved)
        if (snapshot := next(parts, None)) is None:
            return rules
        rules._state, rules._unsaved = load(State, snapshot), []
        for part in parts:
            for entry in load(list[_Input], part):
                if entry.comparison:
                    rules._add_comparison(entry.comparison)
                else:
                    rules.step(entry.posts, entry.now)
            rules._unsaved = None if rules._unsaved is None else []
        return rules

    def _record(self, entry: _Input) -> None:
        self._journal_posts += len(entry.posts)
        self._journal_steps += 1
        if self._journal_posts > SNAPSHOT_POSTS or self._journal_steps > SNAPSHOT_STEPS:
            self._unsaved = None
        if self._unsaved is not None:
            self._unsaved.append(_Input(tuple(entry.posts), entry.now, entry.comparison))

    def _add_comparison(self, comparison: Comparison) -> None:
        self._record(_Input(comparison=comparison))
        self._state.comparisons = [comparison, *self._state.comparisons][:_MOST_COMPARISONS]

    def _take(self, post: Observation) -> Placement:
        state = self._state
        if post.arrived >= state.clock.second + 1:
            self._advance(post.arrived)
        if notice := state.silence.hear(post.arrived):
            self._notices.append(notice)
        if post.key and state.seen.swap(post.key, True):
            return Placement(chart_time(post), "duplicate")
        placement = state.clock.hold(post)
        if state.clock.is_full:
            self._count(state.clock.make_room())
        return placement

    def _advance(self, arrival_time: float) -> None:
        state, second = self._state, math.floor(arrival_time)
        self._count(state.clock.advance(second))
        if notice := state.silence.check(second, state.clock.lag.is_steady):
            self._notices.append(notice)

    def _count(self, released: Iterable[TimedPost | None]) -> None:
        state = self._state
        for timed in released:
            if timed is None:
                self._end_tick()
                continue
            detector = state.detectors[0] if state.detectors else None
            if (
                not detector
                or timed.time >= detector.now
                or not continues(detector.now, timed.time)
            ):
                detector = self._start_tick(timed.time)
            detector.add(timed)
            if timed.is_timely:
                state.silence.pace.add(timed.time)

    def _end_tick(self) -> None:
        for detector in self._state.detectors[:1]:
            self._notices += detector.end_tick(self._state.comparisons)

    def _start_tick(self, time: float) -> Detector:
        """In the latest period that `time` continues, or else in a new one."""
        self._end_tick()
        by_time = sorted(self._state.detectors, key=lambda detector: -detector.now)
        chosen = next((d for d in by_time if continues(d.now, time)), None) or Detector(
            tick_end(time)
        )
        others = [detector for detector in by_time if detector is not chosen]
        for dropped in others[1:]:
            self._notices += dropped.incidents.end_quiet(math.inf)
        self._state.detectors = [chosen, *others[:1]]
        if time >= chosen.now:
            chosen.start_tick(time)
        return chosen
