"""Inference on CPU: ONNX Runtime with static int8.

Scales are fixed and a batch holds windows of one length only, so no post's result depends on
the others in its batch, and no work is spent on padding.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.models.architecture import Architecture
from emostream.models.windows import Windows
from emostream.models.words import WordTable

TOKEN_BUDGET = 384
"""Small enough for a batch's states to stay in the core's own cache."""
TRUNK_GRAPH = "trunk.onnx"


def member_graph(member: int) -> str:
    return f"m{member}.onnx"


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    # The fused kernel takes ten times as long as the addition and normalization that it replaces.
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


class OnnxBackend:
    def __init__(self, folder: Path, shape: Architecture, words: WordTable, threads: int) -> None:
        self._words = words
        self._shape = shape
        self._trunk = open_session(folder / TRUNK_GRAPH)
        self._members = [open_session(folder / member_graph(m)) for m in range(shape.members)]
        # Whole batches side by side scale better than threads within such small products.
        self._map = ThreadPoolExecutor(threads, "inference").map if threads > 1 else map

    def run(self, windows: Windows, chosen: BoolArray) -> tuple[FloatArray, FloatArray]:
        logits = np.zeros((*chosen.shape, self._shape.outputs), np.float32)
        vectors = np.empty((len(chosen), self._shape.width), np.float32)

        def run_batch(batch: tuple[IntArray, IntArray]) -> None:
            rows, ids = batch
            [states] = self._trunk.run(["output"], {"input": self._words.vectors(ids)})
            vectors[rows] = np.add.reduce(states, 1) / ids.shape[1]  # `mean` is twice as slow.
            wanted = chosen[rows]
            for member, count in enumerate(wanted.sum(0).tolist()):
                if count:
                    part = slice(None) if count == len(rows) else wanted[:, member]
                    # ONNX Runtime averages a lone row in another order, and so rounds it otherwise.
                    given = states[part] if count > 1 else states[part].repeat(2, 0)
                    [found] = self._members[member].run(["output"], {"input": given})
                    logits[rows[part], member] = found[:count]

        list(self._map(run_batch, windows.batches(TOKEN_BUDGET)))
        return logits, vectors
