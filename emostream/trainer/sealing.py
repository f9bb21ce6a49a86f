"""The last step for every kind of model: fit its tables on dev data and seal the bundle."""

import shutil
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, cast

import numpy as np

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.labels import Reading
from emostream.models.bundle import MULTILINGUAL, Blueprint, Bundle, Manifest, Provenance
from emostream.models.des import Selection
from emostream.models.ensemble import open_pool
from emostream.models.metrics import five_metrics
from emostream.models.pool import Encoded, Pool
from emostream.models.table import predict_with
from emostream.trainer.data.labelled import Labelled, targets
from emostream.trainer.tuning import DevSet, fit_tables


def poll(pool: Pool, normalized: list[str]) -> tuple[Encoded, FloatArray]:
    """What every member says of each text."""
    encoded = pool.encode(normalized)
    everyone = np.ones((len(normalized), pool.members), bool)
    return encoded, pool.infer(encoded, everyone).probabilities


def seal(
    folder: Path,
    blueprint: Blueprint,
    selection: Selection,
    dev: Sequence[Labelled],
    provenance: dict[str, Any],
    threads: int,
) -> Bundle:
    """Makes a bundle of the network in `folder`. `dev` needs posts of each of its readings."""
    pool = open_pool(folder, blueprint, "cpu", threads)
    dev_sets: dict[Reading, DevSet] = {}
    for reading in dict.fromkeys(blueprint.member_readings or [post.reading for post in dev[:1]]):
        posts = [post for post in dev if post.reading == reading or not blueprint.member_readings]
        texts = [pool.normalize(post.text) for post in posts]
        if any(texts):
            wanted = targets(compress(posts, texts), blueprint.labels, blueprint.fine_labels)
            dev_sets[reading] = DevSet(*poll(pool, list(filter(None, texts))), wanted)
    if len(dev_sets) < max(1, len(set(blueprint.member_readings))):
        raise EmostreamError("each reading needs dev posts with some text to read")
    tables = fit_tables(dev_sets, blueprint, selection)
    reading, (encoded, probabilities, wanted) = next(iter(dev_sets.items()))
    buckets = tables[reading].regions.buckets(encoded.words, encoded.ambiguity)
    _, predicted = predict_with(tables[reading], selection, buckets, probabilities)
    metrics = five_metrics(wanted[:, : len(blueprint.labels)] > 0, predicted)
    scores = {name: round(float(value), 4) for name, value in metrics.items()}
    made = cast(Provenance, provenance | {"dev_posts": len(wanted), "dev_scores": scores})
    return Bundle.seal(folder, Manifest(blueprint, selection, tables, made))


def join(english: Bundle, multilingual: Bundle, out: Path) -> Bundle:
    """One model of two: `multilingual` reads what is not surely in the first one's languages."""
    first, second = (bundle.manifest.blueprint for bundle in (english, multilingual))
    if (first.labels, first.fine_labels) != (second.labels, second.fine_labels):
        raise EmostreamError("the two models have different labels")
    if first.languages is None or len(english.parts + multilingual.parts) > 2:
        raise EmostreamError("join takes two single models, and the first must name its languages")
    shutil.copytree(english.folder, out)
    shutil.copytree(multilingual.folder, out / MULTILINGUAL)
    return Bundle.seal(out, english.manifest)
