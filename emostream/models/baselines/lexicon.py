"""Whole words and their vectors. With subwords, a word never seen before still gets one."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson
from gensim.models.fasttext import ft_ngram_hashes

from emostream.arrays import FloatArray
from emostream.models.pool import Encoded
from emostream.models.words import WordTable

LEXICON_FILE = "lexicon.json"
UNKNOWN = 0


@dataclass(frozen=True)
class Lexicon:
    """Rows of the word table: the unknown word, then `words`, then fastText's `buckets`."""

    words: list[str]
    buckets: list[int] = field(default_factory=list)
    hashing: tuple[int, int, int] | None = None
    """fastText's shortest and longest n-gram, and its number of buckets."""

    @staticmethod
    def load(folder: Path) -> "Lexicon":
        return Lexicon(**orjson.loads((folder / LEXICON_FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        stored = {"words": self.words, "buckets": self.buckets, "hashing": self.hashing}
        (folder / LEXICON_FILE).write_bytes(orjson.dumps(stored))

    @cached_property
    def _rows(self) -> dict[str | int, int]:
        keys: list[str | int] = [*self.words, *self.buckets]
        return {key: row for row, key in enumerate(keys, UNKNOWN + 1)}

    def ids(self, words: list[str]) -> list[int]:
        return [self._rows.get(word, UNKNOWN) for word in words] or [UNKNOWN]

    def vectors(self, words: list[str], table: WordTable) -> FloatArray:
        ids = self.ids(words)
        vectors = table.vectors(np.array(ids))
        for at, word in enumerate(words):
            if ids[at] == UNKNOWN and self.hashing:
                hashes = ft_ngram_hashes(word[:50], *self.hashing)
                if rows := [self._rows[bucket] for bucket in hashes if bucket in self._rows]:
                    vectors[at] = table.vectors(np.array(rows)).mean(0)
        return vectors


def encode_words(normalized: list[str], limit: int) -> Encoded:
    """One member leaves nothing to select, so every word counts as equally complex."""
    posts = [text.split(" ", limit) for text in normalized]
    kept = [words[:limit] for words in posts]
    counts = np.array([len(words) for words in kept])
    return Encoded(counts, counts.astype(float), [len(words) > limit for words in posts], kept)
