"""Small layers that the networks share."""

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
        """Weight and bias outside training. ONNX Runtime folds batch norm only into convolutions."""
        scale, shift = self.norm.affine_map()
        return self.linear.weight * scale[:, None], shift


def embedded_sum(*terms: tuple[Embed, Tensor]) -> Tensor:
    """The sum of each map of its input. Outside training that is one product."""
    embeds, inputs = zip(*terms, strict=True)
    if embeds[0].training:
        first, *others = (embed(x) for embed, x in terms)
        return sum(others, first)
    weights, biases = zip(*(embed.folded() for embed in embeds), strict=True)
    return functional.linear(
        torch.cat(inputs, -1), torch.cat(weights, 1), torch.stack(biases).sum(0)
    )


class LastAxisNorm(nn.BatchNorm1d):
    running_mean: Tensor
    running_var: Tensor

    def affine_map(self) -> tuple[Tensor, Tensor]:
        scale = self.weight / torch.sqrt(self.running_var + self.eps)
        return scale, self.bias - self.running_mean * scale

    def forward(self, input: Tensor) -> Tensor:
        if self.training:
            return super().forward(input.reshape(-1, input.shape[-1])).view(input.shape)
        scale, shift = self.affine_map()
        return input * scale + shift


def conv_norm(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def take_rows(table: Tensor, indices: Tensor) -> Tensor:
    """Rows (B, ..., C) of a table (B, N, C), by indices (B, ...). Far faster on a CPU than `gather`."""
    batch, rows, _ = table.shape
    starts = torch.arange(batch, device=table.device).view(-1, *[1] * (indices.dim() - 1)) * rows
    return functional.embedding(indices + starts, table.flatten(0, 1))
