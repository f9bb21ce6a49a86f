"""From surging streams to alerts: one for each incident."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from emostream.monitor.baseline import Excess
from emostream.records import Alert, Example

QUIET_SECONDS = 2 * 3600
"""An incident ends when its emotion has not surged for this long."""
_WIDESPREAD_GROUPS = 3
_STANDS_OUT = 2.0


@dataclass(slots=True)
class _Incident:
    last_surge: float
    rise: float
    was_announced: bool
    groups: set[str]
    """Of an overall incident that was not announced: the groups that it was told for."""


class Incidents:
    """A surge in one group also shows overall, and an overall one shows in every large group.

    So the overall stream stays quiet when one group accounts for most of its excess, and a group
    stays quiet when it is not rising much more than everything else. An incident that spreads to
    more groups is told once, overall, not for each of them.
    """

    def __init__(self) -> None:
        self._open: dict[tuple[str, str | None], _Incident] = {}

    def announce(
        self, now: float, emotion: str, surging: dict[str | None, Excess], source: str | None
    ) -> Iterator[tuple[str | None, Excess]]:
        """`source` is the group that accounts for the overall surge, if one does."""
        if len(self._open) > 50_000:
            self._open = {k: i for k, i in self._open.items() if now - i.last_surge < QUIET_SECONDS}
        for group in sorted(surging, key=lambda name: name is not None):
            excess = surging[group]
            rise = excess.observed / (excess.expected + 1)
            if incident := self._incident(now, emotion, group):
                incident.last_surge = now
                incident.rise = max(incident.rise, rise)
                continue
            if group is None:
                is_news = source is None
            else:
                overall = self._incident(now, emotion, None)
                if overall and not overall.was_announced and None in surging:
                    overall.groups.add(group)
                    if len(overall.groups) >= _WIDESPREAD_GROUPS:
                        overall.was_announced = True
                        yield None, surging[None]
                is_news = not (
                    overall and overall.was_announced and rise < _STANDS_OUT * overall.rise
                )
            self._open[emotion, group] = _Incident(
                now, rise, is_news, {source} if source else set()
            )
            if is_news:
                yield group, excess

    def is_open(self, now: float, emotion: str, group: str | None) -> bool:
        return self._incident(now, emotion, group) is not None

    def _incident(self, now: float, emotion: str, group: str | None) -> _Incident | None:
        incident = self._open.get((emotion, group))
        return incident if incident and now - incident.last_surge < QUIET_SECONDS else None


def surge_alert(
    now: float, emotion: str, group: str | None, excess: Excess, examples: list[Example]
) -> Alert:
    return _alert("surge", now, excess, emotion, group, examples)


def silence_alert(now: float, since: float, expected: float) -> Alert:
    return _alert("silence", now, Excess(since, 0, expected), None, None, [])


def _alert(
    kind: Literal["surge", "silence"],
    now: float,
    excess: Excess,
    emotion: str | None,
    group: str | None,
    examples: list[Example],
) -> Alert:
    id = hashlib.sha256(repr((kind, emotion, group, int(excess.since))).encode()).hexdigest()[:16]
    time, since = (datetime.fromtimestamp(int(at), UTC) for at in (now, excess.since))
    expected = round(excess.expected, 2)
    return Alert(id, kind, time, since, emotion, group, excess.observed, expected, examples)
