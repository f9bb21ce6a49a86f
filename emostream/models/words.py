"""The word vectors: most of a small model, so all back ends share one quantized copy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from emostream.arrays import FloatArray, IntArray

WORDS_FILE = "words.safetensors"


def quantize_rows(matrix: FloatArray, bits: int) -> tuple[IntArray, FloatArray]:
    """Signed codes of `bits` bits, with a scale for each row.

    With few bits it pays to clip a row's largest values, so each row takes the best of some scales.
    """
    top = 2 ** (bits - 1) - 1
    widest = np.maximum(np.abs(matrix).max(1, keepdims=True), 1e-8) / top

    def rounded(scales: FloatArray) -> FloatArray:
        return np.round(matrix / scales).clip(-top, top)

    tried = np.array([widest * share for share in (1, 0.9, 0.8, 0.7, 0.6)], np.float32)
    errors = [np.square(rounded(scales) * scales - matrix).sum(1) for scales in tried]
    best = tried[np.argmin(errors, 0), np.arange(len(matrix))]
    return rounded(best).astype(np.int8), best[:, 0]


@dataclass(frozen=True)
class WordTable:
    codes: IntArray
    scales: FloatArray
    complexity: FloatArray
    """A vector's length against the mean: rarer and more specific words have longer ones."""

    @staticmethod
    def quantize(vectors: FloatArray, bits: int = 8) -> "WordTable":
        lengths = np.linalg.norm(vectors, axis=1)
        return WordTable(*quantize_rows(vectors, bits), lengths / lengths.mean())

    @staticmethod
    def load(folder: Path) -> "WordTable":
        stored = load_file(folder / WORDS_FILE)
        if (pairs := stored.pop("code_pairs", None)) is not None:
            stored["codes"] = np.concatenate([pairs >> 4, pairs << 4 >> 4], 1)
        return WordTable(**stored)

    def save(self, folder: Path) -> None:
        """Codes that fit in four bits are stored two to a byte."""
        stored = vars(self).copy()
        if np.abs(self.codes).max() < 8 and self.codes.shape[1] % 2 == 0:
            high, low = np.hsplit(stored.pop("codes"), 2)
            stored["code_pairs"] = high << 4 | low & 15
        # `save_file` would hide the file from other users.
        (folder / WORDS_FILE).write_bytes(save(stored))

    def vectors(self, ids: IntArray) -> FloatArray:
        vectors = self.codes.take(ids, 0).astype(np.float32)
        vectors *= self.scales[ids][..., None]
        return vectors
