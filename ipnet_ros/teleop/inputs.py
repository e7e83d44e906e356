"""The reports that teleoperation takes in, and the checks that each must pass.

Lengths are in metres, and quaternions are x, y, z, w. A report's `age` is the seconds from its
measurement to its arrival. `now` is seconds on a steady clock.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.teleop.pose import Pose
from ipnet_ros.teleop.status import Unsafe

if TYPE_CHECKING:
    from ipnet_ros.tracking.hand import Hand

_UNIT_TOLERANCE = 0.01
# No input is this large. Refusing larger numbers keeps all later arithmetic from overflowing.
_LARGEST_NUMBER = 1e6


@dataclass(frozen=True, eq=False)
class SeenHand:
    """What teleoperation reads of one hand. The fields mean the same as those of `Hand`."""

    track_id: int
    side: str | None  # None until the tracker is sure
    confidence: float
    wrist_position: np.ndarray  # (3,) in the frame of its `HandsReport`
    wrist_quaternion: np.ndarray  # (4,)
    keypoints: np.ndarray  # (21, 3) in the wrist's frame
    joint_errors: np.ndarray  # (21,)
    pinch: float
    holding: bool = False

    @staticmethod
    def from_hand(hand: Hand) -> SeenHand:
        return SeenHand(
            track_id=hand.track_id,
            side=hand.side if hand.side_is_sure else None,
            confidence=hand.confidence,
            wrist_position=hand.joints[WRIST],
            wrist_quaternion=_quaternion(hand.rotations[WRIST]),
            keypoints=hand.keypoints,
            joint_errors=hand.joint_errors,
            pinch=hand.pinch,
            holding=hand.holding,
        )

    @cached_property
    def wrist(self) -> Pose:
        return Pose(self.wrist_position, Rotation.from_quat(self.wrist_quaternion))

    @property
    def is_valid(self) -> bool:
        return (
            _is_pose(self.wrist_position, self.wrist_quaternion)
            and _is_finite(self.keypoints)
            and 0 <= self.confidence <= 1
            and 0 <= self.pinch < _LARGEST_NUMBER
            and bool((self.joint_errors >= 0).all())
        )


@dataclass(frozen=True)
class HandsReport:
    """The hands in one frame. `stamp` is seconds on the camera's clock."""

    hands: Sequence[SeenHand]
    stamp: float
    frame_id: str = "camera"
    age: float = 0.0

    def check(self) -> None:
        if not (math.isfinite(self.stamp) and all(hand.is_valid for hand in self.hands)):
            raise Unsafe("the tracker's output holds an invalid number")


@dataclass(frozen=True, eq=False)
class ToolReport:
    """The tool's measured pose, in the robot's base frame."""

    position: np.ndarray  # (3,)
    quaternion: np.ndarray  # (4,)
    frame_id: str = "base"
    age: float = 0.0

    @staticmethod
    def from_matrix(base_from_tool: np.ndarray) -> ToolReport:
        """Reads a 4 x 4 transform. Anything else gives a report that fails its check."""
        matrix = np.array(base_from_tool, float)
        if matrix.shape != (4, 4):
            matrix = np.full((4, 4), np.nan)
        return ToolReport(matrix[:3, 3], _quaternion(matrix[:3, :3]))

    @cached_property
    def pose(self) -> Pose:
        return Pose(self.position, Rotation.from_quat(self.quaternion))

    def has_same_pose(self, other: ToolReport) -> bool:
        same_position = np.array_equal(self.position, other.position)
        return same_position and np.array_equal(self.quaternion, other.quaternion)

    def check(self) -> None:
        if not self.frame_id:
            raise Unsafe("the tool pose names no frame")
        if not _is_pose(self.position, self.quaternion):
            raise Unsafe("the tool pose is not a valid pose")
        if not (self.position.any() or self.quaternion[:3].any()):
            raise Unsafe("the tool pose is all zeros, as from a driver that has no reading yet")


@dataclass(frozen=True)
class JointsReport:
    """Measured positions of any of the robot's joints, in its driver's names and units."""

    names: Sequence[str]
    positions: Sequence[float]
    age: float = 0.0


@dataclass(frozen=True)
class ButtonReport:
    held: bool
    age: float = 0.0


@dataclass(frozen=True)
class GripButtonReport:
    """The button that closes the grip, where `grip_input` says so."""

    held: bool
    age: float = 0.0


Report = HandsReport | ToolReport | JointsReport | ButtonReport | GripButtonReport
Checked = TypeVar("Checked", HandsReport, ToolReport)


class Latest(Generic[Checked]):
    """The newest report of one input, given out only if it is fresh and valid."""

    def __init__(self, name: str, timeout: float, max_age: float) -> None:
        self._name = name
        self._timeout = timeout
        self._max_age = max_age
        self._report: Checked | None = None
        self.received_at = -math.inf

    def put(self, report: Checked, now: float) -> None:
        self._report = report
        self.received_at = now

    def get(self, now: float) -> Checked:
        """Returns the report, or raises `Unsafe` with what is wrong with it."""
        if self._report is None or abs(now - self.received_at) > self._timeout:
            raise Unsafe(f"{self._name} is not arriving")
        check_age(self._name, self._report.age, self._max_age)
        self._report.check()
        return self._report


def check_age(name: str, age: float, max_age: float) -> None:
    """Raises `Unsafe` if an input's stamp is too far from now."""
    if not abs(age) <= max_age:
        when = "the future" if age < 0 else "the past"
        # The age itself is left out, or the status would change with every message.
        raise Unsafe(
            f"{name} is stamped over {max_age:g} s in {when}; "
            "check the load, the clocks and use_sim_time"
        )


def _is_finite(values: np.ndarray) -> bool:
    return bool((np.abs(values) < _LARGEST_NUMBER).all())


def _is_pose(position: np.ndarray, quaternion: np.ndarray) -> bool:
    return _is_finite(position) and abs(math.hypot(*quaternion) - 1) < _UNIT_TOLERANCE


def _quaternion(matrix: np.ndarray) -> np.ndarray:
    """Returns the quaternion of a 3 x 3 rotation, or NaN if the matrix is no rotation."""
    is_rotation = (
        _is_finite(matrix)
        and np.abs(matrix @ matrix.T - np.eye(3)).max() < _UNIT_TOLERANCE
        and np.linalg.det(matrix) > 0
    )
    return Rotation.from_matrix(matrix).as_quat() if is_rotation else np.full(4, np.nan)
