"""Labelled posts in memory, and the label set that they imply."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError, UnreadableError
from emostream.labels import EKMAN, GOEMOTIONS, NEUTRAL, Reading, known_labels
from emostream.sources.files import FileReader
from emostream.sources.reader import Values, label_names, to_post

MAX_LABELS = 200


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    labels: tuple[str, ...]
    """As the source names them, so GoEmotions keeps its fine labels. Empty if unlabelled."""
    possible: tuple[str, ...] = ()
    """Those of `labels` that only about half of readers would give."""
    reading: Reading = "everyday"
    unknown: tuple[str, ...] = ()
    """Labels that the post's file never gives, so that their absence says nothing."""
    english: str | None = None
    """A translation, for teachers to read in its place."""
    group: str | None = None


@dataclass(frozen=True)
class LabelSet:
    labels: tuple[str, ...]
    fine_labels: tuple[str, ...]
    exclusive: bool


def read_labelled(
    files: FileReader,
    path: Path,
    valid: Sequence[str] | None = None,
    reading: Reading | None = None,
) -> list[Labelled]:
    """The file's posts, whose labels must be among `valid`, if that is given.

    Without `reading`, GoEmotions' own labels are of the reading `goemotions`, and all others of
    `everyday`. Raises `EmostreamError` if the file has no labelled post.
    """

    def convert(values: Values, _: int) -> Labelled:
        names, possible = _graded_labels(values)
        if valid is not None:
            known_labels(names, valid)
        elif not names:
            raise UnreadableError("no labels")
        return replace(unlabelled_post(values), labels=tuple(names), possible=tuple(possible))

    posts = list(files.read(path, convert))
    if not posts:
        raise EmostreamError(f"{path} holds no labelled posts")
    reading = reading or ("goemotions" if _has_fine_labels(posts) else "everyday")
    return [replace(post, reading=reading) for post in posts]


def unlabelled_post(values: Values, _line: int = 0) -> Labelled:
    post, english = to_post(values), values.get("english")
    translation = english if isinstance(english, str) and english else None
    return Labelled(post.text, (), english=translation, group=post.group)


def _graded_labels(values: Values) -> tuple[list[str], list[str]]:
    """All labels, and those that are only possible. A post with no emotion at all is neutral."""
    if "clear" not in values:
        return label_names(values), []
    clear, possible = (
        label_names({"labels": values.get(grade)}) for grade in ("clear", "possible")
    )
    return [*clear, *possible] or [NEUTRAL], possible


def _has_fine_labels(posts: Iterable[Labelled]) -> bool:
    names = {name for post in posts for name in post.labels}
    return names <= set(GOEMOTIONS) and 2 * len(names) > len(GOEMOTIONS)


def label_set(posts: Sequence[Labelled]) -> LabelSet:
    """GoEmotions' labels give Ekman's 7 with the 28 as fine ones. Any others are taken as named."""
    names = {name for post in posts for name in post.labels}
    if not 2 <= len(names) <= MAX_LABELS:
        raise EmostreamError(f"training takes 2 to {MAX_LABELS} labels, not {len(names)}")
    if _has_fine_labels(posts):
        return LabelSet(EKMAN, GOEMOTIONS, exclusive=False)
    return LabelSet(tuple(sorted(names)), (), all(len(post.labels) == 1 for post in posts))


def masking_absent_labels(posts: Sequence[Labelled], labels: LabelSet) -> list[Labelled]:
    """One file's posts, with the labels that none of them has marked as unknown."""
    given = known_labels(list({name for post in posts for name in post.labels}), labels.labels)
    unknown = () if labels.exclusive else tuple(name for name in labels.labels if name not in given)
    return [replace(post, unknown=unknown) for post in posts]


def targets(posts: Iterable[Labelled], labels: Sequence[str], fine: Sequence[str]) -> FloatArray:
    """By post and output: the labels, then the fine ones.

    A label is 1, a possible one 0.5, and an unknown one NaN. Only the reading `goemotions` knows
    the fine labels.
    """
    rows = []
    for post in posts:
        row = dict.fromkeys(labels, 0.0) | dict.fromkeys(post.unknown, np.nan)
        if post.labels:
            row |= dict.fromkeys(known_labels(post.labels, labels), 1.0)
        if post.possible:
            row |= dict.fromkeys(known_labels(post.possible, labels), 0.5)
        has_fine = post.reading == "goemotions"
        values = [*row.values(), *(name in post.labels if has_fine else np.nan for name in fine)]
        rows.append(values if post.labels else [np.nan] * len(values))
    return np.array(rows, np.float32).reshape(len(rows), len(labels) + len(fine))
