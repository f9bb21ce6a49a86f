"""Stretched, masked, spaced-out and run-together words, settled against the vocabulary."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import product

WordRank = Callable[[str], int | None]
"""A word's place in a frequency-ordered vocabulary; None for an unknown word."""

STRETCH = re.compile(r"([^\W\d_])\1\1+", re.IGNORECASE)  # Far faster than \1{2,}.
_HASHTAG_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_CAPITAL_INSIDE = re.compile("(?<=[a-zß-ÿа-я])(?=[A-ZÀ-ÞА-Я])")
_MASKED = re.compile(
    r"(?<![^\s(\"'])[^\W\d_]{1,12}(?:[01345@$!*#%]{1,5}[^\W\d_]{1,12}){1,3}(?![\w@$*#%]|\.\w)|\b[^\W\d_]{1,3}[$*]{2,6}(?![\w$*])"
)
_MASK = re.compile(r"[\d@$!*#%]")
_LOOK_ALIKES = str.maketrans("01345@$!", "oieasasi")
_SPACED_LETTERS = re.compile(r"([ .\-_*])(?<=\b[a-zA-Z].)[a-zA-Z](?:\1[a-zA-Z]\b){2,24}")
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


def unmask(text: str, rank: WordRank, swearing: Sequence[str]) -> str:
    """ "sc4red" to "scared" and "f#ck" to "fuck". What spells no word, such as "H1N1", stays."""

    def word_behind(masked: re.Match[str]) -> str:
        typed = masked[0].lower()
        spelled = typed.translate(_LOOK_ALIKES)
        if spelled in swearing or (
            len(typed) > 3 and spelled.isalpha() and rank(spelled) is not None
        ):
            return spelled
        hidden = {mask.start() for mask in _MASK.finditer(typed)}
        fitting = (
            word
            for word in swearing
            if len(word) == len(typed) > 3
            and all(at in hidden or letter == typed[at] for at, letter in enumerate(word))
        )
        return next(fitting, masked[0])

    return _MASKED.sub(word_behind, text)


def join_spaced_letters(text: str, rank: WordRank) -> str:
    """ "s c a r e d" and "h.e.l.p" to words, where the letters spell one."""

    def joined(rest: re.Match[str]) -> str:
        letters = rest[0][1::2]
        return rest[0] if rank((text[rest.start() - 1] + letters).lower()) is None else letters

    return _SPACED_LETTERS.sub(joined, text)


def hashtag_words(tag: str, rank: WordRank) -> list[str]:
    """ "SoScared" and "soscared" both give two words."""
    if not tag.isascii():
        return _CAPITAL_INSIDE.sub(" ", tag).replace("_", " ").split()
    return [word for part in _HASHTAG_PART.findall(tag) for word in _segment(part, rank)]


def _segment(letters: str, rank: WordRank) -> list[str]:
    lowered = letters.lower()
    if (
        len(letters) > _MAX_HASHTAG_LETTERS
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
