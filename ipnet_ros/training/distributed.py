"""The processes that train one network together under torchrun. Without torchrun there is a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The one process that writes files and reports."""
        return self.rank == 0

    def average(self, tensors: list[Tensor]) -> None:
        """Replaces each tensor by its mean over the team, in one exchange."""
        if self.size > 1:
            joined = torch.cat([tensor.reshape(-1) for tensor in tensors])
            distributed.all_reduce(joined)
            parts = joined.div_(self.size).split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view(tensor.shape))

    def largest(self, *values: float) -> list[float]:
        """For what all must decide alike, such as the time and whether to stop."""
        if self.size == 1:
            return list(values)
        joined = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(joined, distributed.ReduceOp.MAX)
        return joined.tolist()


ALONE = Team()


@contextmanager
def joined_team(device: str) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
