"""A network's weights in a bundle: what the GPU serves and retraining starts from."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from emostream.models.network import Network
from emostream.models.words import WordTable

WEIGHTS_FILE = "weights.safetensors"


def save_weights(network: Network, folder: Path) -> None:
    """Also rounds `network` to what was stored, so that an export from it matches."""
    state = network.state_dict()
    WordTable.quantize(state.pop("words.weight").numpy()).save(folder)
    halved = {name: tensor.half().contiguous() for name, tensor in state.items()}
    (folder / WEIGHTS_FILE).write_bytes(save(halved))
    load_weights(network, folder)


def load_weights(network: Network, folder: Path) -> Network:
    words = torch.from_numpy(WordTable.load(folder).vectors(slice(None)))
    network.load_state_dict(load_file(folder / WEIGHTS_FILE) | {"words.weight": words})
    return network.eval()
