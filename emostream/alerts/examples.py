"""The posts that best show what an alert is about."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from emostream.alerts.alert import Alert, Example, Notice
from emostream.alerts.terms import terms_of, top_terms

EXAMPLE_CHARACTERS = 500
_SIMILAR = 0.6
_REPEAT_WEIGHT = 0.6

Post = TypeVar("Post", bound=Mapping[str, Any])


def illustrate(notice: Notice, find: Callable[[Sequence[str]], Iterable[Post]]) -> Alert:
    """The notice's alert with its terms and examples.

    `find` takes ids, and gives the predictions that are still kept for them, in any order, as
    mappings with `id`, `text`, `scores` and `tags`. A deleted post is simply not found.
    """
    if not notice.post_ids:
        return notice.alert

    def in_order(ids: Sequence[str]) -> list[Post]:
        return sorted(find(ids), key=lambda post: (str(post.get("id")), _text(post)))

    posts, usual = in_order(notice.post_ids), in_order(notice.usual_ids)
    terms = [term for term, _ in top_terms(map(_text, posts), map(_text, usual))]
    examples = [
        Example(
            None if post.get("id") is None else str(post["id"]),
            _text(post)[:EXAMPLE_CHARACTERS] or None,
        )
        for post in telling_posts(posts, terms, notice.alert.emotion)
    ]
    return replace(notice.alert, terms=terms, examples=examples)


def telling_posts(
    posts: Iterable[Post], terms: Sequence[str], label: str | None, most: int = 5
) -> list[Post]:
    """The posts that say the most, with no two alike.

    Args:
        posts: Predictions, as mappings with `text`, and `scores` and `tags` if they have them.
        terms: The top terms, best first. A post ranks higher for each that it holds, and less so
            once a chosen post holds it too.
        label: The emotion or tag whose score also ranks a post, if any.
        most: How many to give at most.

    Returns:
        The chosen posts, best first.
    """
    weights = {term: 1 / (rank + 2) for rank, term in enumerate(terms)}
    candidates = []
    for post in posts:
        text = _text(post).lower()
        held = [term for term in terms if term in text]
        candidates.append((post, held, terms_of(text) or {text or str(post.get("id"))}))
    chosen: list[Post] = []
    while candidates and len(chosen) < most:
        best, held, words = max(
            candidates, key=lambda c: _score(c[0], label) + sum(weights[term] for term in c[1])
        )
        chosen.append(best)
        for term in held:
            weights[term] *= _REPEAT_WEIGHT
        candidates = [c for c in candidates if len(c[2] & words) < _SIMILAR * len(c[2] | words)]
    return chosen


def _text(post: Mapping[str, Any]) -> str:
    text = post.get("text")
    return text if isinstance(text, str) else ""


def _score(post: Mapping[str, Any], label: str | None) -> float:
    for scores in (post.get("scores"), post.get("tags")):
        if isinstance(scores, dict) and isinstance(score := scores.get(label), int | float):
            return score
    return 0.0
