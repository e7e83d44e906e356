"""Draws a gripping hand's keypoints together, so that a robot hand presses on what it holds.

Retargeting copies the shape of a grip, but none of its force. It also enlarges the hand to the
robot's size, and with it the gap for an object that has not grown.
"""

import numpy as np

from ipnet_ros.hand.measures import PINCH_OPENS
from ipnet_ros.hand.skeleton import JOINT_COUNT, THUMB_TIP, TIPS

_FINGERTIPS = np.array(TIPS[1:])
# How far a finger's four keypoints move with its tip, from the knuckle outwards.
_SHARES = np.array([0.0, 0.4, 0.75, 1.0])[:, None]


def gripping_keypoints(keypoints: np.ndarray, holding: bool) -> np.ndarray:
    """(21,) bool: the thumb and the fingers that pinch with it, or all if the hand is `holding`."""
    to_thumb = np.linalg.norm(keypoints[_FINGERTIPS] - keypoints[THUMB_TIP], axis=1)
    fingers = (to_thumb < PINCH_OPENS) | holding
    return np.append(False, np.repeat([fingers.any(), *fingers], len(_SHARES)))


def squeezed(
    keypoints: np.ndarray, is_gripping: np.ndarray, scale: float, squeeze: float
) -> np.ndarray:
    """Moves the thumb and the gripping fingers towards each other, but never past each other.

    Args:
        keypoints: (21, 3) in metres.
        is_gripping: (21,) as from `gripping_keypoints`.
        scale: By how much retargeting enlarges the hand.
        squeeze: Metres by which each of the robot's fingertips aims inside the operator's grip.
    """
    fingertips = _FINGERTIPS[is_gripping[_FINGERTIPS]]
    if not fingertips.size:
        return keypoints
    across = keypoints[fingertips[:2]].mean(axis=0) - keypoints[THUMB_TIP]
    width = np.linalg.norm(across)
    if not width:
        return keypoints
    wanted_width = max(width - 2 * squeeze, 0.0) / scale
    shift = across * max(1 - wanted_width / width, 0.0) / 2

    shifts = np.zeros((JOINT_COUNT, 3))
    for tip, direction in ((THUMB_TIP, 1), *((tip, -1) for tip in fingertips)):
        shifts[tip + 1 - len(_SHARES) : tip + 1] = direction * _SHARES * shift
    return keypoints + shifts
