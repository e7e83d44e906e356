"""The simulated clips that are timed."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.skeleton import Side

VGA = (640, 480)
SIZES = ((320, 240), VGA, (1280, 720), (1920, 1080))
HAND_COUNTS = (0, 1, 2)
FPS = 30
_SIDES: tuple[Side, ...] = ("right", "left")
_SEED, _FRAMES = 11, 12


class Clip(NamedTuple):
    """Depth frames in a file, so that the measured process need not load the simulator."""

    path: Path
    size: tuple[int, int]
    hands: int

    @property
    def intrinsics(self) -> Intrinsics:
        """Every size has the same horizontal field of view."""
        width, height = self.size
        return Intrinsics(0.94 * width, 0.94 * width, width / 2, height / 2, width, height)

    def there_and_back(self) -> Iterator[np.ndarray]:
        """The frames forwards and backwards, without end, so that the hands never jump."""
        frames = list(np.load(self.path))
        return itertools.cycle(frames + frames[::-1])


def render_clip(folder: Path, size: tuple[int, int], hands: int) -> Clip:
    from ipnet_ros.simulation.sequence import Sequence

    clip = Clip(folder / f"{size[0]}_{hands}.npy", size, hands)
    script = "gestures" if hands else "empty"
    sequence = Sequence(_SEED, script, _SIDES[:hands], intrinsics=clip.intrinsics)
    np.save(clip.path, [sequence.frame(number / FPS).depth for number in range(_FRAMES)])
    return clip
