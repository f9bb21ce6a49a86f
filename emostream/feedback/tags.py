"""The users' own labels. Each is a logistic regression over a post's embedding and its words."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from string import punctuation

import numpy as np

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.feedback.space import exact_product
from emostream.models.decision import sigmoid
from emostream.text.fingerprint import unwrapped

Words = Collection[bytes]

EXAMPLES_PER_TAG = 1000
"""The newest that count, of those that affirm a tag and again of those that deny it."""
ANCHOR_WEIGHT = 0.1
"""Anchors are light negatives, so a tag needs no denials and stays off ordinary posts."""
RIDGE = 0.3
LEAN = 0.6
"""Added to the log-odds, since the anchors and the ridge both understate a tag's chance."""
_FEWEST_POSITIVES = 20
"""Fewer examples are weighed up to this many, or the anchors would drown them."""
_STEPS = 120
_READ_CHARACTERS = 2000
_TO_SPACES = bytes.maketrans(punctuation.encode(), b" " * len(punctuation))


def words_of(text: str) -> Words:
    """Each word once, in order. Bytes split several times faster than a regex finds words."""
    encoded = unwrapped(text[:_READ_CHARACTERS]).encode(errors="replace")
    return dict.fromkeys(encoded.translate(_TO_SPACES).split())


@dataclass(frozen=True)
class Tag:
    direction: FloatArray
    word_weights: dict[bytes, float]
    intercept: float

    @staticmethod
    def fit(embeddings: FloatArray, words: Sequence[Words], answers: BoolArray) -> "Tag":
        """The first rows are the examples that `answers` is for, and the rest are anchors."""
        yes, no = answers.sum(), (~answers).sum()
        each_side = max(len(answers) / 2, _FEWEST_POSITIVES)
        weights = np.full(len(words), ANCHOR_WEIGHT)
        weights[: len(answers)] = each_side / np.where(answers, yes, max(no, _FEWEST_POSITIVES))
        wanted = np.pad(answers, (0, len(words) - len(answers)))
        vocabulary = {w: at for at, w in enumerate(dict.fromkeys(chain(*words[: len(answers)])))}
        posts, columns, values = _word_features(words, vocabulary)
        dense = np.column_stack([embeddings, np.ones(len(words))])
        split = dense.shape[1]

        def slope(at: FloatArray) -> FloatArray:
            from_words = np.bincount(posts, values * at[split:][columns], len(words))
            errors = weights * (sigmoid(dense @ at[:split] + from_words) - wanted)
            by_word = np.bincount(columns, values * errors[posts], len(vocabulary))
            return np.concatenate([errors @ dense, by_word]) + RIDGE * at

        # Nesterov's method. A row's squared length is at most 3, which bounds the curvature.
        curvature = 0.75 * weights.sum() + RIDGE
        momentum = 1 - 2 / (np.sqrt(curvature / RIDGE) + 1)
        fitted = ahead = np.zeros(split + len(vocabulary))
        for _ in range(_STEPS):
            previous, fitted = fitted, ahead - slope(ahead) / curvature
            ahead = fitted + momentum * (fitted - previous)
        word_weights = dict(zip(vocabulary, fitted[split:].tolist(), strict=True))
        return Tag(fitted[: split - 1], word_weights, fitted[split - 1] + LEAN)


class Tagger:
    """Scores all tags at once."""

    def __init__(self, tags: dict[str, Tag]) -> None:
        self.names = list(tags)
        self._directions = np.column_stack([tag.direction for tag in tags.values()])
        self._intercepts = np.array([tag.intercept for tag in tags.values()])
        words = dict.fromkeys(chain.from_iterable(tag.word_weights for tag in tags.values()))
        self._vocabulary = {word: at for at, word in enumerate(words)}
        self._word_weights = np.zeros((len(words), len(tags)), np.float32)
        for column, tag in zip(self._word_weights.T, tags.values(), strict=True):
            column[[self._vocabulary[w] for w in tag.word_weights]] = [*tag.word_weights.values()]

    def scores(self, embeddings: FloatArray, texts: Sequence[str]) -> FloatArray:
        """By post and tag. A tag applies from one half."""
        logits = exact_product(embeddings, self._directions) + self._intercepts
        if self._vocabulary:
            posts, columns, values = _word_features(list(map(words_of, texts)), self._vocabulary)
            rows, firsts = np.unique(posts, return_index=True)
            sums = np.add.reduceat(self._word_weights[columns], firsts)
            logits[rows] += sums * values[firsts, None]
        return sigmoid(logits)


def _word_features(
    words: Sequence[Words], vocabulary: dict[bytes, int]
) -> tuple[IntArray, IntArray, FloatArray]:
    """A sparse matrix by post and word, as rows, columns and values. No row is longer than 1."""
    counts = np.fromiter(map(len, words), int, len(words))
    columns = np.fromiter(map(vocabulary.get, chain(*words), repeat(-1)), int, counts.sum())
    posts = np.arange(len(words)).repeat(counts)[columns >= 0]
    return posts, columns[columns >= 0], counts[posts] ** -0.5
