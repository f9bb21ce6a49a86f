"""The rules over stored predictions, as if each had reached Kafka at its own time."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import islice
from typing import Any

from emostream.alerts.alert import Alert, Notice
from emostream.alerts.event_time import LATE_SECONDS, STALE_SECONDS
from emostream.alerts.examples import illustrate
from emostream.alerts.observations import Observation, read_observation
from emostream.alerts.rules import AlertRules
from emostream.errors import EmostreamError

SORTED_POSTS = 100_000
"""How far from its place in time order a post may be."""
_KEPT_POSTS = 100_000
_STEP_POSTS = 1000
_TEXT_CHARACTERS = 600
_FEED_POSTS = 50
_LONG_FEED_POSTS = 1000

Stored = tuple[Observation, dict[str, Any]]
"""A post, and the fields of its prediction that examples are chosen by."""


def read_stored(prediction: Any, line: int) -> Stored | None:
    """None for a deletion. Raises UnreadableError for anything but a prediction."""
    post = read_observation(prediction, 0.0)
    if prediction.get("status") == "deleted":
        return None
    text, scores = prediction.get("text"), prediction.get("scores")
    scores = scores if isinstance(scores, dict) else {}
    fields = {
        "id": post.id or None,
        "text": text[:_TEXT_CHARACTERS] if isinstance(text, str) else None,
        "scores": {label: scores[label] for label in post.labels if label in scores},
        "tags": prediction.get("tags") or None,
    }
    post.id = post.id or f"line {line}"
    return post, fields


def replay(posts: Iterable[Stored | None]) -> Iterator[Alert]:
    """Yields each alert once, in the order they fired, as it stood when it or the posts ended.

    Raises EmostreamError, after the last alert, if most posts have no time or are out of order.
    """
    rules, history = AlertRules(), _History()
    ordered = _in_time_order(post for post in posts if post is not None)
    while batch := list(islice(ordered, _STEP_POSTS)):
        history.keep(batch)
        history.note(rules.step([post for post, _ in batch]).notices)
        yield from history.finished(is_over=False)
    history.note(rules.step([], (rules.status().last_arrival or 0) + LATE_SECONDS - 1).notices)
    yield from history.finished(is_over=True)
    if 2 * history.untimed > history.posts:
        raise EmostreamError(
            f"only {history.posts - history.untimed} of {history.posts} predictions have a usable "
            "time; the posts need a created_at in ISO 8601 or as an epoch"
        )
    if 2 * rules.status().late > history.posts:
        raise EmostreamError("the predictions are far from time order; sort them, oldest first")


def _in_time_order(posts: Iterable[Stored]) -> Iterator[Stored]:
    """Gives each post its arrival time. One with no time arrives with the post before it."""
    heap: list[tuple[float, int, Stored]] = []
    time = arrived = 0.0

    def earliest() -> Stored:
        nonlocal arrived
        due, _, (post, fields) = heappop(heap)
        post.arrived = arrived = max(arrived, due)
        return post, fields

    for serial, stored in enumerate(posts):
        time = stored[0].time or time
        heappush(heap, (time, serial, stored))
        if len(heap) > SORTED_POSTS:
            yield earliest()
    while heap:
        yield earliest()


@dataclass(slots=True)
class _Pending:
    notice: Notice
    posts_before: int | None = None
    """Of a silence that has ended: how many posts came before the gap."""


class _History:
    """The recent posts, and the alerts that are not yet final."""

    def __init__(self) -> None:
        self.posts = self.untimed = 0
        self._kept: OrderedDict[str, dict[str, Any]] = OrderedDict()
        self._arrivals: list[float] = []
        self._pending: dict[str, _Pending] = {}

    def keep(self, batch: list[Stored]) -> None:
        self._arrivals = [post.arrived for post, _ in batch]
        self.posts += len(batch)
        for post, fields in batch:
            self.untimed += post.time is None
            self._kept[post.id] = fields
        while len(self._kept) > _KEPT_POSTS:
            self._kept.popitem(last=False)

    def note(self, notices: list[Notice]) -> None:
        for notice in notices:
            pending = self._pending[notice.alert.id] = _Pending(notice)
            if notice.alert.kind == "silence":
                resumed = notice.alert.until.timestamp()
                pending.posts_before = self.posts - sum(at >= resumed for at in self._arrivals)
        for pending in self._pending.values():
            for id in pending.notice.post_ids + pending.notice.usual_ids:
                if id in self._kept:
                    self._kept.move_to_end(id)

    def finished(self, is_over: bool) -> Iterator[Alert]:
        for id, pending in list(self._pending.items()):
            alert = pending.notice.alert
            is_final = alert.status == "ended" and self._is_real(pending)
            is_undecided = self.posts - (pending.posts_before or 0) < _LONG_FEED_POSTS
            if not (is_over or is_final) and (alert.status == "open" or is_undecided):
                return
            del self._pending[id]
            if self._is_real(pending):
                yield illustrate(pending.notice, self._find)

    def _is_real(self, pending: _Pending) -> bool:
        """The gap between a feed and a few misdated posts is no silence."""
        if pending.posts_before is None:
            return True
        alert = pending.notice.alert
        is_long = (alert.until - alert.since).total_seconds() > 2 * STALE_SECONDS
        fewest = min(pending.posts_before, self.posts - pending.posts_before)
        return fewest >= (_LONG_FEED_POSTS if is_long else _FEED_POSTS)

    def _find(self, ids: Sequence[str]) -> list[dict[str, Any]]:
        return [self._kept[id] for id in dict.fromkeys(ids) if id in self._kept]
