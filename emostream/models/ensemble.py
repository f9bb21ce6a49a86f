"""One trunk's members, with the competence table that they start from."""

import threading
from pathlib import Path

import numpy as np

from emostream.arrays import FloatArray, IntArray
from emostream.errors import needs_extra
from emostream.labels import Reading
from emostream.models.bundle import Blueprint, Bundle
from emostream.models.pool import Device, Encoded, Inference, Pool


def open_pool(folder: Path, blueprint: Blueprint, device: Device, threads: int) -> Pool:
    if blueprint.kind == "emoberta":
        from emostream.models.encoder_pool import EncoderPool

        return EncoderPool(folder, blueprint, device, threads)
    with needs_extra("train", "a baseline model"):
        from emostream.models.baselines import open_baseline

    return open_baseline(folder, blueprint, threads)


class Ensemble:
    """Ensembles share nothing: each has its own members, buckets and space of vectors."""

    def __init__(self, bundle: Bundle, reading: Reading, device: Device, threads: int) -> None:
        manifest = bundle.manifest
        self.bundle = bundle
        self.blueprint = manifest.blueprint
        self.selection = manifest.selection
        self.starting_table = manifest.table(reading)
        self.members = len(self.starting_table.meta_weights)
        learned = self.blueprint.member_readings or (reading,) * self.members
        self.member_thresholds: FloatArray = np.array(
            [manifest.table(own).thresholds for own in learned]
        )
        """By member and label: the thresholds of the reading that the member learned."""
        self._placement = device, threads
        self._pool: Pool | None = None
        self._loading = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._pool is not None

    @property
    def pool(self) -> Pool:
        """Loaded when first asked for, so a stream in one language pays for one trunk."""
        with self._loading:
            if self._pool is None:
                self._pool = open_pool(self.bundle.folder, self.blueprint, *self._placement)
            return self._pool

    @pool.setter
    def pool(self, pool: Pool) -> None:
        self._pool = pool

    def encode(self, texts: list[str]) -> Encoded:
        """Normalizes and tokenizes one or more texts, whatever their language."""
        pool = self.pool
        return pool.encode([pool.normalize(text) for text in texts])

    def buckets(self, encoded: Encoded) -> IntArray:
        """Each post's region of competence: a row of the table."""
        return self.starting_table.regions.buckets(encoded.words, encoded.ambiguity)

    def poll(self, encoded: Encoded) -> Inference:
        """Runs every member on every post, selected or not."""
        return self.pool.infer(encoded, np.ones((len(encoded.words), self.members), bool))
