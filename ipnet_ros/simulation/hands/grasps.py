"""A hand closed on an object, from a power grip to a fingertip hold, or still on its way there.

Poses are joint angles in radians. Positions are in metres, in the wrist frame of a right hand.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER, angles_from_degrees
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.hands.contact import (
    clearance,
    close_on,
    grip_slack,
    joints_of,
    spheres_of,
)
from ipnet_ros.simulation.hands.poses import ACROSS, THUMB, finger_pose, untangled
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.solids import HELD, LABEL, moved

_THUMB_OPEN = angles_from_degrees(thumb_cmc_flexion=-6, thumb_cmc_abduction=42)[THUMB]
_THUMB_CLOSED = angles_from_degrees(
    thumb_cmc_flexion=42, thumb_cmc_abduction=32, thumb_mcp_flexion=30, thumb_ip_flexion=30
)[THUMB]
_NO_TURN = np.eye(3)
_ATTEMPTS = 5
_MOST_PUSHES = 20


class _Grasp(NamedTuple):
    slack: float  # how loose it is; the less, the better the thumb opposes the fingers
    opened: np.ndarray  # the pose from which the hand closed
    angles: np.ndarray  # the pose in which it met the object
    held: np.ndarray  # the object's solids
    outwards: np.ndarray  # the direction from the palm to the object


def random_grasp(
    rng: np.random.Generator, rest: np.ndarray, thing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A pose that holds `thing`, and the thing's solids where they are held.

    `rest` is the flat hand's joints (21, 3). `thing` is at the origin, turned as it will be held.
    """
    attempts = [_try_grasp(rng, rest, thing) for _ in range(_ATTEMPTS)]
    grasp = min(attempts, key=lambda attempt: attempt.slack)
    angles, held = grasp.angles, grasp.held
    if rng.random() < 0.2:  # The hand is still reaching for it, or has let go.
        angles = angles + rng.random() * (grasp.opened - angles)
        held = moved(held, _NO_TURN, rng.uniform(0, 0.05) * grasp.outwards)
    held[:, LABEL] = HELD
    return untangled(rng, rest, angles), held


def opened_and_closed(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """The first and last pose of a grasp, and its power: 0 for a fingertip hold, 1 for a fist."""
    fan = rng.uniform(0, 0.9)
    knuckles = rng.normal(0, 8) + rng.normal(0, 4, 4)
    middles = rng.uniform(3, 28) + rng.normal(0, 4, 4)
    opened = finger_pose(rng, knuckles, middles, fan)

    power = rng.random()
    # The outer fingers often take no part: they stay out, or tuck in.
    idle = rng.normal(0, 14) * (ACROSS + 1)
    knuckles = rng.uniform(45, 75) + 15 * power + idle + rng.normal(0, 5, 4)
    middles = 20 + 75 * power + idle + rng.normal(0, 7, 4)
    closed = finger_pose(rng, knuckles, middles, fan)

    opposition = rng.normal(0, 0.2, len(THUMB))
    opened[THUMB] = _THUMB_OPEN + opposition
    closed[THUMB] = _THUMB_CLOSED + opposition + rng.normal(0, 0.2, len(THUMB))
    closed[THUMB[-1]] *= 1.5 * power  # A fingertip hold keeps the thumb straight.
    return np.clip(opened, LOWER, UPPER), np.clip(closed, LOWER, UPPER), power


def _try_grasp(rng: np.random.Generator, rest: np.ndarray, thing: np.ndarray) -> _Grasp:
    """Puts the thing before an open hand, pushes it clear of the skin, and closes the hand."""
    rig = load_hand_model().rig
    grids = load_meshes().grids
    opened, closed, power = opened_and_closed(rng)
    open_spheres = spheres_of(joints_of(rig, rest, opened))
    outwards = unit(rng.normal((0.35, 0.08, -1.0), (0.25, 0.18, 0.0)))
    on_palm = rng.normal((0.08, 0.014, -0.025), (0.01, 0.013, 0.0))
    centre = on_palm + 0.05 * (1 - power) * outwards
    for _ in range(_MOST_PUSHES):
        held = moved(thing, _NO_TURN, centre)
        gap = clearance(open_spheres, held)
        if gap > -0.001:
            break
        centre += max(-gap, 0.004) * outwards
    angles = close_on(rig, rest, opened, closed, held, grids)
    slack = grip_slack(spheres_of(joints_of(rig, rest, angles)), held, grids)
    return _Grasp(slack, opened, angles, held, outwards)
