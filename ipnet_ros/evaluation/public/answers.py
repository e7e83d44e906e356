"""A network's answers for every frame of a data set."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses

_BATCH = 16


class Frame(NamedTuple):
    number: int
    labels: Labels
    image: Any


class Answer(NamedTuple):
    joints: np.ndarray  # (H, J, 3) in the set's skeleton; NaN for a hand that was not found
    presence: np.ndarray | None = None
    object: np.ndarray | None = None


class Method(Protocol):
    is_absolute: bool
    finds_objects: bool
    centre: str  # where its crops came from, in words; known once it has answered

    def image(self, index: int) -> np.ndarray: ...

    def answer(self, frames: list[Frame]) -> list[Answer]: ...


def answer_all(
    dataset: Dataset, method: Method, advance: Callable[[int], None] = lambda _: None
) -> Poses:
    """Frames without a hand are skipped, as the benchmarks skip them."""
    scored = list(dataset.skeleton.scored)
    poses = Poses(
        np.full((len(dataset), dataset.hands, len(scored), 3), np.nan, np.float32),
        method.is_absolute,
    )

    def load(start: int) -> list[Frame]:
        labels = {
            index: dataset.labels(index)
            for index in range(start, min(start + _BATCH, len(dataset)))
        }
        return [
            Frame(index, each, method.image(index))
            for index, each in labels.items()
            if any(each.present)
        ]

    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(load, 0)
        for start in range(0, len(dataset), _BATCH):
            frames, coming = coming.result(), loader.submit(load, start + _BATCH)
            for frame, answer in zip(frames, method.answer(frames) if frames else (), strict=True):
                poses.joints[frame.number] = answer.joints[:, scored]
                if answer.presence is not None:
                    poses.presence = (
                        np.zeros((len(dataset), 2), bool)
                        if poses.presence is None
                        else poses.presence
                    )
                    poses.presence[frame.number] = answer.presence
                if answer.object is not None:
                    poses.objects[frame.number] = answer.object
            advance(min(_BATCH, len(dataset) - start))
    return poses
