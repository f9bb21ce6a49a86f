"""The alert record, and the notice that one has opened, changed or ended."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

Kind = Literal["surge", "volume", "silence"]


@dataclass(frozen=True, slots=True)
class Example:
    id: str | None
    text: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    id: str
    kind: Kind
    status: Literal["open", "ended"] = "open"
    time: datetime
    """When the rule fired, in event time. It never changes."""
    since: datetime
    until: datetime
    """The last moment at which the rise or the silence was seen."""
    emotion: str | None = None
    """The emotion or the tag that surged."""
    is_tag: bool = False
    group: str | None = None
    observed: int
    """The posts that were counted between `since` and `until`."""
    expected: float
    terms: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Notice:
    """Its alert has no examples or terms yet, as the rules keep no text. `illustrate` adds them."""

    change: Literal["opened", "updated", "ended"]
    alert: Alert
    post_ids: tuple[str, ...] = ()
    """The first and the latest of the posts that the alert counts."""
    usual_ids: tuple[str, ...] = ()
    """Posts from before it began."""


def alert_id(*facts: str | int) -> str:
    """The same facts give the same id in every process."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
