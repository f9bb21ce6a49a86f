"""Corrections: sending them to the feedback topic, withdrawing them, and drawing posts to label."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NotRequired, Self, cast
from weakref import WeakValueDictionary

import numpy as np
from aiohttp import web
from pydantic import ConfigDict, Field, model_validator, with_config
from typing_extensions import TypedDict

from emostream.dashboard.api.filters import Name, Range, Time
from emostream.dashboard.api.model import loaded_classifier
from emostream.dashboard.api.posts import Posts
from emostream.dashboard.api.routes import Input, Route
from emostream.dashboard.api.shown import (
    DOCUMENTED,
    ShownFeedback,
    feedback_fields,
    revision_of,
    show,
)
from emostream.dashboard.model import as_post
from emostream.dashboard.parts import Parts
from emostream.dashboard.store import corrections, posts
from emostream.dashboard.store.corrections import Correction
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.posts import StoredPost
from emostream.dashboard.store.segments import key_of
from emostream.dashboard.store.selection import Filter, Selection
from emostream.errors import EmostreamError, UnreadableError
from emostream.kafka.publisher import Outgoing, feedback_record
from emostream.records import Feedback
from emostream.sources.feedback import to_feedback

_SEND_SECONDS = 8
_READ_BACK_SECONDS = 3
_DRAWN_POSTS = 1000
_RANKED_POSTS = 200
_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class WithdrawBody(Input):
    # Programs written for release 0.1 may send a whole post.
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    id: Name = Field(min_length=1)
    replaces: str | None = None
    """The post's `feedback_revision` as you saw it. If it has changed, the answer is 409."""


class FeedbackBody(WithdrawBody):
    model_config = ConfigDict(str_strip_whitespace=False)

    text: str
    labels: list[str] | str | None = None
    tags: dict[str, bool] | None = None
    """A record replaces the whole earlier one of its id, so send labels and tags together."""
    group: Name | None = None
    by: Name | None = None
    sampled: bool = False
    """Whether the post was drawn at random, not picked because it was wrong."""


@with_config(DOCUMENTED)
class Saved(TypedDict):
    saved: Literal[True]
    feedback_revision: NotRequired[str]
    """Left out if the dashboard has not yet read the record back from the topic."""
    correction: NotRequired[list[str]]
    feedback: NotRequired[ShownFeedback]


async def send_feedback(parts: Parts, body: FeedbackBody) -> Saved:
    """Gives a post its true labels or tags, and answers once Kafka has confirmed that.

    409 means that someone else changed it first, and 503 that nothing was sent. After a 504 it may
    yet be saved. Sending it again is always safe.
    """
    if not (body.id.strip() and body.text.strip()):
        raise UnreadableError("id and text must not be empty")
    values = body.model_dump(exclude_none=True, exclude={"replaces"})
    feedback = to_feedback(values, None, await parts.model.labels())
    return await _change(parts, feedback.id, feedback, body.replaces)


async def withdraw_feedback(parts: Parts, body: WithdrawBody) -> Saved:
    """Withdraws the feedback on a post. Its errors are those of `/api/feedback`."""
    return await _change(parts, body.id, None, body.replaces)


async def _change(parts: Parts, id: str, feedback: Feedback | None, replaces: str | None) -> Saved:
    async def current() -> Correction | None:
        return (await parts.database.read(corrections.find, [key_of(id)])).get(key_of(id))

    topic = parts.settings.feedback_topic
    async with _locks.setdefault(id, asyncio.Lock()):
        before = await current()
        if replaces not in (None, revision_of(before)) and not _says(before, feedback):
            who = before.by if before and before.by else "someone else"
            raise web.HTTPConflict(text=f"{who} has just changed this post's labels")
        await _publish(
            parts, [feedback_record(feedback, topic) if feedback else _tombstone(topic, id)]
        )
        with suppress(TimeoutError):
            async with asyncio.timeout(_READ_BACK_SECONDS):
                while revision_of(after := await current()) == revision_of(before):
                    await asyncio.sleep(0.02)
                return cast(Saved, {"saved": True, **feedback_fields(after)})
        return Saved(saved=True)


def _says(correction: Correction | None, feedback: Feedback | None) -> bool:
    """Whether it is stored already, as when a request is repeated after its answer was lost."""
    if correction is None or correction.is_withdrawn or feedback is None:
        return feedback is None and (correction is None or correction.is_withdrawn)
    stored = (tuple(correction.labels or ()), correction.tags)
    return stored == (feedback.labels or (), feedback.tags)


def _tombstone(topic: str, id: str) -> Outgoing:
    return Outgoing(topic, None, id.encode())


async def _publish(parts: Parts, records: Sequence[Outgoing]) -> None:
    # A record that was handed to the producer cannot be taken back, so ask first.
    if not await parts.feedback.is_reachable():
        raise web.HTTPServiceUnavailable(text="Kafka does not answer")
    try:
        await asyncio.wait_for(parts.publisher.publish(records), _SEND_SECONDS)
    except EmostreamError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
    except TimeoutError:
        raise web.HTTPGatewayTimeout(text="Kafka has not confirmed it") from None


class WithdrawManyBody(Input):
    by: Name | None = None
    """An analyst's name. The empty string stands for feedback with no name."""
    start: Time | None = None
    end: Time | None = None
    """These two bound when the feedback was given, in ISO 8601 or epoch seconds."""
    dry_run: bool = False
    """Only counts."""

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.by is None and self.start is None and self.end is None:
            raise ValueError("give by, start or end")
        return self


@dataclass
class Withdrawn:
    posts: int


async def withdraw_many(parts: Parts, body: WithdrawManyBody) -> Withdrawn:
    """Withdraws one analyst's feedback, or all that was given in a range of time, or both."""
    end = float("inf") if body.end is None else body.end
    ids = await parts.database.read(corrections.live_ids, body.by, body.start or 0, end)
    if ids and not body.dry_run:
        await _publish(parts, [_tombstone(parts.settings.feedback_topic, id) for id in ids])
    return Withdrawn(len(ids))


@dataclass
class Analyst:
    by: str
    posts: int
    first: float
    last: float


@dataclass
class Analysts:
    analysts: list[Analyst]


async def list_analysts(parts: Parts, _: Input) -> Analysts:
    """Who has given feedback that still stands, how much, and when."""
    return Analysts([Analyst(**row) for row in await parts.database.read(corrections.analysts)])


class QueueQuery(Range):
    kind: Literal["random", "informative"] = "random"
    """`informative` gives the posts that would teach most. Only `random` ones are `sampled`."""
    limit: int = Field(20, ge=1, le=100)


async def draw_posts(parts: Parts, query: QueueQuery) -> Posts:
    """Draws posts to label. No text is drawn twice, or once it has feedback."""
    database = parts.database
    classifier = await loaded_classifier(parts) if query.kind == "informative" else None
    async with _locks.setdefault("", asyncio.Lock()):  # Two analysts must not get the same posts.
        found = await database.read(_unseen_posts, query.as_filter())
        if classifier and found:
            candidates = [as_post(post.prediction) for post in found[:_RANKED_POSTS]]
            best = await asyncio.to_thread(classifier.most_informative, candidates, query.limit)
            found = [found[at] for at in best]
        found = found[: query.limit]
        texts = [post.fingerprint for post in found]
        await database.write(corrections.mark_served, database.writer, texts, time.time())
    return Posts(await database.read(show, found))


def _unseen_posts(db: Connection, where: Filter) -> list[StoredPost]:
    """Posts that the model could read, in random order, and one for each text."""
    drawn = posts.load(db, Selection(db, where).sample(_DRAWN_POSTS, np.random.default_rng()))
    seen = corrections.seen_texts(db, [post.fingerprint for post in drawn])
    keys = {post.seq: key_of(post.prediction["id"]) for post in drawn}
    labelled = {key for key, c in corrections.find(db, keys.values()).items() if not c.is_withdrawn}
    unseen: dict[int, StoredPost] = {}
    for post in drawn:
        is_readable = post.prediction["labels"] and posts.text_of(post.prediction)
        if is_readable and post.fingerprint not in seen and keys[post.seq] not in labelled:
            unseen.setdefault(post.fingerprint, post)
    return list(unseen.values())


ROUTES = [
    Route("post", "/api/feedback", send_feedback),
    Route("post", "/api/withdraw", withdraw_feedback),
    Route("post", "/api/withdraw-many", withdraw_many),
    Route("get", "/api/analysts", list_analysts),
    Route("get", "/api/queue", draw_posts),
]
