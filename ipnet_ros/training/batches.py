"""Batches of consecutive samples, made as they are needed."""

import signal
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.training.tasks import Task
from ipnet_ros.training.team import ALONE, Team


class _Batches(Dataset):
    def __init__(self, task: Task, size: int) -> None:
        self.task, self.size = task, size

    def __getitem__(self, first: int) -> dict[str, np.ndarray]:
        samples = [self.task.sample(index) for index in range(first, first + self.size)]
        return {name: np.array([sample[name] for sample in samples], np.float32) for name in samples[0]}


def batches(
    task: Task, first: int, end: int, size: int, device: str, workers: int = 0, team: Team = ALONE
) -> Iterator[Batch]:
    """This process's share of each whole batch, in order, from sample `first` until sample `end` is reached."""
    share = size // team.size
    loader = DataLoader(
        _Batches(task, share),
        batch_size=None,
        sampler=range(first + team.rank * share, end, size),
        num_workers=workers,
        worker_init_fn=_prepare_worker,
        pin_memory=device == "cuda",
    )
    for batch in loader:
        yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


def _prepare_worker(_: int) -> None:
    # Ctrl-C reaches the whole process group, and the trainer still needs its workers while it stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
