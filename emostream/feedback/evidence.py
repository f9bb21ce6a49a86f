"""Labelled posts as arrays, and how much each of them counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.feedback.anchors import Scored

HALF_LIFE = 2000
"""A label counts half once this many newer ones have come in its scope."""
GROUP_POSTS = 20
"""A group with this many labelled posts has a scope of its own."""
SHARED = 0
"""The scope of posts that have no group, or whose group has too little evidence."""
_SAY_ELSEWHERE = 60
"""Outside its group, all of a group's feedback counts as at most this many posts."""


@dataclass(frozen=True)
class Evidence(Scored):
    """Oldest first. The embedding of a post whose text is not known is zero."""

    truth: BoolArray
    sampled: BoolArray
    groups: NDArray[np.object_]

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: slice | IntArray) -> "Evidence":
        return Evidence(*(getattr(self, column.name)[rows] for column in fields(self)))

    @cached_property
    def scope_of(self) -> dict[str, int]:
        """For each group that has a scope of its own, its number, from 1."""
        counts = Counter(group for group in self.groups if group is not None)
        own = sorted(group for group, count in counts.items() if count >= GROUP_POSTS)
        return {group: scope for scope, group in enumerate(own, 1)}

    @cached_property
    def scopes(self) -> IntArray:
        return scopes_of(self.groups.tolist(), self.scope_of)

    @cached_property
    def rows_by_scope(self) -> list[IntArray]:
        return [np.flatnonzero(self.scopes == scope) for scope in range(len(self.scope_of) + 1)]

    @cached_property
    def recency(self) -> FloatArray:
        weights = np.empty(len(self))
        for rows in self.rows_by_scope:
            weights[rows] = 0.5 ** (np.arange(len(rows))[::-1] / HALF_LIFE)
        return weights

    @cached_property
    def say_elsewhere(self) -> FloatArray:
        """For each post, the share of its weight that counts outside its scope."""
        sizes = np.bincount(self.scopes)[self.scopes]
        return np.where(self.scopes == SHARED, 1.0, _SAY_ELSEWHERE / (_SAY_ELSEWHERE + sizes))

    @cached_property
    def say_for_stream(self) -> FloatArray:
        """As `say_elsewhere`, for what reaches every post, like or unlike.

        Posts that were picked may all be on one subject, so they count as one more group.
        """
        picked = (self.scopes == SHARED) & ~self.sampled
        share = _SAY_ELSEWHERE / (_SAY_ELSEWHERE + picked.sum())
        return np.where(picked, share, self.say_elsewhere)

    def limited(self, weights: FloatArray, kinds: BoolArray, allowance: float) -> FloatArray:
        """Scales weights down where one kind of post is most of a scope's feedback.

        `kinds` is by post and kind. A kind may weigh `allowance`, plus twice all other posts.
        People send what caught their eye, so such a majority says little about the stream.
        """
        factors = np.ones(len(self))
        for rows in self.rows_by_scope:
            of_kind = weights[rows] @ kinds[rows]
            room = allowance + 2 * (weights[rows].sum() - of_kind)
            factors[rows] = np.where(kinds[rows], room / np.maximum(of_kind, room), 1).min(1)
        return weights * factors


def scopes_of(groups: Sequence[str | None], scope_of: dict[str, int]) -> IntArray:
    if not scope_of:
        return np.zeros(len(groups), int)
    return np.array([scope_of.get(group or "", SHARED) for group in groups], int)
