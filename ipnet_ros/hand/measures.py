"""What a robot wants to know of a hand: retargeting keypoints, the grip, a gripper's pose."""

import math

import numpy as np

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import INDEX_TIP, JOINT_NAMES, THUMB_TIP, TIPS
from ipnet_ros.hand.state import MIRROR, HandState

# DexPilot's thresholds, metres.
PINCH_CLOSES, PINCH_OPENS = 0.03, 0.05

# dex-retargeting has +z towards the middle knuckle and +x out of the palm.
_WRIST_FROM_RETARGETING = np.array([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]])
# How a right hand's ordinary pinch lies in its wrist frame; the two are square to each other.
_USUAL_APPROACH = unit(np.array([0.55, 0.0, -0.8]))
_USUAL_CLOSING = unit(np.array([0.8, -0.25, 0.55]))
# A vector that reaches less far than this along its usual direction is too short to trust.
_TRUSTED_LENGTH_M = 0.025
_THUMB_KNUCKLE, _INDEX_KNUCKLE = JOINT_NAMES.index("thumb_mcp"), JOINT_NAMES.index("index_mcp")
_NEXT, _PREVIOUS = np.array([1, 2, 0]), np.array([2, 0, 1])  # of each axis
# A pad is a ball on the last bone of the thumb, the index or the middle finger.
_PAD_TIPS = np.array(TIPS[:3])
_PAD_SHARE_OF_BONE = 0.72
_PAD_RADII_M = 0.0085 + 0.0072  # The thumb's and a finger's, on an average hand.


def retargeting_keypoints(state: HandState) -> np.ndarray:
    """The joints (21, 3) about the wrist, in the axes that dex-retargeting expects."""
    return (state.joints - state.position) @ state.rotation @ _WRIST_FROM_RETARGETING


def pinch_distance(state: HandState) -> float:
    """Metres between the tips of the thumb and the index finger."""
    return math.dist(state.joints[INDEX_TIP].tolist(), state.joints[THUMB_TIP].tolist())


def grip_width(state: HandState) -> float:
    """Metres from the thumb's pad to the index or middle finger's, whichever is nearer.

    It is measured skin to skin, so it is 0 where they touch.
    """
    thumb, *fingers = _pad_centres(state).tolist()
    between_centres = min(math.dist(thumb, finger) for finger in fingers)
    return max(between_centres - _PAD_RADII_M * float(state.scale), 0.0)


def grip_contacts(state: HandState) -> np.ndarray:
    """The two points (2, 3) on the skin that `grip_width` is measured between."""
    thumb, *fingers = _pad_centres(state)
    finger = min(fingers, key=lambda finger: math.dist(thumb, finger))
    half_width = unit(finger - thumb, epsilon=1e-12) * grip_width(state) / 2
    return (thumb + finger) / 2 + [-half_width, half_width]


def is_pinching(distance: float, was_pinching: bool) -> bool:
    """Whether a `pinch_distance` counts as a pinch, with hysteresis."""
    return distance < (PINCH_OPENS if was_pinching else PINCH_CLOSES)


def grasp_pose(state: HandState) -> np.ndarray:
    """camera_from_grasp (4, 4), midway between the tips of the thumb and the index finger.

    x points towards the object, and y from the thumb to the index finger. Tips that touch, cross
    or lie in the palm give no direction, so there the axes lean to those of an ordinary pinch.
    They stay within a quarter turn of those, and the pose never jumps.
    """
    thumb, index = state.joints[THUMB_TIP], state.joints[INDEX_TIP]
    centre = (thumb + index) / 2
    usual_x = state.rotation @ (_USUAL_APPROACH * MIRROR[state.side])
    usual_y = state.rotation @ (_USUAL_CLOSING * MIRROR[state.side])
    y = _direction(index - thumb, usual_y)
    # Turn usual_x by the smallest rotation that takes usual_y to y.
    usual_x -= (usual_y + y) * (usual_x @ y) / (1.0 + usual_y @ y)
    reach = centre - (state.joints[_THUMB_KNUCKLE] + state.joints[_INDEX_KNUCKLE]) / 2
    x = _direction(reach - y * (reach @ y), usual_x)
    z = x[_NEXT] * y[_PREVIOUS] - x[_PREVIOUS] * y[_NEXT]  # np.cross takes ten times as long.
    pose = np.eye(4)
    pose[:3].T[:] = x, y, z, centre
    return pose


def _pad_centres(state: HandState) -> np.ndarray:
    tips, last_joints = state.joints[_PAD_TIPS], state.joints[_PAD_TIPS - 1]
    return last_joints + _PAD_SHARE_OF_BONE * (tips - last_joints)


def _direction(vector: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The direction of `vector`, once it is lengthened along `usual` to a trusted length."""
    shortfall = max(_TRUSTED_LENGTH_M - vector @ usual, 0.0)
    lengthened = vector + usual * shortfall
    return lengthened / math.sqrt(lengthened @ lengthened)
