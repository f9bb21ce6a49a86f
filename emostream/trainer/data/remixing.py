"""New posts for a teacher to label, made from parts of the training posts."""

from collections.abc import Sequence

import numpy as np

from emostream.arrays import FloatArray

_AUXILIARIES = frozenset(
    "am is are was were i'm it's that's you're he's she's they're we're".split()
)


def remixes(texts: Sequence[str], weights: FloatArray, count: int) -> list[str]:
    """Posts made from parts of others: negated, thinned out, cut short or spliced.

    The teacher has learned the training posts by heart. On these it shows how it reasons.
    """
    rng = np.random.default_rng(0)
    made = []
    for pair in rng.choice(len(texts), (count, 2), p=weights / weights.sum()):
        words, others = (texts[at].split() for at in pair)
        cut, luck = int(rng.integers(len(words) + 1)), rng.random()
        verbs = [
            at for at, word in enumerate(words) if word.lower().replace("’", "'") in _AUXILIARIES
        ]
        if luck < 0.2 and verbs and "not" not in words:
            words.insert(rng.choice(verbs) + 1, "not")
        elif luck < 0.45:
            words = [word for word in words if rng.random() > 0.25]
        elif luck < 0.7:
            words = max(words[:cut], words[cut:], key=len) if len(words) > 3 else words + others
        else:
            words = words[:cut] + others[rng.integers(len(others) + 1) :]
        made.append(" ".join(words) or texts[pair[0]])
    return made
