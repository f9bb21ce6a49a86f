"""The ELM paper's preprocessing and fuzzy sentiment scores (its sections 3.1 and 3.2)."""

import pickle
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import nltk
import numpy as np
from nltk.corpus import sentiwordnet, stopwords, wordnet

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError

COMPLEMENTS = frozenset("not no never cannot hardly barely neither nor without".split())
CONCENTRATORS = frozenset("extremely very really so totally absolutely highly deeply too".split())
DILATORS = frozenset("somewhat slightly fairly rather quite little bit kind sort".split())
SENTIMENT_FEATURES = 5
_HEDGE_REACH = 3
_PARTS_OF_SPEECH = {"J": "a", "V": "v", "N": "n", "R": "r"}
_WORD = re.compile(r"[a-z]+")
_CORPORA = ("stopwords", "wordnet", "sentiwordnet")
_TAGGER = "averaged_perceptron_tagger"


@dataclass(frozen=True)
class Analysis:
    lemmas: list[str]
    """Without punctuation and stop words."""
    sentiment: FloatArray
    """The mean and the strongest of positive and of negative scores, and the opinions' share."""


def hedged(score: float, before: Sequence[str]) -> float:
    """Equations 5 to 7, applied from the nearest hedge outward."""
    for word in reversed(before):
        if word in COMPLEMENTS:
            score = 1 - score
        elif word in CONCENTRATORS:
            score = score**2
        elif word in DILATORS:
            score = score**0.5
    return score


def analyse(normalized: Sequence[str]) -> Analysis:
    """Hedges are stop words, so they are read before those are dropped."""
    tagger, stop_words = _resources()
    words = _WORD.findall(" ".join(normalized).lower())
    lemmas, opinions = [], []
    for at, (word, tag) in enumerate(tagger.tag(words)):
        if word in stop_words:
            continue
        lemma, positive, negative = _look_up(word, _PARTS_OF_SPEECH.get(tag[0], "n"))
        lemmas.append(lemma)
        if positive != negative and word not in COMPLEMENTS | CONCENTRATORS | DILATORS:
            score = hedged(max(positive, negative), words[max(0, at - _HEDGE_REACH) : at])
            opinions.append((score, 0.0) if positive > negative else (0.0, score))
    if not opinions:
        return Analysis(lemmas, np.zeros(SENTIMENT_FEATURES))
    scores = np.array(opinions)
    return Analysis(lemmas, np.array([*scores.mean(0), *scores.max(0), len(scores) / len(words)]))


@lru_cache(100_000)
def _look_up(word: str, part_of_speech: str) -> tuple[str, float, float]:
    """Senses come commonest first, and weigh accordingly."""
    lemma = wordnet.morphy(word, part_of_speech) or word
    senses = list(sentiwordnet.senti_synsets(lemma, part_of_speech))
    if not senses:
        return lemma, 0.0, 0.0
    scores = [(sense.pos_score(), sense.neg_score()) for sense in senses]
    positive, negative = np.average(scores, 0, 1 / np.arange(1, len(senses) + 1))
    return lemma, float(positive), float(negative)


@cache
def _resources() -> tuple[Any, frozenset[str]]:
    for corpus in _CORPORA:
        _require(f"corpora/{corpus}")
    # conda-forge's nltk_data has the tagger only in its older form.
    if older := _find(f"taggers/{_TAGGER}/{_TAGGER}.pickle"):
        tagger = nltk.PerceptronTagger(load=False)
        with older.open() as file:
            tagger.decode_json_params(_PlainData(file).load())
    else:
        _require(f"taggers/{_TAGGER}_eng")
        tagger = nltk.PerceptronTagger()
    return tagger, frozenset(stopwords.words("english"))


def _find(resource: str) -> Any:
    for name in (resource, f"{resource}.zip"):
        try:
            return nltk.data.find(name)
        except LookupError:
            continue
    return None


def _require(resource: str) -> None:
    name = resource.partition("/")[2]
    if not _find(resource) and not nltk.download(name, quiet=True):
        raise EmostreamError(
            f"the ELM needs NLTK's {name}, which could not be downloaded; "
            "install conda-forge's nltk_data and set NLTK_DATA to its folder"
        )


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("__builtin__", "set"):
            raise EmostreamError("NLTK's tagger file holds more than plain data")
        return set
