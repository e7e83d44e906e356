"""Transformer encoder and decoder layers, as in DETR (Carion et al., 2020).

Every `bias` is added to attention logits of shape (B, heads, queries, keys).
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig

# The bias that masks a key. It is finite, so that a query with every key masked has a softmax.
MASKED = -1e4


def mlp(*widths: int) -> nn.Sequential:
    """Returns linear layers through these widths, with a ReLU after each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])


class Attention(nn.Module):
    """Multi-head attention. It is written out, as torch's has a slow gradient on a CPU."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.dropout = config.dropout
        self.scale = (config.heads / config.width) ** 0.5
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width)
        self.value = nn.Linear(config.width, config.width)
        self.out = nn.Linear(config.width, config.width)

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Returns the output (B, Q, width), and the attention weights (B, heads, Q, K)."""
        queries = self._split_heads(self.query(queries) * self.scale)
        keys = self._split_heads(self.key(keys))
        logits = queries @ keys.transpose(2, 3)
        if bias is not None:
            logits = logits + bias.to(logits.dtype)
        weights = logits.softmax(-1)
        kept_weights = functional.dropout(weights, self.dropout, self.training)
        mixed = kept_weights @ self._split_heads(self.value(values))
        return self.out(mixed.transpose(1, 2).flatten(2)), weights

    def _split_heads(self, x: Tensor) -> Tensor:
        """Views (B, N, width) as (B, heads, N, width / heads)."""
        return x.view(len(x), x.shape[1], self.heads, -1).transpose(1, 2)


class _Residual(nn.Module):
    """A residual connection, with its layer norm before the branch or after the sum."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.pre_norm = config.pre_norm

    def branch_input(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.pre_norm else x

    def forward(self, x: Tensor, branch_output: Tensor) -> Tensor:
        x = x + self.dropout(branch_output)
        return x if self.pre_norm else self.norm(x)


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward network, on tokens (B, N, width)."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.attention = Attention(config)
        self.feed = mlp(config.width, config.feed_forward, config.width)
        self.feed.insert(2, nn.Dropout(config.dropout))
        self.first = _Residual(config)
        self.last = _Residual(config)

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return self.feed_forward(self.self_attend(x, None, bias))

    def self_attend(self, x: Tensor, embedding: Tensor | None, bias: Tensor | None) -> Tensor:
        """`embedding` (N, width) is added to the queries and keys, but not to the values."""
        values = self.first.branch_input(x)
        keys = values if embedding is None else values + embedding
        attended, _ = self.attention(keys, keys, values, bias)
        return self.first(x, attended)

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.last(x, self.feed(self.last.branch_input(x)))


class DecoderLayer(nn.Module):
    """Call `attend`, then `feed_forward`. They are apart so that a caller can add to the state."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.own = EncoderLayer(config)  # the self-attention and the feed-forward network
        self.cross = Attention(config)
        self.middle = _Residual(config)

    def attend(
        self,
        x: Tensor,
        embedding: Tensor,
        tokens: Tensor,
        self_bias: Tensor | None,
        cross_bias: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """Lets the queries' states (B, Q, width) attend to each other, then to the tokens.

        Returns the new states, and the cross-attention weights (B, heads, Q, K).
        """
        x = self.own.self_attend(x, embedding, self_bias)
        queries = self.middle.branch_input(x) + embedding
        attended, weights = self.cross(queries, tokens, tokens, cross_bias)
        return self.middle(x, attended), weights

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.own.feed_forward(x)


def xavier_uniform(layers: nn.Module) -> None:
    """Initialises every linear layer's weights as DETR does."""
    for module in layers.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight)


def learned_queries(count: int, width: int) -> nn.Parameter:
    """Returns query embeddings. They are flat, because Muon would treat a table as a matrix."""
    return nn.Parameter(torch.randn(count * width))
