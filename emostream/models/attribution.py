"""Which words of a post give it a label."""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np

from emostream.arrays import FloatArray
from emostream.models.decision import logit

_MOST_PIECES = 60
_MOST_CHARACTERS = 3000
_PAIRS_OF_VARIANTS = 128
_SUREST = 0.998


def word_weights(score: Callable[[list[str]], FloatArray], text: str) -> list[tuple[str, float]]:
    """Each word, or run of words in a long text, with what it adds to the log-odds of `score`.

    Leaving out one word at a time would miss words that repeat each other. So many variants are
    scored, each with a random part of the words, and a linear model is fitted to them (LIME).
    That also credits "I am" before an emotion, so it is averaged with what the word does alone.
    """
    words = text[:_MOST_CHARACTERS].split()
    size = max(1, math.ceil(len(words) / _MOST_PIECES))
    pieces = [" ".join(words[at : at + size]) for at in range(0, len(words), size)]
    rng = np.random.default_rng(0)
    kept = rng.random((_PAIRS_OF_VARIANTS, len(pieces))) < rng.random((_PAIRS_OF_VARIANTS, 1))
    kept = np.vstack([kept, ~kept])
    scores = score([*(" ".join(compress(pieces, row)) for row in kept), *pieces])
    odds, alone = np.split(logit(np.clip(scores, 1 - _SUREST, _SUREST)), [len(kept)])
    in_context = np.linalg.lstsq(kept - kept.mean(0), odds - odds.mean())[0]
    weights = (in_context + alone - np.quantile(np.append(alone, odds.min()), 0.25)) / 2
    return list(zip(pieces, weights.round(2).tolist(), strict=True))
