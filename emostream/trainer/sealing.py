"""The last step for every kind of model: fit its table on dev data and seal the bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emostream.arrays import FloatArray
from emostream.errors import EmostreamError
from emostream.models.bundle import Blueprint, Bundle, Manifest
from emostream.models.des import Selection
from emostream.models.ensemble import open_pool
from emostream.models.metrics import five_metrics
from emostream.models.pool import Encoded, Pool
from emostream.models.table import Table
from emostream.trainer.data import Labelled, targets
from emostream.trainer.tuning import fit_table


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
    pool = open_pool(folder, blueprint, "cpu", threads)
    readable = [(text, post) for post in dev if (text := pool.normalize(post.text))]
    if not readable:
        raise EmostreamError("no dev post has any text to read")
    encoded, probabilities = poll(pool, [text for text, _ in readable])
    wanted = targets((post for _, post in readable), blueprint.labels, blueprint.fine_labels)
    labels = len(blueprint.labels)
    shipped = fit_table(
        encoded.words,
        encoded.ambiguity,
        probabilities,
        wanted,
        labels,
        selection,
        exclusive=blueprint.exclusive,
    )
    table = Table(shipped, selection)
    weights = table.weights[shipped.regions.buckets(encoded.words, encoded.ambiguity)]
    metrics = five_metrics(wanted[:, :labels] > 0.5, table.conclude(probabilities, weights)[1])
    scores = {name: round(float(value), 4) for name, value in metrics.items()}
    provenance = provenance | {"dev_posts": len(readable), "dev_scores": scores}
    return Bundle.seal(folder, Manifest(blueprint, selection, {"everyday": shipped}, provenance))
