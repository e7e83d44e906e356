"""Chooses the data set's frame for each sample of a training run.

As with the simulator, the choice depends on the sample's index alone, so a run resumes exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.errors import InputError

# Random numbers are seeded by the stream, what they are for, and the epoch's or sample's number.
_STREAM = 40
_SHUFFLE_SEED, _SAMPLE_SEED = 0, 1
_MOST_TRIES = 200


class Draw(NamedTuple):
    """The frame behind one sample."""

    dataset: Dataset
    frame: int
    labels: Labels
    rng: np.random.Generator | None  # for augmentation; None for a validation sample


class Epochs:
    """An endless sequence of the training sets' frames, shuffled afresh for each epoch.

    Indices from VALIDATION_START on give random validation frames, or training frames if there is
    no validation set. `len` is the number of frames in an epoch.
    """

    def __init__(self, training: list[Dataset], validation: Dataset | None = None) -> None:
        self.training = training
        self._validation = [validation] if validation else training
        self._shuffled_epoch = -1
        self._order = np.zeros(0, int)

    def __len__(self) -> int:
        return sum(map(len, self.training))

    def draw(self, index: int, is_usable: Callable[[Labels], bool]) -> Draw:
        """Returns the frame for a sample. An unusable frame gives way to a random one."""
        is_training = index < VALIDATION_START
        datasets = self.training if is_training else self._validation
        rng = np.random.default_rng([_STREAM, _SAMPLE_SEED, index])
        # Frames are numbered through all the sets, one after the other.
        starts = np.cumsum([0, *map(len, datasets)])
        total = starts[-1]
        number = self._shuffled(index) if is_training else rng.integers(total)
        for _ in range(_MOST_TRIES):
            which = int(np.searchsorted(starts, number, "right")) - 1
            frame = int(number - starts[which])
            labels = datasets[which].labels(frame)
            if is_usable(labels):
                return Draw(datasets[which], frame, labels, rng if is_training else None)
            number = rng.integers(total)
        raise InputError(
            f"none of {_MOST_TRIES} frames drawn from {datasets[0].root} has a labelled hand"
        )

    def _shuffled(self, index: int) -> int:
        epoch, position = divmod(index, len(self))
        if epoch != self._shuffled_epoch:
            rng = np.random.default_rng([_STREAM, _SHUFFLE_SEED, epoch])
            self._order = rng.permutation(len(self))
            self._shuffled_epoch = epoch
        return int(self._order[position])
