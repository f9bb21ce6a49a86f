"""A stored post as the API shows it: its prediction, and what analysts have said of it."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NotRequired, cast

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12.

from emostream.dashboard.store import corrections, posts
from emostream.dashboard.store.corrections import Correction
from emostream.dashboard.store.database import Connection
from emostream.dashboard.store.posts import StoredPost
from emostream.dashboard.store.segments import key_of

DOCUMENTED = ConfigDict(use_attribute_docstrings=True)


@with_config(DOCUMENTED)
class ShownFeedback(TypedDict):
    labels: list[str] | None
    tags: dict[str, bool]
    by: str | None
    time: datetime
    sampled: bool


@with_config(DOCUMENTED | ConfigDict(extra="allow"))
class ShownPost(TypedDict):
    """It has every other field of its prediction too."""

    id: str
    text: str | None
    labels: list[str]
    """As the model gave them."""
    seq: int
    """Rises with each post that arrives."""
    filed_at: float
    """Its place in ranges and in the list, in epoch seconds: its own time, or else its arrival."""
    fingerprint: str
    """The same for copies of a text."""
    copies: NotRequired[int]
    """With `fold`, how many matching posts this one stands for."""
    correction: NotRequired[list[str]]
    """The analyst's labels."""
    feedback: NotRequired[ShownFeedback]
    feedback_revision: str
    """Of its feedback. Send it as `replaces` to be told if someone else has changed that since."""


def shown_posts(db: Connection, seqs: Iterable[int]) -> list[ShownPost]:
    return show(db, posts.load(db, seqs))


def show(db: Connection, stored: list[StoredPost]) -> list[ShownPost]:
    keys = [key_of(post.prediction["id"]) for post in stored]
    found = corrections.find(db, keys)
    return [
        cast(
            ShownPost,
            post.prediction
            | {
                "text": posts.text_of(post.prediction) or None,
                "seq": post.seq,
                "filed_at": post.time / 1000,
                "fingerprint": str(post.fingerprint),
                **feedback_fields(found.get(key)),
            },
        )
        for post, key in zip(stored, keys, strict=True)
    ]


def feedback_fields(correction: Correction | None) -> dict[str, Any]:
    if correction is None or correction.is_withdrawn:
        return {"feedback_revision": revision_of(correction)}
    feedback = ShownFeedback(
        labels=correction.labels,
        tags=correction.tags or {},
        by=correction.by,
        time=datetime.fromtimestamp(correction.time, UTC),
        sampled=correction.sampled,
    )
    labels = {"correction": correction.labels} if correction.labels else {}
    return {"feedback_revision": correction.revision, "feedback": feedback, **labels}


def revision_of(correction: Correction | None) -> str:
    return correction.revision if correction else "none"
