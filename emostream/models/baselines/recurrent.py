"""The BiLSTM and the BiGRU."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import orjson
import torch
from torch import Tensor, nn

from emostream.arrays import BoolArray
from emostream.models.baselines.lexicon import Lexicon, encode_words
from emostream.models.bundle import Blueprint
from emostream.models.decision import to_probabilities
from emostream.models.network import Network
from emostream.models.pool import Encoded, Inference
from emostream.models.weights import load_weights
from emostream.models.words import WordTable
from emostream.text.normalizer import Normalizer
from emostream.text.word_lists import WordLists

SHAPE_FILE = "shape.json"


@dataclass(frozen=True)
class RecurrentShape:
    cell: Literal["lstm", "gru"]
    vocabulary: int
    width: int
    hidden: int
    dropout: float
    outputs: int


class Recurrent(nn.Module):
    """The last states of both directions, side by side, through dropout to the logits."""

    def __init__(self, shape: RecurrentShape) -> None:
        super().__init__()
        cell = nn.LSTM if shape.cell == "lstm" else nn.GRU
        self.cells = cell(shape.width, shape.hidden, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(shape.dropout)
        self.output = nn.Linear(2 * shape.hidden, shape.outputs)

    def forward(self, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):  # Too small to gain from it.
            if mask is None:
                _, last = self.cells(vectors)
            else:
                lengths = mask.sum(1).cpu()
                _, last = self.cells(
                    nn.utils.rnn.pack_padded_sequence(vectors, lengths, True, False)
                )
            forward, backward = last[0] if isinstance(last, tuple) else last
            return self.output(self.dropout(torch.cat([forward, backward], 1)))


class _NoTrunk(nn.Module):
    def forward(self, vectors: Tensor, mask: Tensor | None) -> Tensor:
        return vectors


def build_recurrent(shape: RecurrentShape) -> Network:
    return Network(nn.Embedding(shape.vocabulary, shape.width), _NoTrunk(), [Recurrent(shape)])


class RecurrentPool:
    members = 1

    def __init__(self, folder: Path, blueprint: Blueprint, threads: int) -> None:
        torch.set_num_threads(threads)
        self._blueprint = blueprint
        self._shape = RecurrentShape(**orjson.loads((folder / SHAPE_FILE).read_bytes()))
        self._member = load_weights(build_recurrent(self._shape), folder).members[0]
        self._lexicon, self._table = Lexicon.load(folder), WordTable.load(folder)
        self._normalizer = Normalizer(blueprint.normalizer, WordLists.load(folder))

    def normalize(self, text: str) -> str:
        return self._normalizer(text)

    def encode(self, normalized: list[str]) -> Encoded:
        return encode_words(normalized, self._blueprint.reach.limit)

    @torch.inference_mode()
    def infer(self, encoded: Encoded, chosen: BoolArray) -> Inference:
        by_length = defaultdict(list)
        for post, words in enumerate(encoded.inputs):
            by_length[len(words)].append(post)
        logits = np.zeros((len(chosen), 1, self._shape.outputs))
        for posts in by_length.values():
            vectors = [self._lexicon.vectors(encoded.inputs[post], self._table) for post in posts]
            logits[posts, 0] = self._member(torch.from_numpy(np.stack(vectors))).numpy()
        return Inference(to_probabilities(logits, exclusive=self._blueprint.exclusive))
