"""The torch network to int8 ONNX graphs."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from emostream.arrays import FloatArray
from emostream.models.network import Network
from emostream.models.onnx_backend import TRUNK_GRAPH, member_graph
from emostream.models.windows import Windows
from emostream.text.tokens import pack
from emostream.trainer.encoders.quantization import quantize_products

CALIBRATION_POSTS = 400


@torch.no_grad()
def export_graphs(network: Network, samples: list[list[int]], folder: Path) -> None:
    """`samples` are token ids of typical posts, which fix the int8 scales."""
    batches = Windows.of(list(map(pack, samples[:CALIBRATION_POSTS]))).batches(1024)
    vectors = [network.words(torch.from_numpy(ids)) for _, ids in batches]
    states = _export(network.eval().trunk, vectors, folder / TRUNK_GRAPH)
    for number, member in enumerate(network.members):
        _export(member, states, folder / member_graph(number))


def _export(part: nn.Module, inputs: list[Tensor], path: Path) -> list[Tensor]:
    """Returns what `part` makes of `inputs`."""
    free = torch.export.Dim.DYNAMIC
    with _quiet():
        program = torch.onnx.export(
            part,
            (torch.zeros(2, 3, inputs[0].shape[-1]),),
            input_names=["input"],
            output_names=["output"],
            dynamic_shapes=({0: free, 1: free},),
            opset_version=23,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes a stack trace on each node, which names the trainer's own folders.
    for item in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        item.ClearField("metadata_props")
    outputs, seen = _run_watching_products(part, inputs)
    quantize_products(model, seen)
    onnx.save(model, path)
    return outputs


def _run_watching_products(
    part: nn.Module, inputs: list[Tensor]
) -> tuple[list[Tensor], list[FloatArray]]:
    """Also gives the tokens that each per-token linear layer got, in the order that they run."""
    seen: dict[nn.Module, list[Tensor]] = {}

    def note(layer: nn.Module, arguments: tuple[Tensor]) -> None:
        if arguments[0].dim() == 3:
            seen.setdefault(layer, []).append(arguments[0].flatten(0, 1))

    layers = [layer for layer in part.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(note) for layer in layers]
    outputs = [part(batch) for batch in inputs]
    for hook in hooks:
        hook.remove()
    return outputs, [torch.cat(batches).numpy() for batches in seen.values()]


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter gives advice that no user of this product can act on."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
