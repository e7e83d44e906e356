"""Muon (Jordan et al., 2024): SGD with momentum, in which each matrix's update is orthogonal."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # the published coefficients of x, x^3 and x^5
ITERATIONS = 5
MOMENTUM = 0.95
ADAM_UPDATE_RMS = 0.2  # the usual size of an entry of AdamW's update, at a rate of 1


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings the singular values of matrices (B, m, n) near to 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT  # This way round, the Gram matrix is the smaller.
    a, b, c = NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G G
        x = torch.baddbmm(x, polynomial, x, beta=a)  # a x + polynomial x
    return x


class Muon(torch.optim.Optimizer):
    """Muon for matrices, stacks of matrices and convolution kernels.

    Torch's own takes only matrices. This one also updates all parameters of one shape as a batch.
    `precision` is the type in which the updates are orthogonalised.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        rate: Tensor,
        weight_decay: float,
        precision: torch.dtype,
    ) -> None:
        defaults = {"lr": rate, "momentum": MOMENTUM, "weight_decay": weight_decay}
        super().__init__(parameters, defaults)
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
        self, parameters: list[Any], rate: Tensor, momentum: float, weight_decay: float
    ) -> None:
        """Updates parameters of one shape. The state of them all is kept under the first."""
        gradients = torch.stack([_as_matrices(parameter.grad) for parameter in parameters])
        state = self.state[parameters[0]]
        if not state:
            state["velocity"] = torch.zeros_like(gradients)
        velocity = state["velocity"].lerp_(gradients, 1 - momentum)
        nesterov = gradients.lerp_(velocity, momentum)
        directions = orthogonalise(nesterov.flatten(0, 1).to(self.precision)).view(nesterov.shape)

        # Scaled to the size of an AdamW update, so that one rate suits every shape.
        longer_side = max(directions.shape[-2:])
        updates = directions.float() * (rate * ADAM_UPDATE_RMS * longer_side**0.5)
        decay = 1 - rate * weight_decay
        for parameter, update in zip(parameters, updates, strict=True):
            weights = _channels_last(parameter)
            weights.mul_(decay).sub_(update.reshape(weights.shape))


def _channels_last(tensor: Tensor) -> Tensor:
    """Views a kernel (out, in, h, w) as (out, h, w, in), which is its order in memory."""
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


def _as_matrices(tensor: Tensor) -> Tensor:
    """Returns a stack (count, m, n). A kernel is one matrix, with a row per output channel."""
    if tensor.dim() == 3:
        return tensor
    return _channels_last(tensor).reshape(1, len(tensor), -1)
