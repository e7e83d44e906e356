"""Small things held in the fingertips, and rods that lie along the fingers."""

import math

import numpy as np

from ipnet_ros.geometry.rotations import frame_along, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.hands.contact import (
    CENTRE,
    PER_FINGER,
    RADIUS,
    clearance,
    joints_of,
    spheres_of,
)
from ipnet_ros.simulation.hands.poses import ACROSS, finger_pose, pinched
from ipnet_ros.simulation.scenes.solids import BOX, CYLINDER, ELLIPSOID, HELD, moved, rod, solid

_THUMB_PAD, _INDEX_PAD = PER_FINGER - 1, 2 * PER_FINGER - 1
_PADS_M = 0.012
_DEEPEST_OVERLAP_M = 0.006
_ATTEMPTS = 6
# In the wrist frame: a pen rests on the web of the thumb, and a tool's handle under the palm.
_ROD_RESTS = np.array([(0.075, 0.045, -0.012), (0.035, -0.005, -0.032)])


def precision_grip(rng: np.random.Generator, rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hand's angles, and the solids that it holds or is about to, in the wrist frame."""
    rig = load_hand_model().rig
    is_rod = rng.random() < 0.35
    for _ in range(_ATTEMPTS):
        width = rng.uniform(0.007, 0.022) if is_rod else rng.uniform(0.01, 0.06)
        angles = pinched(rest, _reaching_pose(rng, width), 1, width + _PADS_M)
        spheres = spheres_of(joints_of(rig, rest, angles))
        thumb, index = spheres[_THUMB_PAD], spheres[_INDEX_PAD]
        centre = (thumb[CENTRE] + index[CENTRE]) / 2
        across = index[CENTRE] - thumb[CENTRE]
        half_width = max((math.hypot(*across) - thumb[RADIUS] - index[RADIUS]) / 2 + 0.001, 0.003)
        thing = (_rod_through if is_rod else _block_between)(rng, centre, across, half_width)
        if clearance(spheres, thing) > -_DEEPEST_OVERLAP_M:
            break
    if not is_rod and rng.random() < 0.25:  # Just before the grip, or just after it.
        angles = pinched(rest, angles * rng.uniform(0.4, 1), 1, width + rng.uniform(0.03, 0.08))
        thing = moved(thing, np.eye(3), rng.uniform(0, 0.05) * unit(centre))
    return np.clip(angles, LOWER, UPPER), thing


def _reaching_pose(rng: np.random.Generator, width: float) -> np.ndarray:
    """The other fingers follow the index finger, stand off, or tuck in."""
    idle = rng.normal(3, 14) * (ACROSS + 1)
    knuckles = rng.uniform(35, 65) - 300 * width + idle + rng.normal(0, 4, 4)
    middles = rng.uniform(12, 55) + idle + rng.normal(0, 5, 4)
    return finger_pose(rng, knuckles, middles, rng.uniform(-0.1, 0.6))


def _block_between(
    rng: np.random.Generator, centre: np.ndarray, across: np.ndarray, half_width: float
) -> np.ndarray:
    half_length, half_height = rng.uniform((0.006, 0.005), (0.045, 0.022)).tolist()
    shape = int(rng.choice((BOX, BOX, CYLINDER, ELLIPSOID)))
    ahead = rng.uniform(0, 0.6) * half_height
    block = solid(shape, (0, 0, ahead), (half_width, half_length, half_height), HELD)
    return moved(block, frame_along(across, centre) @ turn(0, rng.normal(0, 0.4)), centre)


def _rod_through(
    rng: np.random.Generator, centre: np.ndarray, _: np.ndarray, radius: float
) -> np.ndarray:
    if rng.random() < 0.75:
        direction = unit(centre - rng.normal(_ROD_RESTS[rng.integers(2)], 0.008))
    else:
        direction = unit(rng.standard_normal(3))
    ahead, behind = rng.uniform((0.015, 0.03), (0.16, 0.12)).tolist()
    radius = min(radius, 0.012)
    return rod(centre - behind * direction, centre + ahead * direction, radius, 0.8 * radius, HELD)
