"""What a robot wants to know of a hand: retargeting keypoints, the pinch, and a gripper's pose."""

import math

import numpy as np

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP
from ipnet_ros.hand.state import MIRROR, HandState

# DexPilot's thresholds, metres.
PINCH_CLOSES, PINCH_OPENS = 0.03, 0.05

# dex-retargeting has +z towards the middle knuckle and +x out of the palm.
_WRIST_FROM_RETARGETING = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]])
# How a right hand's ordinary pinch lies in its wrist frame; the two are square to each other.
_USUAL_APPROACH = unit(np.array([0.55, 0.0, -0.8]))
_USUAL_CLOSING = unit(np.array([0.8, -0.25, 0.55]))
_TELLING_LENGTH = 0.025
_JAW_KNUCKLES = [2, 5]


def retargeting_keypoints(state: HandState) -> np.ndarray:
    return (state.joints - state.position) @ state.rotation @ _WRIST_FROM_RETARGETING


def pinch_distance(state: HandState) -> float:
    return math.dist(state.joints[INDEX_TIP].tolist(), state.joints[THUMB_TIP].tolist())


def is_pinching(distance: float, was_pinching: bool) -> bool:
    return distance < (PINCH_OPENS if was_pinching else PINCH_CLOSES)


def grasp_pose(state: HandState) -> np.ndarray:
    """camera_from_grasp, 4x4: between the two fingertips, x towards the object, y from the thumb to the index finger.

    Tips that touch or cross, or that lie in the palm, give no direction, so there the axes lean to those of an ordinary
    pinch. They thus stay within a quarter turn of them, and the pose has no jump anywhere.
    """
    thumb, index = state.joints[THUMB_TIP], state.joints[INDEX_TIP]
    centre = (thumb + index) / 2
    usual_x, usual_y = (
        state.rotation @ (axis * MIRROR[state.side]) for axis in (_USUAL_APPROACH, _USUAL_CLOSING)
    )
    y = _direction(index - thumb, usual_y)
    usual_x -= (
        (usual_y + y) * (usual_x @ y) / (1.0 + usual_y @ y)
    )  # The least turn that takes usual_y to y.
    reach = centre - state.joints[_JAW_KNUCKLES].mean(axis=0)
    x = _direction(reach - y * (reach @ y), usual_x)
    pose = np.eye(4)
    pose[:3] = np.column_stack([x, y, np.cross(x, y), centre])
    return pose


def _direction(vector: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return unit(vector + usual * max(_TELLING_LENGTH - vector @ usual, 0.0))
