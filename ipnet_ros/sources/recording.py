"""What folders and bags have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError, OptionError

if TYPE_CHECKING:
    from ipnet_ros.camera.crop import Crop
    from ipnet_ros.objects.tracker import HeldObject
    from ipnet_ros.tracking.hand import Hand

MILLIMETRE = 0.001
_KEPT_FAULTS = 10


@dataclass(frozen=True)
class ReadOptions:
    fps: float = 30.0
    pattern: str | None = None
    topic: str | None = None
    camera_info_topic: str | None = None
    camera_info: Path | None = None
    rectified: bool = False
    depth_scale: float = MILLIMETRE

    def __post_init__(self) -> None:
        if not 0.1 <= self.fps <= 1000:
            raise OptionError(f"--fps must be 0.1 to 1000, not {self.fps:g}")
        if not 1e-5 <= self.depth_scale <= 0.01:
            raise OptionError(
                f"--depth-scale is metres per unit, 0.00001 to 0.01, not {self.depth_scale:g}"
            )

    def depth_frame(self, depth: np.ndarray, intrinsics: Intrinsics) -> DepthFrame:
        if depth.dtype == np.uint16 and self.depth_scale != MILLIMETRE:
            depth = to_metres(depth) * np.float32(self.depth_scale / MILLIMETRE)
        return DepthFrame(depth, intrinsics)


@dataclass(frozen=True)
class RecordedFrame:
    image: DepthFrame
    stamp_ns: int
    recorded_ns: int
    frame_id: str
    file_name: str | None = None

    @property
    def stamp(self) -> float:
        return self.stamp_ns / 10**9


@dataclass(frozen=True)
class TrackedFrame:
    frame: RecordedFrame
    hands: Sequence["Hand"]
    crops: Sequence["Crop"] = ()
    objects: Sequence["HeldObject"] | None = None  # None if no object was asked for


@dataclass
class Faults:
    """What of the input could not be read. Only the first few are kept, so that memory stays flat."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, fault: str) -> None:
        self.count += 1
        if len(self.first) < _KEPT_FAULTS:
            self.first.append(" ".join(fault.split()))


# Takes a bag's connection, a message's receive time in nanoseconds, and its bytes.
MessageSink = Callable[[Any, int, bytes], None]


class Recording(ABC):
    path: Path
    options: ReadOptions
    frame_count: int
    fps: float
    source: str  # The topic, or the files' common name.

    @abstractmethod
    def frames(self, faults: Faults, copy: MessageSink | None = None) -> Iterator[RecordedFrame]:
        """The usable frames, from the start. `copy` is given each of a bag's messages on the way."""

    def close(self) -> None:
        return

    def check_usable(self) -> None:
        faults = Faults()
        if next(self.frames(faults), None) is None:
            raise InputError(
                f"{self.path} has no usable depth frame: {faults.first[0] if faults.first else 'empty'}"
            )


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png, and 1700000000.25.png before 1700000000.5.png."""
    padded = re.sub(r"(\d{9}\.)(\d+)", lambda time: time[1] + time[2].ljust(9, "0"), name.lower())
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", padded))
    ], name
