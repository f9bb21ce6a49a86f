"""A pretrained BERT or RoBERTa family encoder, cut to size and copied into the network."""

from dataclasses import dataclass
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor

from emostream.errors import EmostreamError
from emostream.models.architecture import Architecture
from emostream.models.network import Network, build_network

MAX_POSITIONS = 130
"""Long posts are read in windows, so later positions would only take up space."""

_BERT_NAMES = {
    "layers": "encoder.layer",
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "projection": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}
_DISTILBERT_NAMES = {
    "layers": "transformer.layer",
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "projection": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "expand": "ffn.lin1",
    "contract": "ffn.lin2",
    "output_norm": "output_layer_norm",
}
_FAMILIES = {
    "bert": _BERT_NAMES,
    "roberta": _BERT_NAMES,
    "xlm-roberta": _BERT_NAMES,
    "camembert": _BERT_NAMES,
    "distilbert": _DISTILBERT_NAMES,
}


@dataclass(frozen=True)
class Cut:
    """How much of an encoder to keep, and what to put on top. None keeps it as it is."""

    layers: int | None = None
    shared_layers: int | None = None
    members: int = 4
    cser_width: int | None = None
    attention: bool = True
    dropout: float = 0.0


@dataclass(frozen=True)
class Pretrained:
    config: Any
    weights: dict[str, Tensor]
    tokenizer: Tokenizer


def load_encoder(name: str) -> Pretrained:
    """By hub name or folder."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        if config.model_type not in _FAMILIES:
            raise EmostreamError(
                f"{name} is a {config.model_type} model; use one of: {', '.join(_FAMILIES)}"
            )
        weights = transformers.AutoModel.from_pretrained(name, dtype=torch.float32).state_dict()
        tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise EmostreamError(f"cannot load the encoder {name}: {reason}") from error
    return Pretrained(config, weights, tokenizer)


def network_from(encoder: Pretrained, cut: Cut, outputs: int) -> tuple[Network, Architecture]:
    config, weights = encoder.config, encoder.weights
    names = _FAMILIES[config.model_type]
    positions = weights["embeddings.position_embeddings.weight"]
    if config.model_type not in {"bert", "distilbert"}:
        positions = positions[config.pad_token_id + 1 :]  # RoBERTa counts from after its padding.
    if "embeddings.token_type_embeddings.weight" in weights:
        positions = positions + weights["embeddings.token_type_embeddings.weight"][0]
    positions = positions[:MAX_POSITIONS]
    layers = min(cut.layers or config.num_hidden_layers, config.num_hidden_layers)
    shared = layers if cut.shared_layers is None else min(cut.shared_layers, layers)
    shape = Architecture(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        heads=config.num_attention_heads,
        head_width=config.hidden_size // config.num_attention_heads,
        feed_forward=len(weights[f"{names['layers']}.0.{names['expand']}.bias"]),
        positions=len(positions),
        norm_epsilon=getattr(config, "layer_norm_eps", 1e-12),
        activation="gelu",
        shared_layers=shared,
        member_layers=layers - shared,
        members=cut.members,
        outputs=outputs,
        cser_width=config.hidden_size if cut.cser_width is None else cut.cser_width,
        attention=cut.attention,
    )
    state = {
        "words.weight": weights["embeddings.word_embeddings.weight"],
        "trunk.positions": positions,
        "trunk.norm.weight": weights["embeddings.LayerNorm.weight"],
        "trunk.norm.bias": weights["embeddings.LayerNorm.bias"],
    }
    for layer in range(layers):
        homes = [f"members.{member}.layers.{layer - shared}" for member in range(cut.members)]
        for name, tensor in _layer_state(weights, names, layer).items():
            for home in [f"trunk.layers.{layer}"] if layer < shared else homes:
                state[f"{home}.{name}"] = tensor
    network = build_network(shape, cut.dropout)
    network.load_state_dict(state, strict=False)
    return network, shape


def _layer_state(
    weights: dict[str, Tensor], names: dict[str, str], layer: int
) -> dict[str, Tensor]:
    def find(part: str, kind: str) -> Tensor:
        return weights[f"{names['layers']}.{layer}.{names[part]}.{kind}"]

    state = {}
    for kind in ("weight", "bias"):
        joined = torch.cat([find(part, kind) for part in ("query", "key", "value")])
        state[f"attention.query_key_value.{kind}"] = joined
        for part in ("projection", "attention_norm", "expand", "contract", "output_norm"):
            state[f"{part}.{kind}"] = find(part, kind)
    return state
