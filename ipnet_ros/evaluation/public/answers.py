"""Runs a network over every frame of a data set."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses

_BATCH = 16


class Frame(NamedTuple):
    number: int  # its index in the data set
    labels: Labels
    image: Any


class Answer(NamedTuple):
    """A method's prediction for one frame."""

    joints: np.ndarray  # (H, J, 3) in the set's skeleton; NaN for a hand that was not found
    presence: np.ndarray | None = None  # (2,) whether it sees a left hand, and a right
    object: np.ndarray | None = None  # (4, 4) pose


class Method(Protocol):
    """A network, with its way of cropping a data set's frames."""

    is_absolute: bool  # Its joints say where the hands are, and not just their pose.
    finds_objects: bool
    centre: str  # where its crops came from, in words; known once it has answered

    def image(self, index: int) -> np.ndarray:
        """Loads the image that it needs of a frame."""

    def answer(self, frames: list[Frame]) -> list[Answer]: ...


def answer_all(
    dataset: Dataset, method: Method, advance: Callable[[int], None] = lambda _: None
) -> Poses:
    """Returns the method's predictions for the whole split. `advance` is told of frames done.

    Frames without a hand are skipped, as the benchmarks skip them.
    """
    scored = list(dataset.skeleton.scored)
    no_joints = np.full((len(dataset), dataset.hands, len(scored), 3), np.nan, np.float32)
    poses = Poses(no_joints, method.is_absolute)

    def load(start: int) -> list[Frame]:
        frames = []
        for index in range(start, min(start + _BATCH, len(dataset))):
            labels = dataset.labels(index)
            if any(labels.present):
                frames.append(Frame(index, labels, method.image(index)))
        return frames

    def record(index: int, answer: Answer) -> None:
        poses.joints[index] = answer.joints[:, scored]
        if answer.presence is not None:
            if poses.presence is None:
                poses.presence = np.zeros((len(dataset), 2), bool)
            poses.presence[index] = answer.presence
        if answer.object is not None:
            poses.objects[index] = answer.object

    # A thread reads the next batch while the network runs.
    with ThreadPoolExecutor(1) as loader:
        next_batch = loader.submit(load, 0)
        for start in range(0, len(dataset), _BATCH):
            frames = next_batch.result()
            next_batch = loader.submit(load, start + _BATCH)
            answers = method.answer(frames) if frames else []
            for frame, answer in zip(frames, answers, strict=True):
                record(frame.number, answer)
            advance(min(_BATCH, len(dataset) - start))
    return poses
