"""The state of the feed, and its posts over time."""

import time
from dataclasses import dataclass

from pydantic import with_config

from emostream.dashboard.api.filters import Filters
from emostream.dashboard.api.routes import Input, Route
from emostream.dashboard.api.shown import DOCUMENTED
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import corrections, counts, names
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.selection import NEVER, Selection

_BEHIND_SECONDS = 15


@dataclass
class Period:
    start: float
    end: float
    posts: int


@with_config(DOCUMENTED)
@dataclass
class Status:
    """Times are in epoch seconds."""

    now: float
    is_connected: bool
    """Whether Kafka answers."""
    is_catching_up: bool
    lag_records: int
    last_arrival: float | None
    is_silent: bool
    is_ready: bool
    """Whether the rules have seen enough posts to tell a surge."""
    clock_offset: float
    """Seconds by which the feed's times are steadily ahead, or behind if negative."""
    late_posts: int
    future_posts: int
    model_problem: str | None
    """Why the model did not load."""
    has_token: bool
    keep_posts_days: float
    periods: list[Period]
    """The stretches of time from which posts are kept."""
    labels: list[str]
    fine_labels: list[str]
    tags: list[str]
    languages: list[str]


async def get_status(parts: Parts, _: Input) -> Status:
    """Whether the dashboard is up to date, and what there is to filter by."""
    labels, follower, rules = await parts.model.labels(), parts.predictions, parts.recorder.status

    def read(db: Connection) -> Status:
        now = time.time()
        return Status(
            now=now,
            is_connected=now - follower.answered_at < _BEHIND_SECONDS,
            is_catching_up=not follower.has_caught_up
            or now - (follower.read_until or 0) > _BEHIND_SECONDS,
            lag_records=follower.lag_records,
            last_arrival=rules.last_arrival,
            is_silent=rules.is_silent,
            is_ready=rules.is_ready,
            clock_offset=rules.clock_offset,
            late_posts=rules.late,
            future_posts=rules.future,
            model_problem=parts.model.problem,
            has_token=parts.settings.secret("dashboard_token") is not None,
            keep_posts_days=parts.settings.keep_posts_days,
            periods=[Period(a / 1000, (b + 1) / 1000, posts) for a, b, posts in counts.periods(db)],
            labels=list(labels),
            fine_labels=names.known_names(db, "fine"),
            tags=sorted({*names.known_names(db, "tags"), *corrections.known_tags(db)}),
            languages=names.known_names(db, "lang"),
        )

    return await parts.database.read(read)


@with_config(DOCUMENTED)
@dataclass
class Series:
    """Times are in epoch seconds."""

    start: float
    """Of the first step, which may begin before the range does."""
    end: float
    step: float
    counts: dict[str, list[int]]
    """For `all`, `unread` and each label, the matching posts in each step."""
    total: int
    archived: int
    """How many of the total are past the time that posts are kept, and so cannot be listed."""
    reaches_past_kept: bool
    """Whether posts of this range have been dropped, matching or not."""
    models: dict[str, float]
    """When each model after the first began to serve."""


def series_of(selection: Selection) -> Series:
    """An open end of the range closes where the posts do, or at the present."""
    db, where, now = selection.db, selection.where, round(time.time() * 1000)
    archived = counts.archived_span(db)
    spans = [(first, last + 1) for first, last, _ in counts.periods(db)]
    spans += [archived] if archived else []
    end = where.end if where.end < NEVER else max(now, where.start + 1, *(b for _, b in spans))
    start = where.start or min([end - 1000, *(first for first, _ in spans)])
    found = counts.series(selection, start, end)
    return Series(
        found.start / 1000,
        end / 1000,
        found.step / 1000,
        {label: row.tolist() for label, row in found.counts.items()},
        selection.total + found.archived,
        found.archived,
        archived is not None and archived[0] < end and start < archived[1],
        dict(db.execute("SELECT version, time FROM models ORDER BY rowid LIMIT -1 OFFSET 1")),
    )


async def get_series(parts: Parts, query: Filters) -> Series:
    """How many posts match over time, by label, in at most about 100 steps."""
    where = await query.checked(parts)
    return await parts.database.read(lambda db: series_of(Selection(db, where)))


ROUTES = [Route("get", "/api/status", get_status), Route("get", "/api/series", get_series)]
