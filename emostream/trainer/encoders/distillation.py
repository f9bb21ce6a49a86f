"""Teachers' opinions, as targets for a smaller model."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from platformdirs import user_cache_path
from tqdm import tqdm

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.labels import Reading
from emostream.models.bundle import Bundle
from emostream.models.ensemble import Ensemble
from emostream.models.registry import write_atomically
from emostream.models.routing import route
from emostream.text.language import identify
from emostream.trainer.job import Job

_CHUNK = 2000
_VECTOR_WIDTH = 128
_Scored = dict[bytes, tuple[FloatArray, FloatArray]]
"""By a text's hash: every member's probabilities, and the trunk's pooled vector."""


class Opinions(NamedTuple):
    targets: FloatArray
    """By text, reading of the job and output. NaN where no teacher knows."""
    vectors: FloatArray | None
    """The first teacher's pooled vectors, by their main components. NaN where it has none."""


def teachers_opinions(job: Job, texts: Sequence[str]) -> Opinions:
    """The mean over the teachers that know the reading and can read the text."""
    labels, fine = job.labels.labels, job.labels.fine_labels
    shape = len(job.teachers), len(texts), len(job.readings), len(labels + fine)
    opinions = np.full(shape, np.nan, np.float32)
    keys = list(map(_key, texts))
    vectors = None
    for number, teacher in enumerate(job.teachers):
        blueprint = teacher.manifest.blueprint
        if blueprint.labels != labels or blueprint.fine_labels not in ((), fine):
            raise EmostreamError(
                f"the teacher in {teacher.folder} has other labels than the training data"
            )
        # The last part first, so that the one which reads a text best has the last word.
        for part in reversed(teacher.parts):
            scored = score_with(part, texts, job)
            rows = [row for row, key in enumerate(keys) if key in scored]
            if not rows:
                continue
            polled, pooled = map(np.stack, zip(*(scored[keys[row]] for row in rows), strict=True))
            for place, reading in enumerate(job.readings):
                if members := _members_for(part, reading, job):
                    opinions[number, rows, place, : polled.shape[2]] = polled[:, members].mean(1)
            if vectors is None and number == 0 and pooled.shape[1]:
                vectors = np.full(
                    (len(texts), min(_VECTOR_WIDTH, *pooled.shape)), np.nan, np.float32
                )
                vectors[rows] = _main_components(pooled, vectors.shape[1])
    with warnings.catch_warnings(action="ignore"):  # Where no teacher knows, the mean is NaN.
        return Opinions(np.nanmean(opinions, 0), vectors)


def _members_for(teacher: Bundle, reading: Reading, job: Job) -> list[int]:
    """A teacher of one reading also teaches a student of one, whatever they call it."""
    manifest = teacher.manifest
    if learned := manifest.blueprint.member_readings:
        return [member for member, own in enumerate(learned) if own == reading]
    teaches = reading in manifest.tables or len(job.readings) == 1
    return list(range(len(manifest.table(reading).meta_weights))) if teaches else []


def score_with(teacher: Bundle, texts: Sequence[str], job: Job) -> _Scored:
    """Of the texts surely in its languages. It is slow, so all is kept in the user's cache."""
    cache = user_cache_path("emostream") / "teachers" / teacher.manifest.version
    scored: _Scored = {}
    for path in sorted(cache.glob("*.npz")):
        scored |= _load(path)
    missing = list({key: text for text in texts if (key := _key(text)) not in scored}.values())
    languages = teacher.manifest.blueprint.languages
    missing = [text for text in missing if identify(text).is_among(languages)]
    ensemble = Ensemble(teacher, "everyday", job.device, job.threads)
    for start in tqdm(range(0, len(missing), _CHUNK), desc="teacher"):
        chunk = missing[start : start + _CHUNK]
        for found in route([ensemble], chunk, [None] * len(chunk)).routes:
            probabilities, vectors = ensemble.poll(found.encoded)
            keys = b"".join(_key(chunk[row]) for row in found.rows)
            content = io.BytesIO()
            np.savez(
                content,
                keys=np.frombuffer(keys, np.uint8).reshape(len(found.rows), -1),
                probabilities=probabilities.astype(np.float32),
                vectors=(np.zeros((len(found.rows), 0)) if vectors is None else vectors).astype(
                    np.float16
                ),
            )
            path = cache / f"{hashlib.sha256(keys).hexdigest()[:16]}.npz"
            write_atomically(path, content.getvalue())
            scored |= _load(path)
    return scored


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _load(path: Path) -> _Scored:
    with np.load(path) as stored:
        values = zip(stored["probabilities"], stored["vectors"], strict=True)
        return dict(zip(map(bytes, stored["keys"]), values, strict=True))


def _main_components(vectors: FloatArray, width: int) -> FloatArray:
    """Half whitened, so that the few directions that carry the labels do not drown the rest."""
    centred = vectors.astype(np.float32)
    centred -= centred.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    components = centred @ (axes[:, -width:] / np.maximum(variances[-width:], 1e-6) ** 0.25)
    return components / (components.std() + 1e-9)
