"""Turns a task's numbered samples into batches of tensors, as they are needed."""

import signal
from collections.abc import Generator

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ipnet_ros.errors import Error
from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.training.distributed import SINGLE_PROCESS, Distributed
from ipnet_ros.training.tasks import Task


def batches(
    task: Task,
    first: int,
    end: int,
    size: int,
    device: str,
    workers: int = 0,
    distributed: Distributed = SINGLE_PROCESS,
    half_images: bool = False,
) -> Generator[Batch, None, None]:
    """Yields batches of consecutive samples, from index `first` until `end` is reached.

    `size` counts the samples of a batch over all processes, of which each gets an equal slice.
    Tensors are float32, except that images (B, C, H, W) are float16 with `half_images`.
    """
    local_size = size // distributed.world_size
    local_first = first + distributed.rank * local_size
    if workers:
        # This compiles the simulator's loops once, for all the workers to inherit.
        task.sample(first)
    loader = DataLoader(
        _BatchDataset(task, local_size, half_images),
        batch_size=None,
        sampler=range(local_first, end, size),
        num_workers=workers,
        worker_init_fn=_prepare_worker,
        pin_memory=device == "cuda",
    )
    for batch in loader:
        if isinstance(batch, Exception):
            raise batch
        yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}


class _BatchDataset(Dataset):
    """Item i is the whole batch that starts at sample i."""

    def __init__(self, task: Task, size: int, half_images: bool) -> None:
        self.task = task
        self.size = size
        self.half_images = half_images

    def __getitem__(self, first: int) -> Batch | Exception:
        try:
            samples = [self.task.sample(index) for index in range(first, first + self.size)]
        except (Error, OSError) as error:
            # Raised in a worker, a message for the user would come back wrapped in a traceback.
            return error
        return stack_samples(samples, self.half_images)


def stack_samples(samples: list[dict[str, np.ndarray]], half_images: bool = False) -> Batch:
    """Returns the samples as one batch of float32. With `half_images`, images are float16."""
    batch = {}
    for name in samples[0]:
        stacked = torch.from_numpy(np.array([sample[name] for sample in samples], np.float32))
        is_image = stacked.dim() == 4
        batch[name] = stacked.half() if half_images and is_image else stacked
    return batch


def _prepare_worker(_: int) -> None:
    # Ctrl-C reaches the whole process group, but the trainer needs its workers while it stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
