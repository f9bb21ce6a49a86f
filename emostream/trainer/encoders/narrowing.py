"""Fewer heads and feed-forward units, with as little of the pretrained function lost as can be.

Layer by layer, the parts that contribute most on sample posts stay, and the projection after
them is refitted by least squares to give what the whole network gave at that point. So each layer
also makes up for what the ones below it lost.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from emostream.errors import EmostreamError
from emostream.models.architecture import Architecture
from emostream.models.network import EncoderLayer, Network, build_network
from emostream.trainer.fitting import padded

_SAMPLE_TOKENS = 32


@dataclass(frozen=True)
class Narrowing:
    heads: int
    feed_forward: int


@torch.no_grad()
def narrow_trunk(
    network: Network, shape: Architecture, to: Narrowing, samples: list[list[int]], dropout: float
) -> Architecture:
    """Narrows in place. ReLU replaces GELU too: it is free on int8, and the refit absorbs it."""
    if shape.member_layers:
        raise EmostreamError("narrowing needs all layers shared; add --set narrowing=null")
    narrow = replace(
        shape,
        heads=min(to.heads, shape.heads),
        feed_forward=min(to.feed_forward, shape.feed_forward),
        activation="relu",
    )
    ids, mask = padded([ids[:_SAMPLE_TOKENS] for ids in samples], torch.device("cpu"))
    mask = torch.ones_like(ids, dtype=torch.bool) if mask is None else mask
    trunk = network.eval().trunk
    wide_layers, trunk.layers = trunk.get_submodule("layers"), nn.ModuleList()
    states = wide_states = trunk(network.words(ids), mask)
    layers = []
    for wide in wide_layers.children():
        assert isinstance(wide, EncoderLayer)
        layer = EncoderLayer(narrow, dropout).eval()
        layer.attention_norm, layer.output_norm = wide.attention_norm, wide.output_norm
        after_attention = wide_states + wide.projection(wide.attention(wide_states, mask))
        middle = wide.attention_norm(after_attention)
        after_units = middle + wide.contract(wide.activation(wide.expand(middle)))
        wide_states = wide.output_norm(after_units)
        attended = _keep_heads(wide, layer, states, mask, (after_attention - states)[mask])
        tokens = layer.attention_norm(states[mask] + attended)
        _keep_units(wide, layer, tokens, after_units[mask] - tokens)
        states = layer(states, mask)
        layers.append(layer)
    trunk.layers = nn.ModuleList(layers)
    return narrow


def _keep_heads(
    wide: EncoderLayer, layer: EncoderLayer, states: Tensor, mask: Tensor, wanted: Tensor
) -> Tensor:
    outputs = wide.attention(states, mask)[mask]
    columns = torch.arange(outputs.shape[1]).view(wide.attention.heads, -1)
    strength = torch.stack(
        [(outputs[:, head] @ wide.projection.weight[:, head].T).var(0).sum() for head in columns]
    )
    kept = columns[strength.topk(layer.attention.heads).indices].flatten()
    rows = torch.cat([kept + part * outputs.shape[1] for part in range(3)])
    _copy_rows(wide.attention.query_key_value, layer.attention.query_key_value, rows)
    _refit(layer.projection, outputs[:, kept], wanted)
    return layer.projection(outputs[:, kept])


def _keep_units(wide: EncoderLayer, layer: EncoderLayer, tokens: Tensor, wanted: Tensor) -> None:
    outputs = wide.activation(wide.expand(tokens))
    strength = outputs.std(0) * wide.contract.weight.norm(dim=0)
    _copy_rows(wide.expand, layer.expand, strength.topk(layer.expand.out_features).indices)
    _refit(layer.contract, layer.activation(layer.expand(tokens)), wanted)


def _copy_rows(source: nn.Linear, target: nn.Linear, rows: Tensor) -> None:
    target.weight.copy_(source.weight[rows])
    target.bias.copy_(source.bias[rows])


def _refit(linear: nn.Linear, inputs: Tensor, wanted: Tensor) -> None:
    centred = inputs - inputs.mean(0)
    gram = centred.T @ centred
    ridge = 0.01 * gram.diagonal().mean() * torch.eye(len(gram))
    linear.weight.copy_(torch.linalg.solve(gram + ridge, centred.T @ wanted).T)
    linear.bias.copy_(wanted.mean(0) - linear.weight @ inputs.mean(0))


@torch.no_grad()
def with_rms_norms(
    network: Network, shape: Architecture, dropout: float
) -> tuple[Network, Architecture]:
    """A copy with RMS norms, which have no bias and take half the time on a CPU.

    Each norm's bias moves into the layers that read it. Training makes up for the rest.
    """
    if shape.norm == "rms":
        return network, shape
    bias = network.trunk.get_parameter("norm.bias")
    for layer in network.trunk.get_submodule("layers").children():
        assert isinstance(layer, EncoderLayer)
        for first, last, norm in (
            (layer.attention.query_key_value, layer.projection, layer.attention_norm),
            (layer.expand, layer.contract, layer.output_norm),
        ):
            first.bias.add_(first.weight @ bias)
            last.bias.add_(bias)
            bias = norm.get_parameter("bias")
    shape = replace(shape, norm="rms")
    converted = build_network(shape, dropout)
    converted.load_state_dict(network.state_dict(), strict=False)
    return converted, shape
