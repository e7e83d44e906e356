"""The simulated clips that are timed, and what is said of a list of times."""

import itertools
from collections.abc import Iterator, Sequence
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
    """Kept in a file, so that the process which is measured holds neither the simulator nor the other clips."""

    path: Path
    size: tuple[int, int]
    hands: int

    @property
    def intrinsics(self) -> Intrinsics:
        """Every size sees the same from side to side."""
        width, height = self.size
        return Intrinsics(0.94 * width, 0.94 * width, width / 2, height / 2, width, height)

    def there_and_back(self) -> Iterator[np.ndarray]:
        frames = list(np.load(self.path))
        return itertools.cycle(frames + frames[::-1])


def render_clip(folder: Path, size: tuple[int, int], hands: int) -> Clip:
    from ipnet_ros.simulation.sequence import Sequence as SimulatedSequence

    clip = Clip(folder / f"{size[0]}_{hands}.npy", size, hands)
    sequence = SimulatedSequence(
        _SEED, "gestures" if hands else "empty", _SIDES[:hands], intrinsics=clip.intrinsics
    )
    np.save(clip.path, [sequence.frame(number / FPS).depth for number in range(_FRAMES)])
    return clip


def percentiles_ms(seconds: Sequence[float]) -> dict[str, float]:
    median, worst = (1000 * np.percentile(seconds, [50, 99])).tolist()
    return {"median_ms": median, "p99_ms": worst}


def peak_memory_mb(process: int | str = "self") -> float | None:
    """None without Linux's /proc. `getrusage` would count the parent's memory."""
    status = Path(f"/proc/{process}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next(
        (int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith("VmHWM")), None
    )
