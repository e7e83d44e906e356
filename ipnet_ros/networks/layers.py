"""Small layers that the networks share."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class Embed(nn.Module):
    """A linear map and batch norm over the last axis, whatever axes come before it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = LastAxisNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self.norm(self.linear(x))
        return functional.linear(x, *self.folded())

    def folded(self) -> tuple[Tensor, Tensor]:
        """Returns the weight and bias of the one linear map that this is in eval mode.

        ONNX Runtime folds batch norm into convolutions by itself, but not into linear maps.
        """
        scale, shift = self.norm.affine_map()
        return self.linear.weight * scale[:, None], shift


def embedded_sum(*terms: tuple[Embed, Tensor]) -> Tensor:
    """Returns the sum of `embed(x)` over the terms. In eval mode it takes one matrix product."""
    embeds, inputs = zip(*terms, strict=True)
    if embeds[0].training:
        first, *others = (embed(x) for embed, x in terms)
        return sum(others, first)
    weights, biases = zip(*(embed.folded() for embed in embeds), strict=True)
    joined_inputs = torch.cat(inputs, -1)
    return functional.linear(joined_inputs, torch.cat(weights, 1), torch.stack(biases).sum(0))


class LastAxisNorm(nn.BatchNorm1d):
    """Batch norm of (..., C), with statistics over all the other axes."""

    running_mean: Tensor
    running_var: Tensor

    def affine_map(self) -> tuple[Tensor, Tensor]:
        """Returns the scale and shift (C,) that it applies in eval mode."""
        scale = self.weight / torch.sqrt(self.running_var + self.eps)
        return scale, self.bias - self.running_mean * scale

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input.reshape(-1, input.shape[-1])).view(input.shape)
        scale, shift = self.affine_map()
        return input * scale + shift


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    """Returns a convolution and batch norm, padded so that the size shrinks by just `stride`."""
    padding = (kernel - stride + 1) // 2
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def take_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Returns the rows (B, ..., C) of a table (B, N, C) at indices (B, ...)."""
    batch, rows, _ = table.shape
    broadcast_shape = (-1, *[1] * (indices.dim() - 1))
    first_rows = torch.arange(batch, device=table.device).view(broadcast_shape) * rows
    # On a CPU, this is far faster than `gather`.
    return functional.embedding(indices + first_rows, table.flatten(0, 1))


def register_constants(module: nn.Module, **arrays: np.ndarray) -> None:
    """Adds float32 buffers to a module, which move with it but stay out of its state dict."""
    for name, array in arrays.items():
        tensor = torch.tensor(array, dtype=torch.float32).contiguous()
        module.register_buffer(name, tensor, persistent=False)
