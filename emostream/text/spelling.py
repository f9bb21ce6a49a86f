"""Stretched words and run-together hashtags, settled against the encoder's own vocabulary."""

import math
import re
from collections.abc import Callable
from itertools import product

WordRank = Callable[[str], int | None]
"""A word's place in a frequency-ordered vocabulary; None for an unknown word."""

STRETCH = re.compile(r"([a-z])\1{2,}", re.IGNORECASE)
_HASHTAG_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_MAX_STRETCHES = 4
_MAX_HASHTAG_LETTERS = 40
# Their single-letter twins (to, of, god) are as common or more, but rarely stretched there.
_KEEP_DOUBLE = frozenset({"too", "off", "good", "feel", "soon", "ass", "hell", "aww", "all"})
_SHORT_WORDS = frozenset(
    "a i am an as at be by do go he if in is it me my no of on so to up us we".split()
)


def unstretch(word: str, rank: WordRank) -> str:
    """ "scaaaared" to "scared", "goooood" to "good"; an unknown word keeps two of each letter."""
    pieces = STRETCH.split(word)
    doubled = STRETCH.sub(r"\1\1", word)
    if len(pieces) > 2 * _MAX_STRETCHES + 1 or doubled.lower() in _KEEP_DOUBLE:
        return doubled
    choices = [(piece, piece * 2) if at % 2 else (piece,) for at, piece in enumerate(pieces)]
    spellings = ("".join(choice) for choice in product(*choices))
    known = [(place, text) for text in spellings if (place := rank(text.lower())) is not None]
    return min(known)[1] if known else doubled


def hashtag_words(tag: str, rank: WordRank) -> list[str]:
    """ "SoScared" and "soscared" both give two words."""
    return [word for part in _HASHTAG_PART.findall(tag) for word in _segment(part, rank)]


def _segment(letters: str, rank: WordRank) -> list[str]:
    lowered = letters.lower()
    if (
        len(letters) > _MAX_HASHTAG_LETTERS
        or not letters.isascii()
        or rank(lowered) is not None
        or rank(letters.title()) is not None
    ):
        return [letters]
    # By Zipf's law the log of a rank is the word's surprise: take the least surprising split.
    best: dict[int, tuple[float, list[str]]] = {0: (0.0, [])}
    for end in range(1, len(letters) + 1):
        splits = [
            (cost + math.log(place + 2), [*words, word])
            for start, (cost, words) in best.items()
            if (len(word := lowered[start:end]) > 2 or word in _SHORT_WORDS)
            and (place := rank(word)) is not None
        ]
        if splits:
            best[end] = min(splits)
    return best[len(letters)][1] if len(letters) in best else [letters]
