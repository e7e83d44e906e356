"""What goes into teleoperation, and what comes out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import Error


class Unsafe(Error):
    """A reason for the robot to stop, or not to start."""


class Pose(NamedTuple):
    position: np.ndarray
    rotation: Rotation


@dataclass(frozen=True)
class SeenHand:
    track_id: int
    side: str | None  # None until it is sure
    wrist: Pose
    keypoints: np.ndarray
    pinch: float


@dataclass(frozen=True)
class HandsFrame:
    stamp: float
    frame_id: str
    hands: tuple[SeenHand, ...]


@dataclass(frozen=True)
class ToolPose:
    frame_id: str
    pose: Pose


@dataclass(frozen=True)
class Commands:
    """None means that nothing is sent. The pose and the twist are in `frame_id`."""

    frame_id: str = ""
    pose: Pose | None = None
    twist: np.ndarray | None = None  # linear, then angular
    gripper: float | None = None
    fingers: np.ndarray | None = None


def checked_pose(what: str, position: list[float], quaternion: list[float]) -> Pose:
    if not (np.isfinite(position).all() and abs(np.linalg.norm(quaternion) - 1) < 0.01):
        raise Unsafe(f"{what} is not a valid pose")
    return Pose(np.array(position), Rotation.from_quat(quaternion))


def check_age(what: str, age: float, max_age: float) -> None:
    """`age` is now minus the stamp. The message holds no figure that would change with each input."""
    if not abs(age) <= max_age:
        when = "the future" if age < 0 else "the past"
        raise Unsafe(
            f"{what} is stamped over {max_age:g} s in {when}; check the load, the clocks and use_sim_time"
        )
