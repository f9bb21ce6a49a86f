"""Ordinary posts that ship with the package, and stand for the part of a stream with no feedback.

They were written by a language model for this project. They have no labels: an anchor's target is
whatever the model says of it.
"""

from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from emostream.arrays import FloatArray, IntArray
from emostream.feedback.space import Space
from emostream.models.bundle import Blueprint
from emostream.models.ensemble import Ensemble

_REFERENCE_POSTS = 300
_ENGLISH_AMONG_OTHERS = 800


@dataclass(frozen=True)
class Scored:
    """Posts as every member of one ensemble scored them."""

    buckets: IntArray
    probabilities: FloatArray
    embeddings: FloatArray
    """In the anchors' space. A model with no trunk gives no columns."""


@dataclass(frozen=True)
class Anchors:
    texts: list[str]
    embeddings: FloatArray
    space: Space | None
    reference: Scored
    """More ordinary posts, which hold nothing in place. They show how far feedback reaches."""

    @staticmethod
    def of(ensemble: Ensemble) -> "Anchors":
        texts = anchor_texts(ensemble.blueprint)
        is_reference = np.arange(len(texts)) % (len(texts) // _REFERENCE_POSTS) == 0
        encoded = ensemble.encode(texts)
        probabilities, vectors = ensemble.poll(encoded)
        space, embeddings = None, np.zeros((len(texts), 0), np.float32)
        if vectors is not None:
            space = Space.of(vectors[~is_reference])
            embeddings = space.embed(vectors)
        columns = ensemble.buckets(encoded), probabilities, embeddings
        return Anchors(
            [texts[at] for at in np.flatnonzero(~is_reference)],
            embeddings[~is_reference],
            space,
            Scored(*(column[is_reference] for column in columns)),
        )


def anchor_texts(blueprint: Blueprint) -> list[str]:
    if blueprint.languages == ("en",):
        return _lines("english.txt")
    return _lines("english.txt")[:_ENGLISH_AMONG_OTHERS] + _lines("other_languages.txt")


def _lines(name: str) -> list[str]:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8").splitlines()
