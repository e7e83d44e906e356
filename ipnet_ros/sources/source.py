"""The interface that every source of depth frames implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.sources.placement import UNPLACED, Placement

DEFAULT_FPS = 30.0
DEFAULT_FRAME_ID = "camera_depth_optical_frame"
_KEPT_FAULTS = 10


@dataclass(frozen=True)
class Frame:
    """One depth image with its intrinsics, and when and where it was taken."""

    image: DepthFrame
    stamp_ns: int
    received_ns: int | None = None  # When a bag's recorder received it.
    frame_id: str = DEFAULT_FRAME_ID  # The camera's optical frame, as TF names it.
    file_name: str | None = None
    camera: str = ""  # Its name, if it is one of several.
    placement: Placement = UNPLACED

    @property
    def stamp(self) -> float:
        """When the image was taken, in seconds."""
        return self.stamp_ns / 10**9

    @property
    def arrival_ns(self) -> int:
        """When it was received, or else when it was taken."""
        return self.stamp_ns if self.received_ns is None else self.received_ns

    @property
    def world_frame_id(self) -> str:
        """The frame that its hands are reported in."""
        return self.placement.target_frame or self.frame_id


@dataclass
class Faults:
    """Counts what could not be read. Only the first few are kept, so that memory stays flat."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, fault: str) -> None:
        self.count += 1
        if len(self.first) < _KEPT_FAULTS:
            self.first.append(" ".join(fault.split()))


class Source(ABC):
    """Depth frames. A subclass implements `frames`, and sets the attributes that differ."""

    name: str = "camera"  # What is read, such as a topic or the files' common name.
    fps: float = DEFAULT_FPS  # The usual rate, at which a video plays.
    frame_count: int | None = None  # None for a live camera.
    remarks: Sequence[str] = ()  # What was assumed about the input, for the user to check.
    provenance: Mapping[str, Any] = MappingProxyType({})  # Recorded with the outputs.

    @property
    def cameras(self) -> Mapping[str, "Source"]:
        """The source of each camera, by the name that its frames carry."""
        return {"": self}

    @abstractmethod
    def frames(self, faults: Faults) -> Iterator[Frame]:
        """Yield the usable frames in order, and add a line to `faults` for each that is not.

        A recording starts from its beginning on every call.
        """

    def close(self) -> None:
        """Release the device or the files."""
        return
