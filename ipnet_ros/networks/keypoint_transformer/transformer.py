"""Encoder and decoder layers, as in DETR. Every `bias` is added to attention logits (B, heads, queries, keys)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig

# Finite, so that a query with nothing to see still has a softmax.
UNSEEN = -1e4


def mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *[layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())][:-1]
    )


class Attention(nn.Module):
    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.heads, self.dropout, self.scale = (
            config.heads,
            config.dropout,
            (config.heads / config.width) ** 0.5,
        )
        self.query, self.key, self.value, self.out = (
            nn.Linear(config.width, config.width) for _ in range(4)
        )

    def forward(
        self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """What the queries read, and with which weights. Torch's fused attention has a slow gradient on a CPU."""
        logits = self._split(self.query(queries) * self.scale) @ self._split(
            self.key(keys)
        ).transpose(2, 3)
        weights = (logits if bias is None else logits + bias.to(logits.dtype)).softmax(-1)
        mixed = functional.dropout(weights, self.dropout, self.training) @ self._split(
            self.value(values)
        )
        return self._join(mixed), weights

    def _split(self, x: Tensor) -> Tensor:
        return x.view(len(x), x.shape[1], self.heads, -1).transpose(1, 2)

    def _join(self, x: Tensor) -> Tensor:
        return self.out(x.transpose(1, 2).flatten(2))


class _Residual(nn.Module):
    """One connection, with its norm before the branch or after the sum."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.norm, self.dropout, self.pre_norm = (
            nn.LayerNorm(config.width),
            nn.Dropout(config.dropout),
            config.pre_norm,
        )

    def branch(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.pre_norm else x

    def forward(self, x: Tensor, change: Tensor) -> Tensor:
        x = x + self.dropout(change)
        return x if self.pre_norm else self.norm(x)


class EncoderLayer(nn.Module):
    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.attention, self.feed = (
            Attention(config),
            mlp(config.width, config.feed_forward, config.width),
        )
        self.feed.insert(2, nn.Dropout(config.dropout))
        self.first, self.last = _Residual(config), _Residual(config)

    def attend(self, x: Tensor, identity: Tensor | None, bias: Tensor | None) -> Tensor:
        values = self.first.branch(x)
        named = values if identity is None else values + identity
        return self.first(x, self.attention(named, named, values, bias)[0])

    def digest(self, x: Tensor) -> Tensor:
        return self.last(x, self.feed(self.last.branch(x)))

    def forward(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return self.digest(self.attend(x, None, bias))


class DecoderLayer(nn.Module):
    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.own, self.cross, self.middle = (
            EncoderLayer(config),
            Attention(config),
            _Residual(config),
        )

    def look(
        self,
        x: Tensor,
        identity: Tensor,
        tokens: Tensor,
        own_bias: Tensor | None,
        cross_bias: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        """The layer up to its feed-forward part, and the cross-attention's weights."""
        x = self.own.attend(x, identity, own_bias)
        read, weights = self.cross(self.middle.branch(x) + identity, tokens, tokens, cross_bias)
        return self.middle(x, read), weights


def xavier_uniform(layers: nn.Module) -> None:
    for module in layers.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight)


def learned_queries(count: int, width: int) -> nn.Parameter:
    """Flat, as Muon would take a table for a linear map."""
    return nn.Parameter(torch.randn(count * width))
