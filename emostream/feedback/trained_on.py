"""A retrained bundle's record of the feedback that it was trained on: ids and scores, no text.

A model is too sure of posts that it has learned. So for each it brings the probabilities of a
network that never saw the post, and learning and scoring use those.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import orjson

from emostream.arrays import FloatArray
from emostream.models.bundle import Bundle, Manifest

FILE = "feedback.json"


@dataclass(frozen=True)
class TrainedPost:
    labels: tuple[str, ...]
    bucket: int
    probabilities: FloatArray
    """By member and output."""


def load_trained_posts(bundle: Bundle) -> dict[str, TrainedPost]:
    """By id, oldest first. Empty for a bundle that was not retrained."""
    if FILE not in bundle.manifest.checksums:
        return {}
    stored = orjson.loads((bundle.folder / FILE).read_bytes())
    rows = np.frombuffer(b"".join(map(b64decode, stored.values())), _row_type(bundle.manifest))
    names = bundle.manifest.blueprint.labels
    return {
        id: TrainedPost(tuple(compress(names, row["truth"])), row["bucket"], row["probabilities"])
        for id, row in zip(stored, rows, strict=True)
    }


def save_trained_posts(posts: Mapping[str, TrainedPost], manifest: Manifest, folder: Path) -> None:
    def packed(post: TrainedPost) -> str:
        truth = [label in post.labels for label in manifest.blueprint.labels]
        row = np.array((b"", post.bucket, post.probabilities, truth), _row_type(manifest))
        return b64encode(row.tobytes()).decode()

    (folder / FILE).write_bytes(orjson.dumps({id: packed(post) for id, post in posts.items()}))


def _row_type(manifest: Manifest) -> np.dtype[np.void]:
    labels = len(manifest.blueprint.labels)
    outputs = labels + len(manifest.blueprint.fine_labels)
    members = len(manifest.table("everyday").meta_weights)
    return np.dtype(
        [
            ("unused", "S24"),  # Bundles of format 1 have the record's place in its topic here.
            ("bucket", "<u2"),
            ("probabilities", "<f4", (members, outputs)),
            ("truth", "?", (labels,)),
        ]
    )
