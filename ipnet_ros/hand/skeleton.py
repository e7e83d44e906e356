"""The 21 joints, in MediaPipe order."""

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


def opposite(side: Side) -> Side:
    return "left" if side == "right" else "right"


def wrist_to_knuckle(joints: np.ndarray) -> np.ndarray:
    """The vector (..., 3) from the wrist to the middle knuckle of `joints` (..., 21, 3)."""
    return joints[..., MIDDLE_KNUCKLE, :] - joints[..., WRIST, :]
