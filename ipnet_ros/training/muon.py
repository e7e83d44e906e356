"""Muon (Jordan et al., 2024): momentum whose matrices are orthogonalised before each update."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
ADAM_UPDATE_RMS = 0.2


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings the singular values of a batch (B, m, n) near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, it takes convolutions and stacks of matrices, and batches those of one shape."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        rate: Tensor,
        weight_decay: float,
        precision: torch.dtype,
    ) -> None:
        super().__init__(parameters, {"lr": rate, "momentum": 0.95, "weight_decay": weight_decay})
        self.precision = precision

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for parameter in group["params"]:
                by_shape[parameter.shape].append(parameter)
            for parameters in by_shape.values():
                self._update(parameters, group["lr"], group["momentum"], group["weight_decay"])

    def _update(
        self, parameters: list[Tensor], rate: Tensor, momentum: float, weight_decay: float
    ) -> None:
        gradients = torch.stack([_as_matrices(parameter.grad) for parameter in parameters])  # type: ignore[arg-type]
        state = self.state[parameters[0]]
        if not state:
            state["velocity"] = torch.zeros_like(gradients)
        nesterov = gradients.lerp_(state["velocity"].lerp_(gradients, 1 - momentum), momentum)
        updates = orthogonalise(nesterov.flatten(0, 1).to(self.precision)).view(nesterov.shape)
        # Scaled to the size of an AdamW update, so that one rate suits every shape.
        updates = updates.float() * (rate * ADAM_UPDATE_RMS * max(updates.shape[-2:]) ** 0.5)
        kept = 1 - rate * weight_decay
        for parameter, update in zip(parameters, updates, strict=True):
            target = _channels_last(parameter)
            target.mul_(kept).sub_(update.reshape(target.shape))


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


def _as_matrices(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() == 3 else _channels_last(tensor).reshape(1, len(tensor), -1)
