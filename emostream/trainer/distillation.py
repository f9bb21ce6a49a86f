"""Teachers' opinions, as targets for a smaller model."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import orjson
from tqdm import tqdm

from emostream.arrays import FloatArray
from emostream.classifier import Classifier
from emostream.errors import EmostreamError
from emostream.trainer.job import Job
from emostream.trainer.sealing import poll

_CHUNK = 2000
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


def teachers_opinions(job: Job, texts: Sequence[str]) -> FloatArray:
    """By text and output. Each teacher has an equal say."""
    for teacher in job.teachers:
        if (teacher.labels, teacher.fine_labels) != (job.labels.labels, job.labels.fine_labels):
            raise EmostreamError(
                f"the teacher in {teacher.bundle.folder} has other labels than the training data"
            )
    cache = job.scratch / "teacher"
    opinions: FloatArray = np.mean([_opinions(t, texts, cache) for t in job.teachers], 0)
    return opinions


def _opinions(teacher: Classifier, texts: Sequence[str], cache: Path) -> FloatArray:
    """The mean of all its members. This is slow, so each chunk is saved."""
    cache.mkdir(parents=True, exist_ok=True)
    opinions = []
    for start in tqdm(range(0, len(texts), _CHUNK), desc="teacher"):
        chunk = texts[start : start + _CHUNK]
        name = hashlib.sha256(orjson.dumps([teacher.version, chunk])).hexdigest()[:16]
        if not (saved := cache / f"{name}.npy").exists():
            _, probabilities = poll(teacher.pool, [teacher.pool.normalize(text) for text in chunk])
            np.save(cache / "partial.npy", probabilities.mean(1).astype(np.float32))
            (cache / "partial.npy").replace(saved)
        opinions.append(np.load(saved))
    return np.concatenate(opinions)
