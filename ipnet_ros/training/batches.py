"""Batches of consecutive samples, made as they are needed."""

import signal
from collections.abc import Generator

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ipnet_ros.errors import Error
from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.training.distributed import ALONE, Team
from ipnet_ros.training.tasks import Task


class _Batches(Dataset):
    def __init__(self, task: Task, size: int, half_images: bool) -> None:
        self.task, self.size, self.half_images = task, size, half_images

    def __getitem__(self, first: int) -> Batch | Exception:
        try:
            samples = [self.task.sample(index) for index in range(first, first + self.size)]
        except (
            Error,
            OSError,
        ) as error:  # Raised in a worker, it would come back wrapped in a traceback.
            return error
        return {name: self._stacked([sample[name] for sample in samples]) for name in samples[0]}

    def _stacked(self, arrays: list[np.ndarray]) -> torch.Tensor:
        stack = torch.from_numpy(np.array(arrays, np.float32))
        return stack.half() if self.half_images and stack.dim() == 4 else stack


def batches(
    task: Task,
    first: int,
    end: int,
    size: int,
    device: str,
    workers: int = 0,
    team: Team = ALONE,
    half_images: bool = False,
) -> Generator[Batch, None, None]:
    """This process's share of each whole batch, in order, from sample `first` until sample `end` is reached."""
    share = size // team.size
    if workers:
        task.sample(
            first
        )  # The workers inherit the compiled loops, and need not each compile them.
    loader = DataLoader(
        _Batches(task, share, half_images),
        batch_size=None,
        sampler=range(first + team.rank * share, end, size),
        num_workers=workers,
        worker_init_fn=_prepare_worker,
        pin_memory=device == "cuda",
    )
    for batch in loader:
        if isinstance(batch, Exception):
            raise batch
        yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def _prepare_worker(_: int) -> None:
    # Ctrl-C reaches the whole process group, and the trainer still needs its workers while it stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
