"""The extreme learning machine: a random hidden layer, and an output layer solved in one step."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from emostream.arrays import BoolArray, FloatArray
from emostream.models.baselines.lexicon import UNKNOWN, Lexicon, encode_words
from emostream.models.baselines.sentiment import Analysis, analyse
from emostream.models.bundle import Blueprint
from emostream.models.pool import Encoded, Inference
from emostream.models.words import WordTable
from emostream.text.normalizer import Normalizer
from emostream.text.word_lists import WordLists

ELM_FILE = "elm.safetensors"


@dataclass(frozen=True)
class Elm:
    input_weights: FloatArray
    biases: FloatArray
    output_weights: FloatArray

    @staticmethod
    def solve(
        input_weights: FloatArray,
        biases: FloatArray,
        features: FloatArray,
        targets: FloatArray,
        ridge: float,
    ) -> "Elm":
        """Equation 9 by the Moore-Penrose inverse: H⁺ = (HᵀH)⁺Hᵀ, which keeps the matrix small."""
        hidden = np.maximum(features @ input_weights + biases, 0)
        gram = (hidden.T @ hidden).astype(float)
        gram += ridge * gram.diagonal().mean() * np.eye(len(gram))
        solved = np.linalg.pinv(gram, hermitian=True) @ (hidden.T @ targets)
        return Elm(input_weights, biases, solved.astype(np.float32))

    def scores(self, features: FloatArray) -> FloatArray:
        """Least squares on 0 and 1 estimates a probability, but can overshoot."""
        hidden = np.maximum(features @ self.input_weights + self.biases, 0)
        return np.clip(hidden @ self.output_weights, 1e-3, 1 - 1e-3)

    def save(self, folder: Path) -> None:
        (folder / ELM_FILE).write_bytes(save(vars(self)))


def features(analyses: list[Analysis], lexicon: Lexicon, table: WordTable) -> FloatArray:
    """By post: its mean word vector, then its sentiment scores."""
    rows = []
    for analysis in analyses:
        known = [id for id in lexicon.ids(analysis.lemmas) if id != UNKNOWN] or [UNKNOWN]
        rows.append(np.append(table.vectors(np.array(known)).mean(0), analysis.sentiment))
    return np.array(rows, np.float32)


class ElmPool:
    members = 1

    def __init__(self, folder: Path, blueprint: Blueprint) -> None:
        self._limit = blueprint.reach.limit
        self._elm = Elm(**load_file(folder / ELM_FILE))
        self._lexicon, self._table = Lexicon.load(folder), WordTable.load(folder)
        self._normalizer = Normalizer(blueprint.normalizer, WordLists.load(folder))

    def normalize(self, text: str) -> str:
        return self._normalizer(text)

    def encode(self, normalized: list[str]) -> Encoded:
        return encode_words(normalized, self._limit)

    def infer(self, encoded: Encoded, chosen: BoolArray) -> Inference:
        analyses = [analyse(words) for words in encoded.inputs]
        scores = self._elm.scores(features(analyses, self._lexicon, self._table))
        return Inference(scores[:, None].astype(float))
