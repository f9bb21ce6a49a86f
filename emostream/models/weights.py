"""A network's weights in a bundle: what the GPU serves and retraining starts from."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from emostream.models.network import Network
from emostream.models.words import WordTable, quantize_rows

WEIGHTS_FILE = "weights.safetensors"
_SCALES = ".scales"


def save_weights(network: Network, folder: Path, word_bits: int = 8, weight_bits: int = 16) -> None:
    """Also rounds `network` to what was stored, so that an export from it matches."""
    state = network.state_dict()
    WordTable.quantize(state.pop("words.weight").numpy(), word_bits).save(folder)
    stored = {}
    for name, tensor in state.items():
        if weight_bits < 16 and tensor.dim() == 2:
            codes, scales = quantize_rows(tensor.numpy(), weight_bits)
            stored[name], stored[name + _SCALES] = torch.tensor(codes), torch.tensor(scales)
        else:
            stored[name] = tensor.half().contiguous()
    (folder / WEIGHTS_FILE).write_bytes(save(stored))
    load_weights(network, folder)


def load_weights(network: Network, folder: Path) -> Network:
    table = WordTable.load(folder)
    words = torch.from_numpy(table.vectors(np.arange(len(table.codes))))
    state = load_file(folder / WEIGHTS_FILE)
    for name in [name for name in state if name + _SCALES in state]:
        state[name] = state[name] * state.pop(name + _SCALES)[:, None]
    network.load_state_dict(state | {"words.weight": words})
    return network.eval()
