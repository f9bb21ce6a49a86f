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
