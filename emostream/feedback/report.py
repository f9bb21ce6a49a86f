"""What feedback has done to a model, for the dashboard, the metrics and `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emostream.arrays import BoolArray
from emostream.feedback.entries import TagCount
from emostream.feedback.evidence import SHARED
from emostream.feedback.learner import REMEMBERED, Fit
from emostream.feedback.scorecard import Scores, compare, predict_in_order
from emostream.feedback.state import FeedbackState
from emostream.models.des import Regions

MOVED_FROM = 0.01
"""The share of posts with changed labels, from which the stream counts as moved."""
RECENT_POSTS = 2000
_FEWEST_RECENT = 300


@dataclass(frozen=True)
class TableView:
    trunk: str
    regions: Regions
    member_readings: tuple[str, ...]
    competence: list[list[list[float]]]
    """By bucket, member and label."""
    weights: list[list[float]]
    """By bucket and member."""


@dataclass(frozen=True)
class FeedbackReport:
    feedback: int
    by_label: dict[str, int]
    tags: dict[str, TagCount]
    scores: dict[str, Scores]
    """On `sampled` posts and on `picked` ones, each scored before it was learned.

    Only the first says anything about the stream: posts are picked for being wrong.
    """
    moved: float
    """The share of posts whose labels feedback changes.

    It is taken on the posts classified last, and on reference posts in each scope: the highest.
    """
    has_moved: bool
    shifted: bool
    groups: list[str]
    """Those with a table of their own."""
    tables: list[TableView]
    """For each trunk that is in use."""


class Reporter:
    """Computes the costly parts of a state's report once, when they are first asked for."""

    def __init__(self, state: FeedbackState) -> None:
        self.state = state
        self._labels = state.learners[0].ensemble.blueprint.labels

    def report(self, group: str | None, were_changed: Sequence[bool]) -> FeedbackReport:
        """`were_changed` is by recent post. The tables are those that the posts of `group` get."""
        recent = sum(were_changed) / max(len(were_changed), _FEWEST_RECENT)
        moved = round(max(self._moved, recent), 4) if self.state.feedback else 0.0
        feedback, scores, fits = self.state.feedback, self._scores, self._fits()
        trunks = ["english", "multilingual"] if len(self.state.learners) > 1 else ["main"]
        return FeedbackReport(
            feedback=len(feedback),
            by_label={label: feedback.label_counts[label] for label in self._labels},
            tags=feedback.tags,
            scores=scores,
            moved=moved,
            has_moved=moved >= MOVED_FROM,
            shifted=any(fit.adaptation.shifts for fit in fits.values()),
            groups=sorted({name for fit in fits.values() for name in fit.adaptation.scope_of}),
            tables=[_view(fit, trunks[at], group) for at, fit in fits.items()],
        )

    def _fits(self) -> dict[int, Fit]:
        """Of the ensembles that are loaded, and of all if the first cannot read some feedback."""
        state = self.state
        has_unread = len(state.fit(0).records) < min(len(state.feedback.labelled), REMEMBERED)
        return {
            at: state.fit(at)
            for at, learner in enumerate(state.learners)
            if has_unread or learner.ensemble.is_loaded
        }

    @cached_property
    def _scores(self) -> dict[str, Scores]:
        """Each post is scored by the first ensemble that reads it."""
        none: BoolArray = np.zeros((0, len(self._labels)), bool)
        parts: dict[bool, list[list[BoolArray]]] = {True: [[none] * 3], False: [[none] * 3]}
        scored: set[str] = set()
        for at, fit in self._fits().items():
            if not fit.evidence:
                continue
            is_new = np.array([record.id not in scored for record in fit.records])
            scored.update(record.id for record in fit.records)
            if not is_new.any():
                continue
            own, adapted = predict_in_order(self.state.learners[at], fit.evidence)
            posts = fit.evidence[-len(own) :]
            for sampled, found in parts.items():
                rows = is_new[-len(own) :] & (posts.sampled == sampled)
                found.append([posts.truth[rows], own[rows], adapted[rows]])
        return {
            name: compare(self._labels, *np.concatenate(parts[sampled], axis=1))
            for name, sampled in (("sampled", True), ("picked", False))
        }

    @cached_property
    def _moved(self) -> float:
        shares = [0.0]
        for at, fit in self._fits().items():
            if not any(record.text for record in fit.records):
                continue
            posts = self.state.learners[at].anchors.reference
            for scope in (SHARED, *fit.adaptation.scope_of.values()):
                said = fit.adaptation.decide(posts, np.full(len(posts.buckets), scope))
                shares.append(float((said.labels != said.own_labels).any(1).mean()))
        return max(shares)


def _view(fit: Fit, trunk: str, group: str | None) -> TableView:
    [scope], tables = fit.adaptation.scopes([group]), fit.adaptation.tables
    return TableView(
        trunk,
        fit.ensemble.starting_table.regions,
        fit.ensemble.blueprint.member_readings,
        tables.competence[scope].round(6).tolist(),
        tables.weights[scope].mean(2).round(6).tolist(),
    )
