"""The word vectors: most of a small model, so they are stored once, in int8, for all back ends."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from emostream.arrays import FloatArray, IntArray

WORDS_FILE = "words.safetensors"


@dataclass(frozen=True)
class WordTable:
    codes: IntArray
    scales: FloatArray
    complexity: FloatArray
    """A vector's length against the mean: rarer and more specific words have longer ones."""

    @staticmethod
    def quantize(vectors: FloatArray) -> "WordTable":
        scales = np.maximum(np.abs(vectors).max(1), 1e-8) / 127
        lengths = np.linalg.norm(vectors, axis=1)
        codes = np.round(vectors / scales[:, None]).astype(np.int8)
        return WordTable(codes, scales, lengths / lengths.mean())

    @staticmethod
    def load(folder: Path) -> "WordTable":
        return WordTable(**load_file(folder / WORDS_FILE))

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_bytes(
            save(vars(self))
        )  # `save_file` hides it from other users.

    def vectors(self, ids: IntArray | slice) -> FloatArray:
        vectors = self.codes[ids].astype(np.float32)
        vectors *= self.scales[ids][..., None]
        return vectors
