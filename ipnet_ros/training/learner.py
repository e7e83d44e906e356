"""One optimisation step, and all that it changes: network, optimisers and weight average."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.runtime.cuda_graph import CudaGraph
from ipnet_ros.training.distributed import SINGLE_PROCESS, Distributed
from ipnet_ros.training.muon import Muon
from ipnet_ros.training.options import Recipe
from ipnet_ros.training.tasks import Task

MAX_GRADIENT_NORM = 2.0
# The moving average of the weights spans a twentieth of the steps so far, and at most 500.
AVERAGED_STEPS = 500
AVERAGE_WARMUP = 20
# With Muon on the hidden matrices, AdamW trains the rest at this share of the learning rate.
ADAMW_RATE_SHARE = 0.3


class _ScaledOptimiser(NamedTuple):
    optimiser: torch.optim.Optimizer
    rate_share: float  # of the run's learning rate


class Learner:
    """Trains `network` on a task, and keeps a moving average of its weights in `average`."""

    def __init__(
        self,
        network: nn.Module,
        task: Task,
        recipe: Recipe,
        device: str,
        distributed: Distributed = SINGLE_PROCESS,
        compiled: bool = False,
    ) -> None:
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = network.train()
        self.average = copy.deepcopy(self.network)
        self.task = task
        self.device = device
        self.steps = 0
        self._distributed = distributed
        self._precision = torch.bfloat16 if _is_fast_at_bfloat16(device) else torch.float32
        self._parameters: list[Tensor] = list(self.network.parameters())
        self._averaged_parameters: list[Tensor] = list(self.average.parameters())
        self._optimisers = self._make_optimisers(recipe)

        # A CUDA graph replays on fixed memory, so every batch is copied into these tensors.
        self._batch: Batch = {}
        self._compute_loss = torch.compile(self._loss, dynamic=False) if compiled else self._loss
        self._compute_gradients: Callable[[], dict[str, Tensor]] = self._backward
        self._apply_gradients: Callable[[], None] = self._step_optimisers
        if device == "cuda":
            self._compute_gradients = CudaGraph(self._backward)
            self._apply_gradients = CudaGraph(self._step_optimisers)

    def step(self, batch: Batch, rate: float) -> dict[str, Tensor] | None:
        """Takes one step at this learning rate, and returns the loss and the task's figures.

        If the loss or gradient is not finite, the weights stay as they are and it returns None.
        Every batch must have the shapes of the first.
        """
        if not self._batch:
            self._batch = {name: torch.empty_like(tensor) for name, tensor in batch.items()}
        for name, tensor in batch.items():
            self._batch[name].copy_(tensor)

        figures = {name: figure.clone() for name, figure in self._compute_gradients().items()}
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        self._distributed.all_reduce_mean([figures["loss"], *gradients])
        norm = nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM, foreach=True)
        for optimiser, rate_share in self._optimisers:
            optimiser.param_groups[0]["lr"].fill_(rate * rate_share)
        if not (norm + figures["loss"]).isfinite():
            return None

        self._apply_gradients()
        self.steps += 1
        self._update_average()
        return figures

    @torch.no_grad()
    def settled_average(self, batches: Iterable[Batch]) -> nn.Module:
        """Returns the averaged network in eval mode, with batch statistics from `batches`.

        The statistics of the trained network do not suit the averaged weights.
        """
        for module in self.average.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None  # Every batch counts equally.
        self.average.train()
        for batch in batches:
            if all(tensor.isfinite().all() for tensor in batch.values()):
                self.task.predict(self.average, batch)
        return self.average.eval()

    def state(self) -> dict[str, Any]:
        """Returns what a checkpoint keeps of the learner."""
        return {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser, _ in self._optimisers],
            "steps": self.steps,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Loads a `state()`. If its list of optimisers is empty, they start afresh."""
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self.steps = state["steps"]
        for (optimiser, _), saved in zip(self._optimisers, state["optimisers"], strict=False):
            # Only the moments are loaded. The settings stay those of this run's recipe.
            optimiser.load_state_dict({**optimiser.state_dict(), "state": saved["state"]})

    def _make_optimisers(self, recipe: Recipe) -> list[_ScaledOptimiser]:
        """Returns two optimisers, and two more for a backbone that has a rate of its own."""
        named = dict(self.network.named_parameters())
        backbone = {name: each for name, each in named.items() if name.startswith("backbone.")}
        if not backbone or recipe.backbone_rate_share == 1:
            return self._optimisers_for(named, recipe, 1.0)
        others = {name: each for name, each in named.items() if name not in backbone}
        return [
            *self._optimisers_for(others, recipe, 1.0),
            *self._optimisers_for(backbone, recipe, recipe.backbone_rate_share),
        ]

    def _optimisers_for(
        self, parameters: dict[str, nn.Parameter], recipe: Recipe, rate_share: float
    ) -> list[_ScaledOptimiser]:
        """Returns one optimiser for the hidden matrices, and one for vectors and output heads."""
        matrices, others = [], []
        for name, parameter in parameters.items():
            if parameter.dim() == 1 or "head." in name:
                others.append(parameter)
            elif parameter.dim() > 1 and parameter.requires_grad:
                matrices.append(parameter)

        # Rates are tensors, because a CUDA graph would keep a plain number for ever.
        matrix_rate = torch.zeros((), device=self.device)
        other_rate = torch.zeros((), device=self.device)
        adamw = partial(torch.optim.AdamW, fused=True, capturable=self.device == "cuda")
        for_others = adamw(others, other_rate, betas=(0.9, 0.99), weight_decay=0.0)
        for_matrices: torch.optim.Optimizer
        if recipe.optimiser == "muon":
            for_matrices = Muon(matrices, matrix_rate, recipe.weight_decay, self._precision)
            other_share = rate_share * ADAMW_RATE_SHARE
        else:
            for_matrices = adamw(matrices, matrix_rate, weight_decay=recipe.weight_decay)
            other_share = rate_share
        return [
            _ScaledOptimiser(for_matrices, rate_share),
            _ScaledOptimiser(for_others, other_share),
        ]

    def _loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        with torch.autocast(self.device, torch.bfloat16, enabled=self._precision == torch.bfloat16):
            prediction = self.task.predict(self.network, batch)
        return self.task.score(prediction, batch)

    def _backward(self) -> dict[str, Tensor]:
        for parameter in self._parameters:
            parameter.grad = None
        loss, figures = self._compute_loss(self._batch)
        loss.backward()
        return {"loss": loss.detach(), **figures}

    def _step_optimisers(self) -> None:
        for optimiser, _ in self._optimisers:
            optimiser.step()

    @torch.no_grad()
    def _update_average(self) -> None:
        early_weight = AVERAGE_WARMUP / (AVERAGE_WARMUP - 1 + self.steps)  # 1 at the first step
        weight = max(1 / AVERAGED_STEPS, early_weight)
        torch._foreach_lerp_(self._averaged_parameters, self._parameters, weight)


def _is_fast_at_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
