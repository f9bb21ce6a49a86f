"""Inference on GPU: torch in half precision."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from emostream.arrays import BoolArray, FloatArray, IntArray
from emostream.errors import EmostreamError
from emostream.models.architecture import Architecture
from emostream.models.network import Network, build_network, masked_mean
from emostream.models.pool import Device
from emostream.models.weights import load_weights
from emostream.models.windows import Windows

TOKEN_BUDGET = 65_536
LENGTH_STEP = 16
"""Launching kernels costs a GPU more than a little padding does, so batches are few and large."""


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise EmostreamError("the device is cuda, but no GPU is usable here; use cpu or auto")
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


class TorchBackend:
    def __init__(self, network: Network, shape: Architecture, device: Device) -> None:
        """It takes `network` over, and moves it to the device."""
        self._device = torch_device(device)
        self._shape = shape
        precision = torch.float16 if self._device.type == "cuda" else torch.float32
        self.network = network.to(self._device, precision).eval()
        self._token_budget = TOKEN_BUDGET

    @staticmethod
    def load(folder: Path, shape: Architecture, device: Device) -> "TorchBackend":
        return TorchBackend(load_weights(build_network(shape), folder), shape, device)

    def run(self, windows: Windows, chosen: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Out of memory, it halves its batches, and keeps them so."""
        while True:
            try:
                return self._run(windows, chosen)
            except torch.OutOfMemoryError:
                if self._token_budget <= self._shape.positions:
                    raise
                self._token_budget //= 2

    @torch.inference_mode()
    def _run(self, windows: Windows, chosen: BoolArray) -> tuple[FloatArray, FloatArray]:
        # Nothing waits for the device until the last line, so it computes one batch while the
        # next is prepared and copied.
        logits = torch.zeros((*chosen.shape, self._shape.outputs), device=self._device)
        vectors = torch.zeros((len(chosen), self._shape.width), device=self._device)
        for rows, ids in windows.batches(self._token_budget, LENGTH_STEP):
            ids = ids[:, : self._shape.positions]
            mask = self._upload(np.arange(ids.shape[1]) < windows.lengths[rows, None])
            states = self.network.trunk(self.network.words(self._upload(ids)), mask)
            places = self._upload(rows)
            vectors[places] = masked_mean(states, mask).float()
            for member in np.flatnonzero(chosen[rows].any(0)).tolist():
                wanted = chosen[rows, member]
                # Mostly a member is chosen for a whole batch, which then needs no gathering.
                part = slice(None) if wanted.all() else self._upload(np.flatnonzero(wanted))
                found = self.network.members[member](states[part], mask[part])
                logits[places[part], member] = found.float()
        return logits.cpu().numpy(), vectors.cpu().numpy()

    def _upload(self, array: IntArray | BoolArray) -> Tensor:
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)
