"""EmoBERTa-X as a pool: texts to windows of tokens, through a back end, and back to posts."""

import copy
import ctypes
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.errors import needs_extra
from emostream.models.bundle import Blueprint
from emostream.models.decision import to_probabilities
from emostream.models.des import ambiguity_coefficient
from emostream.models.pool import Device, Encoded, Inference
from emostream.models.windows import Windows, window_signs
from emostream.models.words import WordTable
from emostream.text.normalizer import Normalizer
from emostream.text.tokens import Vocabulary
from emostream.text.word_lists import WordLists

TOKENIZER_FILE = "tokenizer.json"


class Backend(Protocol):
    def run(self, windows: Windows, chosen: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Logits by window, member and output, and the mean of each window's trunk states.

        Only the logits that `chosen` marks, by window and member, are valid.
        """


@dataclass(frozen=True)
class _Inputs:
    """Of the distinct texts only: in a crisis, many posts are copies of a few."""

    windows: Windows
    windows_per_text: IntArray
    text_of_post: IntArray


class EncoderPool:
    def __init__(self, folder: Path, blueprint: Blueprint, device: Device, threads: int) -> None:
        assert blueprint.architecture is not None
        self.members = blueprint.architecture.members
        self._blueprint = blueprint
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self.vocabulary = Vocabulary(tokenizer)
        self._normalizer = Normalizer(
            blueprint.normalizer, WordLists.load(folder), self.vocabulary.rank
        )
        self._words = WordTable.load(folder)
        self._signs = window_signs(blueprint.labels + blueprint.fine_labels)
        self.backend: Backend
        if device == "cuda" or (device == "auto" and has_gpu()):
            with needs_extra("gpu", "EMOSTREAM_DEVICE=cuda"):
                from emostream.models.torch_backend import TorchBackend

            self.backend = TorchBackend.load(folder, blueprint.architecture, "cuda")
        else:
            from emostream.models.onnx_backend import OnnxBackend

            self.backend = OnnxBackend(folder, blueprint.architecture, self._words, threads)

    def with_backend(self, backend: Backend) -> "EncoderPool":
        twin = copy.copy(self)
        twin.backend = backend
        return twin

    def normalize(self, text: str) -> str:
        return self._normalizer(text)

    def encode(self, normalized: list[str]) -> Encoded:
        reach = self._blueprint.reach
        distinct: dict[str, int] = {}
        places = np.array([distinct.setdefault(text, len(distinct)) for text in normalized])
        packed: list[bytes] = []
        rows: list[int] = []
        for text in distinct:
            its_words = text.split(" ", reach.limit + 1)
            its_windows, is_cut = self.vocabulary.packed_windows(
                its_words, reach.window, reach.limit
            )
            packed += its_windows
            rows += len(its_words), len(its_windows), is_cut
        words, counts, truncated = np.array(rows).reshape(-1, 3).T
        windows = Windows.of(packed)
        first_tokens = windows.starts[counts.cumsum() - counts]
        complexity = np.add.reduceat(self._words.complexity[windows.ids], first_tokens, dtype=float)
        words = np.minimum(words, reach.limit)
        ambiguity = ambiguity_coefficient(words, complexity)
        inputs = _Inputs(windows, counts, places)
        return Encoded(words[places], ambiguity[places], (truncated[places] > 0).tolist(), inputs)

    def infer(self, encoded: Encoded, chosen: BoolArray) -> Inference:
        """An emotion in any window counts for the post, which is neutral only if all are."""
        inputs: _Inputs = encoded.inputs
        counts, places = inputs.windows_per_text, inputs.text_of_post
        posts, members = chosen.nonzero()
        wanted = np.zeros((len(counts), self.members), bool)
        wanted[places[posts], members] = True
        logits, vectors = self.backend.run(inputs.windows, wanted.repeat(counts, 0))
        if len(logits) > len(counts):
            firsts = counts.cumsum() - counts
            logits = np.maximum.reduceat(logits * self._signs, firsts) * self._signs
            lengths = inputs.windows.lengths
            shares = lengths / np.add.reduceat(lengths, firsts).repeat(counts)
            vectors = np.add.reduceat(vectors * shares[:, None].astype(np.float32), firsts)
        probabilities = to_probabilities(logits, exclusive=self._blueprint.exclusive)
        return Inference(probabilities[places], vectors[places])


def has_gpu() -> bool:
    """Asks the driver first, so that a machine without one never imports torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if driver.cuInit(0) != 0 or find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()
