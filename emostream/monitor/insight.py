"""Why: the words behind a post's label, and the terms that set an alert's posts apart."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from emostream.classifier import Classifier
from emostream.models.decision import logit

_MOST_WORDS = 80
_MOST_CHARACTERS = 4000
_TERM = re.compile(r"https?://\S+|[@<]\w+|(#?[^\W\d_][\w']{2,})")
_FILLER = frozenset(
    "the and for are was this that with have has had you your not but all from they our out just "
    "about what its it's i'm can will been who there their his her she into over than".split()
)


def word_weights(classifier: Classifier, text: str, label: str) -> list[tuple[str, float]]:
    """Each piece of the text, with how far the label's log-odds fall when it is left out."""
    words = text[:_MOST_CHARACTERS].split()
    size = max(1, math.ceil(len(words) / _MOST_WORDS))
    pieces = [" ".join(words[at : at + size]) for at in range(0, len(words), size)]
    without = [" ".join(pieces[:at] + pieces[at + 1 :]) for at in range(len(pieces))]
    if label not in classifier.labels:
        return [(piece, 0.0) for piece in pieces]
    # Not through `classify`: a post less one word could be taken for empty, or for foreign.
    texts = [classifier.pool.normalize(variant) for variant in (" ".join(pieces), *without)]
    buckets, opinions = classifier.poll_members(classifier.pool.encode(texts))
    scores, _ = classifier.table.conclude(opinions, classifier.table.weights[buckets])
    odds = logit(scores[:, classifier.labels.index(label)])
    return list(zip(pieces, (odds[0] - odds[1:]).round(2).tolist(), strict=True))


def telling_terms(
    posts: Sequence[dict[str, Any]], before: Sequence[dict[str, Any]], most: int = 12
) -> list[tuple[str, int]]:
    """By the z-score of each term's log-odds ratio against the earlier posts."""
    now, usual = _term_counts(posts), _term_counts(before)

    def z_score(term: str) -> float:
        odds = [
            (counts[term] + 0.5) / (len(sample) - counts[term] + 0.5)
            for counts, sample in ((now, posts), (usual, before))
        ]
        return math.log(odds[0] / odds[1]) / math.sqrt(
            1 / (now[term] + 0.5) + 1 / (usual[term] + 0.5)
        )

    frequent = [term for term, count in now.items() if count >= 2 and z_score(term) > 0]
    return [(term, now[term]) for term in sorted(frequent, key=z_score, reverse=True)[:most]]


def _term_counts(posts: Sequence[dict[str, Any]]) -> Counter[str]:
    texts = (str(post.get("text") or "")[:_MOST_CHARACTERS].lower() for post in posts)
    return Counter(term for text in texts for term in set(_TERM.findall(text)) - _FILLER - {""})
