"""The one torch definition of EmoBERTa-X. The ONNX graphs are exported from it.

A `mask` is true at real tokens, or None when a batch has no padding.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from emostream.models.architecture import Architecture

MEMBER_HEADS = 8
MEMBER_DROPOUT = 0.1


def masked_mean(states: Tensor, mask: Tensor | None) -> Tensor:
    """Over the tokens, which are the last dimension but one."""
    if mask is None:
        return states.mean(-2)
    real = mask.view(len(mask), *[1] * (states.dim() - 3), -1, 1)
    return (states * (real / real.sum(-2, keepdim=True)).to(states.dtype)).sum(-2)


def _norm(shape: Architecture) -> nn.Module:
    return (nn.LayerNorm if shape.norm == "layer" else nn.RMSNorm)(shape.width, shape.norm_epsilon)


class SelfAttention(nn.Module):
    """Equation 2: every head's output, side by side, before the projection of equation 3."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.query_key_value = nn.Linear(width, 3 * heads * head_width)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        joined = self.query_key_value(states)
        if torch.compiler.is_exporting():  # ONNX's own operator needs no transposes.
            query, key, value = joined.chunk(3, -1)
            return torch.onnx.ops.attention(
                query, key, value, q_num_heads=self.heads, kv_num_heads=self.heads
            )[0]
        query, key, value = joined.unflatten(-1, (3 * self.heads, -1)).transpose(1, 2).chunk(3, 1)
        visible = None if mask is None else mask[:, None, None, :]
        attend = functional.scaled_dot_product_attention if states.is_cuda else _attend_on_cpu
        return attend(query, key, value, visible).transpose(1, 2).flatten(2)


def _attend_on_cpu(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    """Spelled out in float32, attention over short posts trains five times as fast as torch's."""
    with torch.autocast("cpu", enabled=False):
        affinity = query.float() @ key.float().transpose(2, 3) * query.shape[-1] ** -0.5
        if visible is not None:
            affinity = affinity.masked_fill(~visible, -torch.inf)
        return affinity.softmax(-1) @ value.float()


class EncoderLayer(nn.Module):
    """The layer that BERT and RoBERTa have in common."""

    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(shape.width, shape.heads, shape.head_width)
        self.projection = nn.Linear(shape.heads * shape.head_width, shape.width)
        self.attention_norm = _norm(shape)
        self.expand = nn.Linear(shape.width, shape.feed_forward)
        self.activation = nn.GELU() if shape.activation == "gelu" else nn.ReLU()
        self.contract = nn.Linear(shape.feed_forward, shape.width)
        self.output_norm = _norm(shape)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        attended = self.projection(self.attention(states, mask))
        states = self.attention_norm(states + self.dropout(attended))
        transformed = self.contract(self.activation(self.expand(states)))
        return self.output_norm(states + self.dropout(transformed))


class Trunk(nn.Module):
    """Word vectors to the states that all members share."""

    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(shape.positions, shape.width))
        self.norm = _norm(shape)
        self.layers = nn.ModuleList(
            EncoderLayer(shape, dropout) for _ in range(shape.shared_layers)
        )

    def forward(self, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
        states: Tensor = self.norm(vectors + self.positions[: vectors.shape[1]])
        for layer in self.layers:
            states = layer(states, mask)
        return states


class Refinement(nn.Module):
    """CSER: rewrites each token's state in the light of the whole post."""

    def __init__(self, width: int, refined_width: int) -> None:
        super().__init__()
        self.token = nn.Linear(width, refined_width)
        self.context = nn.Linear(width, refined_width, bias=False)

    def forward(self, states: Tensor, post: Tensor) -> Tensor:
        return functional.relu(self.token(states) + self.context(post)[:, None])


class Member(nn.Module):
    """The rest of the encoder, CSER, attention, dropout, pooling and one logit per label."""

    def __init__(self, shape: Architecture, dropout: float) -> None:
        super().__init__()
        width = shape.cser_width or shape.width
        self.layers = nn.ModuleList(
            EncoderLayer(shape, dropout) for _ in range(shape.member_layers)
        )
        self.refinement = Refinement(shape.width, width) if shape.cser_width else None
        self.attention = (
            SelfAttention(width, MEMBER_HEADS, width // MEMBER_HEADS) if shape.attention else None
        )
        self.projection = nn.Linear(width, shape.width)
        self.dropout = nn.Dropout(MEMBER_DROPOUT)
        self.output = nn.Linear(shape.width, shape.outputs)

    def forward(self, states: Tensor, mask: Tensor | None = None) -> Tensor:
        for layer in self.layers:
            states = layer(states, mask)
        post = masked_mean(states, mask)
        if self.refinement is not None:
            states = self.refinement(states, post)
        if self.attention is not None:
            states = states + self.attention(states, mask)
        pooled = masked_mean(states, mask)
        # The projection is linear, so pooling first gives the same result for one token's cost.
        return self.output(self.dropout(post + self.projection(pooled)))


class Network(nn.Module):
    """Word vectors, a trunk and members: the parts that every back end and the trainer expect."""

    def __init__(self, words: nn.Embedding, trunk: nn.Module, members: list[nn.Module]) -> None:
        super().__init__()
        self.words = words
        self.trunk = trunk
        self.members = nn.ModuleList(members)

    def forward(
        self, ids: Tensor, mask: Tensor | None, members: list[int]
    ) -> tuple[Tensor, Tensor]:
        """Logits by row, listed member and output, and the mean of each row's trunk states."""
        states = self.trunk(self.words(ids), mask)
        logits = torch.stack([self.members[member](states, mask) for member in members], 1)
        return logits, masked_mean(states, mask)


def build_network(shape: Architecture, dropout: float = 0.0) -> Network:
    members: list[nn.Module] = [Member(shape, dropout) for _ in range(shape.members)]
    return Network(nn.Embedding(shape.vocabulary, shape.width), Trunk(shape, dropout), members)
