"""Which frame each sample of a run is. As with the simulator, that is a function of the sample's index alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.errors import InputError

_STREAM = 40
_MOST_TRIES = 200


class Draw(NamedTuple):
    dataset: Dataset
    frame: int
    labels: Labels
    rng: np.random.Generator | None  # for augmentation, of which a validation sample gets none


class Epochs:
    """Each epoch is a fresh shuffle of the training sets. Without a validation set, their frames stand in for one."""

    def __init__(self, training: list[Dataset], validation: Dataset | None = None) -> None:
        self.training, self._validation = training, [validation] if validation else training
        self._shuffle = (-1, np.zeros(0, int))

    def __len__(self) -> int:
        return sum(map(len, self.training))

    def draw(self, index: int, is_usable: Callable[[Labels], bool]) -> Draw:
        """A frame without the labels that are needed gives its turn to a random one."""
        is_training = index < VALIDATION_START
        datasets, rng = (
            self.training if is_training else self._validation,
            np.random.default_rng([_STREAM, 1, index]),
        )
        starts = np.cumsum([0, *map(len, datasets)])
        place = self._place(index) if is_training else rng.integers(starts[-1])
        for _ in range(_MOST_TRIES):
            part = int(np.searchsorted(starts, place, "right")) - 1
            dataset, frame = datasets[part], int(place - starts[part])
            if is_usable(labels := dataset.labels(frame)):
                return Draw(dataset, frame, labels, rng if is_training else None)
            place = rng.integers(starts[-1])
        raise InputError(
            f"none of {_MOST_TRIES} frames drawn from {datasets[0].root} has a labelled hand"
        )

    def _place(self, index: int) -> int:
        epoch, position = divmod(index, len(self))
        if self._shuffle[0] != epoch:
            self._shuffle = (
                epoch,
                np.random.default_rng([_STREAM, 0, epoch]).permutation(len(self)),
            )
        return int(self._shuffle[1][position])
