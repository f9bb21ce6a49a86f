"""The records that cross the product's borders."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import orjson

SCHEMA = 1
Status = Literal["ok", "empty", "unsupported_language"]


@dataclass(slots=True)
class Post:
    text: str
    id: str | None = None
    time: datetime | None = None
    lang: str | None = None
    author: str | None = None
    group: str | None = None


@dataclass(slots=True, kw_only=True)
class Prediction:
    """Only the status `ok` has labels and scores, and it has at least one label."""

    schema: int = SCHEMA
    id: str | None = None
    time: datetime | None = None
    group: str | None = None
    author: str | None = None
    text: str | None = None
    status: Status
    labels: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    fine: dict[str, float] = field(default_factory=dict)
    members: dict[str, float] = field(default_factory=dict)
    ambiguity: float | None = None
    truncated: bool = False
    model: str
    uncalibrated: list[str] | None = None
    """The labels before recalibration by feedback, where that changed them."""


@dataclass(frozen=True, slots=True)
class Feedback:
    """A later record with the same id replaces this one, and a tombstone withdraws it."""

    id: str
    text: str
    labels: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """A tombstone on the feedback topic, whose key is the id."""

    id: str


@dataclass(frozen=True, slots=True)
class DeadLetter:
    reason: str
    topic: str
    partition: int
    offset: int
    value_base64: str | None
    """None where the broker has no room for it; the position still finds the original."""


@dataclass(frozen=True, slots=True)
class Example:
    id: str | None
    text: str | None


@dataclass(frozen=True, slots=True)
class Alert:
    id: str
    kind: Literal["surge", "silence"]
    time: datetime
    """When the rule fired, in event time."""
    since: datetime
    emotion: str | None
    group: str | None
    observed: int
    expected: float
    examples: list[Example]


def to_json(record: Any) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY)
