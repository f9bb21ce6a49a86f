"""Labelled posts in memory, and the label set that they imply."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError, UnreadableError
from emostream.labels import EKMAN, GOEMOTIONS, known_labels
from emostream.sources.files import FileReader
from emostream.sources.reader import Values, label_names, to_post

MAX_LABELS = 200


@dataclass(frozen=True, slots=True)
class Labelled:
    text: str
    labels: tuple[str, ...]
    """As the source names them, so GoEmotions keeps its fine labels."""


@dataclass(frozen=True)
class LabelSet:
    labels: tuple[str, ...]
    fine_labels: tuple[str, ...]
    exclusive: bool


def read_labelled(
    files: FileReader, path: Path, valid: Sequence[str] | None = None
) -> list[Labelled]:
    def convert(values: Values, _: int) -> Labelled:
        post, names = to_post(values), label_names(values)
        if valid is not None:
            known_labels(names, valid)
        elif not names:
            raise UnreadableError("no labels")
        return Labelled(post.text, tuple(names))

    posts = list(files.read(path, convert))
    if not posts:
        raise EmostreamError(f"{path} holds no labelled posts")
    return posts


def label_set(posts: Sequence[Labelled]) -> LabelSet:
    """GoEmotions' labels give Ekman's 7 with the 28 as fine ones. Any others are taken as named."""
    names = Counter(name for post in posts for name in post.labels)
    if not 2 <= len(names) <= MAX_LABELS:
        raise EmostreamError(f"training takes 2 to {MAX_LABELS} labels, not {len(names)}")
    if names.keys() <= set(GOEMOTIONS) and 2 * len(names) > len(GOEMOTIONS):
        return LabelSet(EKMAN, GOEMOTIONS, exclusive=False)
    return LabelSet(tuple(sorted(names)), (), all(len(post.labels) == 1 for post in posts))


def targets(posts: Iterable[Labelled], labels: Sequence[str], fine: Sequence[str]) -> FloatArray:
    """By post and output: the labels, then the fine ones."""
    rows = []
    for post in posts:
        coarse = known_labels(post.labels, labels)
        rows.append([name in coarse for name in labels] + [name in post.labels for name in fine])
    return np.array(rows, np.float32).reshape(len(rows), len(labels) + len(fine))
