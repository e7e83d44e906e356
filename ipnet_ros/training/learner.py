"""A network, its optimisers and its running average: everything that one step changes."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.runtime.cuda_graph import CudaGraph
from ipnet_ros.training.distributed import ALONE, Team
from ipnet_ros.training.muon import Muon
from ipnet_ros.training.options import Recipe
from ipnet_ros.training.tasks import Task

GRADIENT_LIMIT = 2.0
AVERAGED_STEPS = 500
HEAD_RATE_SHARE = 0.3  # beside Muon, for all that AdamW trains


class Learner:
    def __init__(
        self,
        network: nn.Module,
        task: Task,
        recipe: Recipe,
        device: str,
        team: Team = ALONE,
        compiled: bool = False,
    ) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network)
        self.task, self.device, self.steps, self._team = task, device, 0, team
        self._precision = torch.bfloat16 if _is_fast_at_bfloat16(device) else torch.float32
        self._parameters, self._averages = (
            list(self.network.parameters()),
            list(self.average.parameters()),
        )

        named = list(self.network.named_parameters())
        slow = [
            pair
            for pair in named
            if recipe.backbone_rate_share != 1 and pair[0].startswith("backbone.")
        ]
        rest = [pair for pair in named if not (slow and pair[0].startswith("backbone."))]
        self._optimisers = self._make_optimisers(rest, recipe, 1.0)
        if slow:
            self._optimisers += self._make_optimisers(slow, recipe, recipe.backbone_rate_share)

        self._batch: Batch = {}
        self._scorer = torch.compile(self._score, dynamic=False) if compiled else self._score
        self._find_gradients: Callable[[], dict[str, Tensor]] = self._backward
        self._apply_gradients: Callable[[], None] = self._descend
        if device == "cuda":
            self._find_gradients, self._apply_gradients = (
                CudaGraph(self._backward),
                CudaGraph(self._descend),
            )

    def step(self, batch: Batch, rate: float) -> dict[str, Tensor] | None:
        """The batch's figures; None if its gradient was not finite, and so nothing was learnt.

        Every batch must have the shapes of the first.
        """
        self._batch = self._batch or {
            name: torch.empty_like(tensor) for name, tensor in batch.items()
        }
        for name, tensor in batch.items():
            self._batch[name].copy_(tensor)
        figures = {name: figure.clone() for name, figure in self._find_gradients().items()}
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        self._team.average([figures["loss"], *gradients])
        norm = nn.utils.clip_grad_norm_(self._parameters, GRADIENT_LIMIT, foreach=True)
        for optimiser, share in self._optimisers:
            optimiser.param_groups[0]["lr"].fill_(rate * share)
        if not (norm + figures["loss"]).isfinite():
            return None
        self._apply_gradients()
        self.steps += 1
        with torch.no_grad():
            torch._foreach_lerp_(
                self._averages, self._parameters, max(1 / AVERAGED_STEPS, 20 / (19 + self.steps))
            )
        return figures

    @torch.no_grad()
    def settled_average(self, batches: Iterable[Batch]) -> nn.Module:
        """The averaged network, ready to evaluate: averaged weights need batch statistics of their own."""
        for module in self.average.modules():
            if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        self.average.train()
        for batch in batches:
            if all(tensor.isfinite().all() for tensor in batch.values()):
                self.task.predict(self.average, batch)
        return self.average.eval()

    def state(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser, _ in self._optimisers],
            "steps": self.steps,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Without optimisers in the state, they start afresh."""
        self.network.load_state_dict(state["network"])
        self.average.load_state_dict(state["average"])
        self.steps = state["steps"]
        for (optimiser, _), saved in zip(self._optimisers, state["optimisers"], strict=False):
            # The settings stay those of this run's recipe.
            optimiser.load_state_dict({**optimiser.state_dict(), "state": saved["state"]})

    def _make_optimisers(
        self, named: list[tuple[str, nn.Parameter]], recipe: Recipe, share: float
    ) -> list[tuple[torch.optim.Optimizer, float]]:
        """Each with its share of the rate."""
        hidden = [p for name, p in named if p.dim() > 1 and "head." not in name and p.requires_grad]
        others = [p for name, p in named if p.dim() == 1 or "head." in name]
        # Rates are tensors, as a CUDA graph would keep a number for ever.
        rates = [torch.zeros((), device=self.device) for _ in range(2)]
        adamw = partial(torch.optim.AdamW, fused=True, capturable=self.device == "cuda")
        rest = adamw(others, rates[1], betas=(0.9, 0.99), weight_decay=0.0)
        if recipe.optimiser == "muon":
            muon = Muon(hidden, rates[0], recipe.weight_decay, self._precision)
            return [(muon, share), (rest, share * HEAD_RATE_SHARE)]
        return [(adamw(hidden, rates[0], weight_decay=recipe.weight_decay), share), (rest, share)]

    def _backward(self) -> dict[str, Tensor]:
        for parameter in self._parameters:
            parameter.grad = None
        loss, figures = self._scorer(self._batch)
        loss.backward()
        return {"loss": loss.detach(), **figures}

    def _descend(self) -> None:
        for optimiser, _ in self._optimisers:
            optimiser.step()

    def _score(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        with torch.autocast(self.device, torch.bfloat16, enabled=self._precision == torch.bfloat16):
            prediction = self.task.predict(self.network, batch)
        return self.task.score(prediction, batch)


def _is_fast_at_bfloat16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
