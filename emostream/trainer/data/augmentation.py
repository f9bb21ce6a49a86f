"""TVNR's training-only half: synonym replacement and random insertion."""

from functools import cache

import numpy as np

from emostream.text.word_lists import lines


@cache
def _synonyms() -> dict[str, list[str]]:
    groups = [line.split() for line in lines("synonyms.tsv")]
    return {word: [w for w in group if w != word] for group in groups for word in group}


def augment(words: list[str], rate: float, rng: np.random.Generator) -> list[str]:
    """With chance `rate`, one word gives way to a synonym, or is joined by one somewhere."""
    if rng.random() >= rate:
        return words
    places = [at for at, word in enumerate(words) if word.lower() in _synonyms()]
    if not places:
        return words
    place = places[rng.integers(len(places))]
    choices = _synonyms()[words[place].lower()]
    synonym = choices[rng.integers(len(choices))]
    if rng.random() < 0.7:
        return [*words[:place], synonym, *words[place + 1 :]]
    place = int(rng.integers(len(words) + 1))
    return [*words[:place], synonym, *words[place:]]
