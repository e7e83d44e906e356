"""Where a camera and the robot's own parts are when an image is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer, TransformError
from ipnet_ros.geometry.transforms import inverted
from ipnet_ros.options import option
from ipnet_ros.sources.transform_file import read_transforms


@dataclass(frozen=True)
class PlacementOptions:
    target_frame: str = option(
        "",
        "The frame to report hands in. Empty means the transforms file's root, or the camera's.",
        read_only=True,
    )
    transforms: str = option(
        "", "A file from ipnet calibrate. For the frames in it, it overrides TF.", read_only=True
    )
    excluded_frames: tuple[str, ...] = option(
        (), "Ignore hands around these TF frames, such as the robot's tool.", read_only=True
    )
    excluded_radius: float = option(
        0.15,
        "Metres from an excluded frame within which a hand's centre is ignored.",
        range=(0.01, 2.0),
        read_only=True,
    )

    def __post_init__(self) -> None:
        if not all(isinstance(frame, str) and frame for frame in self.excluded_frames):
            raise OptionError(
                f"excluded_frames must be a list of frames' names, not {list(self.excluded_frames)}"
            )

    def read_transforms(self) -> list[Transform]:
        return read_transforms(Path(self.transforms)) if self.transforms else []


@dataclass(frozen=True, eq=False)
class Placement:
    """One image's place in the world. The default leaves the hands in the camera's own frame."""

    target_frame: str = ""
    world_from_camera: np.ndarray | None = None  # 4 x 4
    excluded_spheres: Sequence[Sequence[float]] = ()  # x, y, z and radius, in the world frame
    fault: str = ""  # Why the place is not known. Such an image must not be tracked.

    @cached_property
    def camera_from_world(self) -> np.ndarray | None:
        return None if self.world_from_camera is None else inverted(self.world_from_camera)

    def keywords(self, camera: str) -> dict[str, Any]:
        """What `HandTracker.track` has to be told."""
        if self.world_from_camera is None and not self.excluded_spheres:
            return {}
        return {
            "camera": camera,
            "world_from_camera": self.world_from_camera,
            "excluded_spheres": self.excluded_spheres,
        }


UNPLACED = Placement()


class Placer:
    """Looks up each image's `Placement` in `buffer`, which its owner feeds with TF.

    `pinned` are the transforms from the user's files.
    """

    def __init__(
        self, options: PlacementOptions, pinned: Sequence[Transform], camera_count: int
    ) -> None:
        self._options = options
        self.buffer = TransformBuffer(pinned)
        self.target_frame = options.target_frame.lstrip("/") or _root(pinned)
        if camera_count > 1 and not self.target_frame:
            raise OptionError(
                "several cameras need their poses: give a transforms file from `ipnet calibrate`, "
                "or a target frame that TF joins them to"
            )

    @property
    def needs_transforms(self) -> bool:
        return bool(self.target_frame or self._options.excluded_frames)

    def place(self, camera_frame: str, stamp: float) -> Placement:
        target, radius = self.target_frame, self._options.excluded_radius
        try:
            pose = self._lookup(target, camera_frame, stamp) if target else None
            spheres = [
                (*self._lookup(target or camera_frame, frame, stamp)[:3, 3], radius)
                for frame in self._options.excluded_frames
            ]
        except TransformError as error:
            return Placement(target, fault=str(error))
        return Placement(target, pose, spheres)

    def _lookup(self, target: str, source: str, stamp: float) -> np.ndarray:
        if not target or not source:
            raise TransformError("the image names no frame; give the camera's frame id")
        try:
            return self.buffer.lookup(target, source, stamp)
        except TransformError as error:
            raise TransformError(f"{source} has no pose in {target}: {error}") from error


def _root(transforms: Sequence[Transform]) -> str:
    """The frame that all the others hang from, or an empty string without transforms."""
    roots = {each.parent for each in transforms} - {each.child for each in transforms}
    if len(roots) > 1:
        raise OptionError(
            f"the transforms hang from several frames, {', '.join(sorted(roots))}; "
            "name the target frame"
        )
    return next(iter(roots), "")
