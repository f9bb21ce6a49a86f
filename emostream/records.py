"""The records that cross the product's borders."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import orjson

SCHEMA = 1
Status = Literal["ok", "empty", "unsupported_language", "deleted"]


@dataclass(slots=True)
class Post:
    text: str
    id: str | None = None
    time: datetime | None = None
    lang: str | None = None
    author: str | None = None
    group: str | None = None
    link: str | None = None
    """The post's address on its platform."""
    alias: str | None = None
    """Another id by which a deletion may name the post, such as Mastodon's local one."""
    edited_at: datetime | None = None
    """Set on an edit, which replaces the earlier versions of the same id."""
    extra: dict[str, Any] | None = None
    """The input fields that `pass_fields` names."""


@dataclass(frozen=True, slots=True)
class Deletion:
    """A post was deleted. `id` is its id or its alias."""

    id: str
    time: datetime | None = None


@dataclass(kw_only=True)  # Without slots, orjson writes it a third faster.
class Prediction:
    """Only the status `ok` has labels and scores, and it has at least one label."""

    schema: int = SCHEMA
    id: str | None = None
    time: datetime | None = None
    group: str | None = None
    author: str | None = None
    text: str | None = None
    lang: str | None = None
    """The language that the post was taken for."""
    link: str | None = None
    alias: str | None = None
    edited_at: datetime | None = None
    extra: dict[str, Any] | None = None
    status: Status
    labels: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    fine: dict[str, float] = field(default_factory=dict)
    tags: dict[str, float] = field(default_factory=dict)
    """The users' own labels that apply, with their scores."""
    members: dict[str, float] = field(default_factory=dict)
    ambiguity: float | None = None
    truncated: bool = False
    model: str
    reading: str | None = None
    """What the labels mean: `everyday` or `goemotions`."""
    uncalibrated: list[str] | None = None
    """The model's own labels, where feedback changed them."""
    revision: str | None = None
    """A digest of the feedback that was in force, or None if there was none."""


@dataclass(frozen=True, slots=True)
class Feedback:
    """A later record with the same id replaces this one, and a tombstone withdraws it."""

    id: str
    text: str
    labels: tuple[str, ...] | None = None
    """None if the record gives only tags."""
    group: str | None = None
    sampled: bool = False
    """Whether the post was drawn at random, not picked because it was wrong."""
    by: str | None = None
    tags: dict[str, bool] = field(default_factory=dict)
    """A tag that is not named here is neither affirmed nor denied."""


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


def to_json(record: Any) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY)
