"""An ensemble's decisions as the fields of predictions. It runs for every post, so on columns."""

from collections.abc import Sequence
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from emostream.arrays import BoolArray, FloatArray
from emostream.feedback.entries import text_key
from emostream.feedback.learner import Fit
from emostream.feedback.same_text import Correction
from emostream.models.pool import Encoded
from emostream.records import Post


class Columns(NamedTuple):
    """Each has one item a post, for the field of `Prediction` with the same name."""

    labels: list[list[str]]
    scores: list[dict[str, float]]
    fine: list[dict[str, float]]
    tags: list[dict[str, float]]
    members: list[dict[str, float]]
    ambiguity: list[float]
    truncated: list[bool]
    uncalibrated: list[list[str] | None]


def predict(
    fit: Fit, corrections: dict[str, Correction], posts: Sequence[Post], encoded: Encoded
) -> Columns:
    """`encoded` holds the tokens of `posts`."""
    names, groups = fit.ensemble.blueprint.labels, [post.group for post in posts]
    scored, decisions = fit.score(encoded, groups)
    scores, labels = decisions.scores.round(4), decisions.labels.copy()
    tags: list[dict[str, float]] = [{} for _ in posts]
    if fit.tagger:
        found = fit.tagger.scores(scored.embeddings, [post.text for post in posts])
        tags = _reaching(found, 0.5, fit.tagger.names)
    for row, post in enumerate(posts if corrections else ()):
        if correction := corrections.get(text_key(post.text)):
            if corrected := correction.labels_for(post.group):
                scores[row] = labels[row] = [name in corrected for name in names]
            given = tags[row] | {tag: float(applies) for tag, applies in correction.tags.items()}
            tags[row] = {tag: score for tag, score in given.items() if score}

    uncalibrated: list[list[str] | None] = [None] * len(posts)
    changed = np.flatnonzero((labels != decisions.own_labels).any(1))
    for row, own in zip(
        changed.tolist(), _named(decisions.own_labels[changed], names), strict=True
    ):
        uncalibrated[row] = own
    fine_thresholds = np.array(fit.ensemble.starting_table.fine_thresholds)
    members = fit.adaptation.tables.named_weights
    places = zip(fit.adaptation.scopes(groups).tolist(), scored.buckets.tolist(), strict=True)
    return Columns(
        labels=_named(labels, names),
        scores=list(map(dict, map(zip, repeat(names), scores.tolist()))),
        fine=_reaching(decisions.fine_scores, fine_thresholds, fit.ensemble.blueprint.fine_labels),
        tags=tags,
        members=[members[scope][bucket].copy() for scope, bucket in places],
        ambiguity=encoded.ambiguity.round(2).tolist(),
        truncated=encoded.truncated,
        uncalibrated=uncalibrated,
    )


def _named(marks: BoolArray, names: Sequence[str]) -> list[list[str]]:
    return list(map(list, map(compress, repeat(names), marks.tolist())))


def _reaching(
    scores: FloatArray, thresholds: FloatArray | float, names: Sequence[str]
) -> list[dict[str, float]]:
    """For each post, the scores that reach their thresholds, by name."""
    rounded = scores.round(4)
    rows, columns = (rounded >= thresholds).nonzero()
    found: list[dict[str, float]] = [{} for _ in range(len(scores))]
    cells = rows.tolist(), columns.tolist(), rounded[rows, columns].tolist()
    for row, column, score in zip(*cells, strict=True):
        found[row][names[column]] = score
    return found
