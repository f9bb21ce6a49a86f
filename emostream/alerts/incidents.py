"""From streams in surge to alerts: one for each incident, kept current until it ends.

A surge in one group also shows overall, and an overall one shows in every large group. So the
overall stream raises no alert when one group accounts for most of its excess, and a group raises
none when it is not rising much more than everything else. An incident that spreads to more groups
gets one overall alert, not one for each of them.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import field

from emostream.alerts.alert import Alert, Kind, Notice, alert_id, moment
from emostream.alerts.evidence import Excess, Sample, extend_sample
from emostream.alerts.observations import TAG_PREFIX
from emostream.alerts.state import Savable
from emostream.alerts.streams import OVERALL, VOLUME, Stream

QUIET_SECONDS = 2 * 3600
"""An incident ends when its stream has not been in surge for this long."""
_WIDESPREAD_GROUPS = 3
_STANDS_OUT = 2.0
_LOCAL_SHARE = 2 / 3
_SOURCE_ODDS = 50
_USUAL_POSTS = 300


class Incident(Savable):
    label: str
    group: str
    since: float
    until: float
    usual: float
    observed: int
    expected: float
    sample: Sample
    peak_rise: float = 0.0
    fired: float | None = None
    """None while another incident's alert stands for this one."""
    usual_ids: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    """Of an overall incident with no alert: the groups that it has been seen in."""
    later_observed: int = 0
    """After `until`. These join the counts if the surge goes on."""
    later_posts: int = 0

    def add_tick(self, stream: Stream) -> None:
        self.later_observed += stream.counted(self.label)[0]
        self.later_posts += sum(tally.posts for tally in stream.tallies.values())

    def extend(self, now: float, sample: Sample) -> None:
        self.observed += self.later_observed
        self.expected += self.usual * (
            now - self.until if self.label == VOLUME else self.later_posts
        )
        self.until, self.later_observed, self.later_posts = now, 0, 0
        extend_sample(self.sample, sample)

    def notice(self, change: Literal["opened", "updated", "ended"]) -> Notice:
        assert self.fired is not None
        kind: Kind = "volume" if self.label == VOLUME else "surge"
        alert = Alert(
            id=alert_id(kind, self.label, self.group, int(self.fired)),
            kind=kind,
            status="ended" if change == "ended" else "open",
            time=moment(self.fired),
            since=moment(self.since),
            until=moment(self.until),
            emotion=self.label.removeprefix(TAG_PREFIX) or None,
            is_tag=self.label.startswith(TAG_PREFIX),
            group=self.group or None,
            observed=self.observed,
            expected=round(self.expected, 2),
        )
        return Notice(change, alert, tuple(id for id, _ in self.sample), tuple(self.usual_ids))


class Incidents(Savable):
    open: dict[str, dict[str, Incident]] = field(default_factory=dict)
    """By label, then by group."""
    earlier_posts: list[tuple[float, str]] = field(default_factory=list)
    """A few ids from each of the last ticks, to compare an incident's words with."""

    def remember(self, now: float, sample: Sample) -> None:
        self.earlier_posts += [(now, id) for id, _ in sample[:5]]
        del self.earlier_posts[: -4 * _USUAL_POSTS]

    def end_quiet(self, now: float) -> Iterator[Notice]:
        for incidents in self.open.values():
            for quiet in [i for i in incidents.values() if now - i.until >= QUIET_SECONDS]:
                del incidents[quiet.group]
                if quiet.fired is not None:
                    yield quiet.notice("ended")

    def update(
        self, now: float, surging: dict[str, dict[str, Excess]], streams: Mapping[str, Stream]
    ) -> Iterator[Notice]:
        """Takes a tick's surges, by label and then by group, before its tallies are cleared."""
        for label, incidents in self.open.items():
            yield from _continue(now, incidents, surging.get(label, {}), streams)
        for label, excesses in surging.items():
            incidents = self.open.setdefault(label, {})
            for incident in _begin(now, label, incidents, excesses, streams):
                incident.fired = now
                earlier = [id for time, id in self.earlier_posts if time <= incident.since]
                incident.usual_ids = earlier[-_USUAL_POSTS:]
                yield incident.notice("opened")


def _continue(
    now: float,
    incidents: dict[str, Incident],
    excesses: dict[str, Excess],
    streams: Mapping[str, Stream],
) -> Iterator[Notice]:
    overall = incidents.get(OVERALL)
    # A small group may never pass its own threshold, though it is the source of an overall surge.
    sources = overall.groups[:1] if overall and OVERALL in excesses else []
    for group, incident in incidents.items():
        stream = streams.get(group)
        if stream is None or not stream.tallies:
            continue
        incident.add_tick(stream)
        if excess := excesses.get(group):
            incident.peak_rise = max(incident.peak_rise, _rise(excess))
        if excess or group in sources:
            incident.extend(now, stream.counted(incident.label)[1])
            if incident.fired is not None:
                yield incident.notice("updated")


def _begin(
    now: float,
    label: str,
    incidents: dict[str, Incident],
    excesses: dict[str, Excess],
    streams: Mapping[str, Stream],
) -> Iterator[Incident]:
    """Opens the new incidents of one label, and yields those that need an alert."""

    def begin(group: str, excess: Excess) -> Incident:
        counts = excess.usual, excess.observed, excess.expected, list(excess.sample)
        incidents[group] = Incident(label, group, excess.since, now, *counts, _rise(excess))
        return incidents[group]

    if OVERALL in excesses and OVERALL not in incidents:
        whole = begin(OVERALL, excesses[OVERALL])
        if source := _source(label, excesses, incidents, streams):
            whole.groups.append(source[0])
            excesses.setdefault(*source)
        else:
            yield whole
    overall = incidents.get(OVERALL)
    for group, excess in excesses.items():
        if group in incidents:
            continue
        incident = begin(group, excess)
        if overall and overall.fired is None and OVERALL in excesses:
            overall.groups += [group] * (group not in overall.groups)
            if len(overall.groups) >= _WIDESPREAD_GROUPS:
                yield overall
        is_covered = overall and overall.fired is not None
        if not (overall and is_covered) or incident.peak_rise >= _STANDS_OUT * overall.peak_rise:
            yield incident


def _source(
    label: str,
    excesses: dict[str, Excess],
    incidents: dict[str, Incident],
    streams: Mapping[str, Stream],
) -> tuple[str, Excess] | None:
    """The one group, if any, that accounts for an overall surge, with its part of that.

    A group needs more evidence than the overall stream, so it may not be in surge yet. It is still
    the source if it holds far more of the posts than chance would give it.
    """
    overall = excesses[OVERALL]
    posts = len(overall.sample)
    surplus = posts * (1 - overall.expected / overall.observed)
    for group, count in Counter(group for _, group in overall.sample if group).most_common():
        if count < _LOCAL_SHARE * surplus or group not in streams:
            break
        usual, part = _usual_part(label, streams[group], streams[OVERALL])
        if group in excesses or group in incidents or _is_beyond_chance(count, posts, part):
            observed = overall.observed * count // posts
            sample = [post for post in overall.sample if post[1] == group]
            return group, Excess(overall.since, observed, overall.expected * part, usual, sample)
    return None


def _usual_part(label: str, stream: Stream, overall: Stream) -> tuple[float, float]:
    """What is usual for a group, and at most how much of the label usually comes from it."""
    own, whole = stream.baseline, overall.baseline
    if own is None or whole is None:
        return 0.0, 1.0
    part = own.posts / whole.posts
    if label == VOLUME:
        rate = stream.volume.usual_rate
        return rate, min(max(part, rate / overall.volume.usual_rate), 1.0)
    everyone = whole.usual_shares.get(label, 0.0)
    share = own.usual_shares.get(label, everyone)
    by_label = share * own.posts / (everyone * whole.posts + 1)
    return share, min(max(part, by_label), 1.0)


def _is_beyond_chance(count: int, posts: int, part: float) -> bool:
    """By the likelihood ratio of the share that was seen to the usual `part`."""
    share = count / posts
    if share <= part:
        return False
    evidence = count * math.log(share / part)
    if count < posts:
        evidence += (posts - count) * math.log((1 - share) / (1 - part))
    return evidence >= math.log(_SOURCE_ODDS)


def _rise(excess: Excess) -> float:
    return excess.observed / (excess.expected + 1)
