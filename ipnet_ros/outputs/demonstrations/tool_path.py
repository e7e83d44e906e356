"""The path of a robot's tool that imitates a hand, at the data set's rate."""

import math
from dataclasses import dataclass

import numpy as np

from ipnet_ros.geometry.planes import Plane
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.resampling import (
    interpolated,
    interpolated_poses,
    nearest_rows,
)
from ipnet_ros.outputs.demonstrations.spans import HandPath

OPEN, CLOSED = 1.0, 0.0


@dataclass(frozen=True, eq=False)
class ToolPath:
    """The arrays have a row for each step."""

    poses: np.ndarray  # (T, 4, 4) world_from_tool
    grippers: np.ndarray  # (T,) OPEN or CLOSED
    keypoints: np.ndarray  # (T, 21, 3) for retargeting
    is_holding: np.ndarray  # (T,) bool; a closed hand that holds nothing pinches


def step_times(start: float, end: float, options: DemonstrationOptions) -> np.ndarray:
    """The recording's seconds at which an episode's steps are taken."""
    step = options.speed / options.rate
    count = math.floor((end - start) / step + 1e-6) + 1
    return start + step * np.arange(count)


def tool_path(
    path: HandPath,
    times: np.ndarray,
    options: DemonstrationOptions,
    world_from_tracks: np.ndarray,
    table: Plane | None,
) -> ToolPath:
    """A gripper takes the hand's `grasp_pose`, and a robot hand alone its wrist's.

    `table` is in the world frame.
    """
    first, last = nearest_rows(times[[0, -1]], path.seconds)
    rows = slice(max(first - 1, 0), last + 2)
    stamps, hands = path.seconds[rows], path.hands[rows]
    if options.retarget:
        hand_poses = [rigid_transform(hand.state.rotation, hand.state.position) for hand in hands]
    else:
        hand_poses = [hand.grasp_pose for hand in hands]
    poses = interpolated_poses(times, stamps, np.array(hand_poses))
    poses = world_from_tracks @ poses @ options.hand_from_tool
    if table:
        shortfalls = np.maximum(options.clearance - table.heights(poses[:, :3, 3]), 0)
        poses[:, :3, 3] += shortfalls[:, None] * table.normal

    nearest = nearest_rows(times, stamps)
    is_closed = path.is_closed[rows][nearest]
    only_pinches = np.array([hand.pinching and not hand.holding for hand in hands])[nearest]
    keypoints = interpolated(times, stamps, np.array([hand.keypoints for hand in hands]))
    return ToolPath(poses, np.where(is_closed, CLOSED, OPEN), keypoints, is_closed & ~only_pinches)
