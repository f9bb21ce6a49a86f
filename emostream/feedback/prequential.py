"""Scoring each post with only what was learned before it."""

from collections.abc import Iterator


def blocks(posts: int, first: int, growth: float) -> Iterator[slice]:
    """Consecutive blocks from post `first` on, each to be scored by a fit on all before it.

    They grow geometrically, so all the fits together cost only a few times the last.
    """
    start = first
    while start < posts:
        end = min(posts, max(start + 10, int(start * growth)))
        yield slice(start, end)
        start = end
