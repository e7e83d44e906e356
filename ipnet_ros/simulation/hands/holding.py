"""Whether a simulated hand grips something, from how near its fingers are to it."""

import numpy as np

from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.hands.contact import PER_FINGER, clearance, spheres_of
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import HELD, LABEL

# Between these two the fingers are just closing, and neither answer is wrong.
_TOUCHING_M, _CLEAR_M = 0.007, 0.016


def is_holding(scene: Scene, hand: HandState) -> bool | None:
    """True if the thumb and a finger, or three fingers, touch a thing. None if they nearly do."""
    things = [arm.held_solids for arm in scene.arms]
    things.append(scene.solids[scene.solids[:, LABEL] == HELD])
    solids = np.vstack(things)
    if not len(solids):
        return False
    fingers = spheres_of(hand.joints)[: 5 * PER_FINGER].reshape(5, PER_FINGER, 4)
    thumb_gap, *finger_gaps = (clearance(finger[2:], solids) for finger in fingers)
    nearest, _, third_nearest, _ = sorted(finger_gaps)
    gap = min(max(thumb_gap, nearest), third_nearest)
    return None if _TOUCHING_M < gap < _CLEAR_M else gap <= _TOUCHING_M
