"""What a data set's state holds: a tool's pose and gripper, and perhaps a robot hand's joints."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ipnet_ros.errors import InputError
from ipnet_ros.geometry.planes import Plane
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.tool_path import CLOSED, ToolPath
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.retargeting import Retargeter
from ipnet_ros.teleop.squeeze import gripping_keypoints, squeezed

# Two axes of a rotation change smoothly with it, which no three or four numbers do.
POSE_NAMES = ("x", "y", "z", *(f"{axis}_axis_{part}" for axis in "xy" for part in "xyz"))
_CALLS_TO_CONVERGE = 4


class Embodiment(Protocol):
    """What stands in for one hand."""

    names: Sequence[str]  # of the state's columns
    side: Side | None  # the hand that it can follow, or None for either

    def states(self, path: ToolPath, table: Plane | None) -> np.ndarray:
        """(T, len(names)). Raises `InputError` for a path that it cannot take."""
        ...


class Gripper:
    """A parallel gripper on any arm."""

    names: Sequence[str] = (*POSE_NAMES, "gripper")
    side: Side | None = None

    def states(self, path: ToolPath, table: Plane | None) -> np.ndarray:
        return np.column_stack([pose_columns(path.poses), path.grippers])


class RobotHand:
    """A robot hand on any arm. Its fingers squeeze while the gripper would be closed."""

    def __init__(self, options: TeleopOptions) -> None:
        self._retargeter = Retargeter(options.retarget, options.urdf_dir)
        self._squeeze = options.squeeze
        self.joint_names = self._retargeter.joint_names
        self.names: Sequence[str] = (*POSE_NAMES, *self.joint_names)
        self.side: Side | None = options.followed_side

    def states(self, path: ToolPath, table: Plane | None) -> np.ndarray:
        return np.column_stack([pose_columns(path.poses), self.joints(path)])

    def joints(self, path: ToolPath) -> np.ndarray:
        """(T, len(joint_names)), in the URDF's units."""
        retarget = self._retargeter
        retarget.start_from([], np.empty(0))
        for _ in range(_CALLS_TO_CONVERGE):
            retarget(path.keypoints[0])
        rows = []
        for keypoints, gripper, is_holding in zip(
            path.keypoints, path.grippers, path.is_holding, strict=True
        ):
            is_gripping = gripping_keypoints(keypoints, is_holding) & (gripper == CLOSED)
            rows.append(retarget(squeezed(keypoints, is_gripping, retarget.scale, self._squeeze)))
        if not np.isfinite(rows).all():
            raise InputError("retargeting gave no finite answer")
        return np.array(rows)


def make_embodiments(options: DemonstrationOptions) -> list[Embodiment]:
    """One for each exported hand, the left first."""
    sides = ("left", "right") if options.side == "both" else (options.side,)
    if options.robot:
        from ipnet_ros.outputs.demonstrations.robot import Robot  # It needs an extra.

        return [Robot(options)]
    if options.retarget:
        return [
            RobotHand(TeleopOptions(retarget=config, urdf_dir=options.urdf_dir, operator_side=side))
            for config, side in zip(options.retarget, sides, strict=True)
        ]
    return [Gripper() for _ in sides]


def state_names(embodiments: Sequence[Embodiment]) -> list[str]:
    prefixes = ("left_", "right_") if len(embodiments) == 2 else ("",)
    pairs = zip(prefixes, embodiments, strict=True)
    return [prefix + name for prefix, embodiment in pairs for name in embodiment.names]


def pose_columns(poses: np.ndarray) -> np.ndarray:
    """Poses (T, 4, 4) as (T, 9), in the order of `POSE_NAMES`."""
    return np.hstack([poses[:, :3, 3], poses[:, :3, 0], poses[:, :3, 1]])


def poses_of(columns: np.ndarray) -> np.ndarray:
    """The poses (T, 4, 4) whose `pose_columns` are the first nine of `columns`."""
    positions, x_axes, y_axes = columns[:, 0:3], columns[:, 3:6], columns[:, 6:9]
    poses = np.tile(np.eye(4), (len(columns), 1, 1))
    poses[:, :3] = np.stack([x_axes, y_axes, np.cross(x_axes, y_axes), positions], axis=-1)
    return poses
