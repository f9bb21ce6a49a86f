"""The terms that set some posts apart from the usual ones, in any of the model's languages."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from emostream.alerts.reposts import Reposts, wording_of
from emostream.alerts.words import ADDRESS, LETTER, UNSPACED

_MOST_CHARACTERS = 600
_CANDIDATES = 200
_LONGEST_UNSPACED = 4
_NOT_TERMS = re.compile(rf"{ADDRESS}|&\w+;")
_TOKEN = re.compile(rf"([{UNSPACED}]+)|(#?{LETTER}+(?:['’]{LETTER}+)?)")
# Hiragana mostly writes grammar, and these Chinese characters always do.
_GRAMMAR = "\u3041-\u309f的了是在我你他她们吗呢啊吧这那都也就很和"
_NOT_A_WORD = re.compile(rf"^[{_GRAMMAR}]|[{_GRAMMAR}](?<![いき])$|[\u3041-\u309f].")
_SHORT_WORDS = re.compile("[\u0900-\u097f\uac00-\ud7a3]")  # Hindi and Korean.


def top_terms(texts: Iterable[str], usual: Iterable[str], most: int = 8) -> list[tuple[str, int]]:
    """The terms that are most typical of `texts`, beside the `usual` ones.

    Args:
        texts: The posts to describe. Reposts count once.
        usual: Posts to compare with, such as earlier ones. With none, frequency decides.
        most: How many terms to give at most.

    Returns:
        Terms, best first, each with the number of texts that hold it, which is at least two. A
        term is a word or a hashtag in lower case, or a few letters of a script without spaces.
    """
    posts, usual_posts = _term_sets(texts), _term_sets(usual)
    counts = Counter(term for terms in posts for term in terms)
    usual_counts = Counter(term for terms in usual_posts for term in terms)

    def weight(term: str) -> float:
        """The term's part in the divergence of these posts from the usual ones."""
        usual_share = (usual_counts[term] + 0.5) / (len(usual_posts) + 100)
        is_commoner = counts[term] * len(usual_posts) >= 2 * usual_counts[term] * len(posts)
        return counts[term] * math.log(counts[term] / len(posts) / usual_share) * is_commoner

    weights = {term: weight(term) for term, count in counts.items() if count >= 2}
    ranked = sorted(weights, key=lambda term: (-weights[term], -len(term), term))
    chosen: list[str] = []
    for term in ranked[:_CANDIDATES]:
        if len(chosen) < most and weights[term] > 0 and not any(_overlap(term, c) for c in chosen):
            chosen.append(term)
    return [(term, counts[term]) for term in chosen]


def terms_of(text: str) -> set[str]:
    """Where there are no spaces to find words by, every run of two to four letters is a term."""
    terms = set()
    for unspaced, word in _TOKEN.findall(_NOT_TERMS.sub(" ", text[:_MOST_CHARACTERS].lower())):
        if len(word) >= (2 if _SHORT_WORDS.match(word) else 3) and not word.isdigit():
            terms.add(word)
        for length in range(2, min(len(unspaced), _LONGEST_UNSPACED) + 1):
            pieces = (unspaced[at : at + length] for at in range(len(unspaced) - length + 1))
            terms.update(piece for piece in pieces if not _NOT_A_WORD.search(piece))
    return terms - _stop_words()


def _term_sets(texts: Iterable[str]) -> list[set[str]]:
    reposts = Reposts()
    return [terms_of(text) for text in texts if not reposts.is_repost(wording_of(text, True))]


def _overlap(one: str, other: str) -> bool:
    """Whether they are forms or pieces of one word, such as "flood" and "#flooding"."""
    one, other = one.lstrip("#"), other.lstrip("#")
    if re.match(f"[{UNSPACED}]", one):
        return any(one[at : at + 2] in other for at in range(len(one) - 1))
    return one.startswith(other) or other.startswith(one)


@cache
def _stop_words() -> frozenset[str]:
    words = (files(__package__) / "stop_words.txt").read_text(encoding="utf-8").split()
    return frozenset(words + [word.replace("'", "’") for word in words])
