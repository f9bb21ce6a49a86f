"""Reading alerts, and working them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from aiohttp import web
from pydantic import Field, model_validator, with_config

from emostream.alerts import Alert
from emostream.dashboard.api.filters import Name, Range
from emostream.dashboard.api.routes import Input, Route
from emostream.dashboard.api.shown import DOCUMENTED, ShownPost, show
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import alerts, names, posts
from emostream.dashboard.store.alerts import Note, State
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.segments import key_of

_FIRST_POSTS = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownAlert(Alert):
    state: State
    notes: list[Note]


def with_notes(db: Connection, found: Sequence[Alert]) -> list[ShownAlert]:
    notes = alerts.notes(db, [alert.id for alert in found])
    return [
        ShownAlert(
            **{name: getattr(alert, name) for name in Alert.__dataclass_fields__},
            state=alerts.state_of(notes[alert.id]),
            notes=notes[alert.id],
        )
        for alert in found
    ]


class AlertsQuery(Range):
    limit: int = Field(50, ge=1, le=1000)


@with_config(DOCUMENTED)
@dataclass
class Alerts:
    alerts: list[ShownAlert]
    """Those that touch the range, and are about the group or about all groups. Newest first."""
    total: int
    others: list[ShownAlert]
    """The newest of the rest, so that a filter never hides an incident."""
    others_total: int
    is_known_group: bool
    """False if no post has had this group."""


async def list_alerts(parts: Parts, query: AlertsQuery) -> Alerts:
    """The alerts of a range and a group, and the others."""
    where = query.as_filter()
    wanted = (where.start / 1000, where.end / 1000, where.group, query.limit)

    def read(db: Connection) -> Alerts:
        inside, total = alerts.search(db, *wanted)
        outside, others_total = alerts.search(db, *wanted, inside=False)
        is_known = not where.group or bool(names.matching_ids(db, "group", where.group))
        return Alerts(
            with_notes(db, inside), total, with_notes(db, outside), others_total, is_known
        )

    return await parts.database.read(read)


class AlertQuery(Input):
    id: Name


@with_config(DOCUMENTED)
@dataclass
class AlertDetail:
    alert: ShownAlert
    posts: list[ShownPost]
    """Its first posts, oldest first. They are kept for as long as the alert is."""


async def get_alert(parts: Parts, query: AlertQuery) -> AlertDetail:
    """One alert, with its notes and the posts that began it."""

    def read(db: Connection) -> AlertDetail:
        if not (found := alerts.get(db, query.id)):
            raise web.HTTPNotFound(text="no such alert")
        alert, post_ids = found
        stored = sorted(posts.find(db, map(key_of, post_ids)), key=lambda post: post.time)
        return AlertDetail(with_notes(db, [alert])[0], show(db, stored[:_FIRST_POSTS]))

    return await parts.database.read(read)


class NoteBody(AlertQuery):
    state: State | None = None
    """`dismissed` marks the alert as false, and `new` takes a mark back."""
    text: str | None = Field(None, max_length=4000)
    by: Name | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.state or (self.text or "").strip()):
            raise ValueError("give a state, a text or both")
        return self


async def note_alert(parts: Parts, body: NoteBody) -> AlertDetail:
    """Acknowledges an alert, dismisses it, or adds a note to it."""
    note = Note(time.time(), body.by or None, body.state, (body.text or "").strip() or None)
    await parts.database.write(alerts.add_note, parts.database.writer, body.id, note)
    return await get_alert(parts, body)


ROUTES = [
    Route("get", "/api/alerts", list_alerts),
    Route("get", "/api/alert", get_alert),
    Route("post", "/api/note", note_alert),
]
