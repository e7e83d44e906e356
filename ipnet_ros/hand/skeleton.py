"""The 21 joints, in MediaPipe order."""

import math
from typing import Literal

import numpy as np

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")

FINGERS = ("thumb", "index", "middle", "ring", "little")
JOINT_NAMES = (
    "wrist",
    *(f"thumb_{joint}" for joint in ("cmc", "mcp", "ip", "tip")),
    *(f"{finger}_{joint}" for finger in FINGERS[1:] for joint in ("mcp", "pip", "dip", "tip")),
)
JOINT_COUNT = len(JOINT_NAMES)
PARENTS = (-1, *(0 if joint % 4 == 1 else joint - 1 for joint in range(1, JOINT_COUNT)))
BONES = tuple((PARENTS[joint], joint) for joint in range(1, JOINT_COUNT))

WRIST, THUMB_TIP, INDEX_TIP, MIDDLE_KNUCKLE = 0, 4, 8, 9
TIPS = (4, 8, 12, 16, 20)
PALM = (0, 5, 9, 13, 17)

# Two real hands are never nearer than this, at the wrist or on average over the joints.
LEAST_HAND_SEPARATION_M = 0.033
TOUCHING_M = 0.13  # Hands whose centres are nearer than this may well touch.
_EVEN_SHARES = np.full(JOINT_COUNT, 1 / JOINT_COUNT)


def opposite(side: Side) -> Side:
    return "left" if side == "right" else "right"


def wrist_to_knuckle(joints: np.ndarray) -> np.ndarray:
    """The vector (..., 3) from the wrist to the middle knuckle of `joints` (..., 21, 3)."""
    return joints[..., MIDDLE_KNUCKLE, :] - joints[..., WRIST, :]


def centre_of(joints: np.ndarray) -> np.ndarray:
    """The mean of `joints` (21, 3). This product takes a third of the time of `mean`."""
    return _EVEN_SHARES @ joints


def mean_joint_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean distance between matching joints of two hands (21, 3)."""
    return sum(map(math.dist, first.tolist(), second.tolist())) / JOINT_COUNT


def are_one_hand(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of joints (21, 3) are too close together to be two hands."""
    wrist_distance = math.dist(first[WRIST].tolist(), second[WRIST].tolist())
    return min(wrist_distance, mean_joint_distance(first, second)) < LEAST_HAND_SEPARATION_M


def length_of_bones(joints: np.ndarray) -> float:
    """The summed length of the 20 bones of `joints` (21, 3)."""
    points = joints.tolist()
    return sum(math.dist(points[parent], points[child]) for parent, child in BONES)
