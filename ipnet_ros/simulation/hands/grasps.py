"""A hand closed on an object, from a power grip to a fingertip hold, or still on its way there."""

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
_STILL = np.eye(3)
_ATTEMPTS = 5


class _Attempt(NamedTuple):
    slack: float
    opened: np.ndarray
    angles: np.ndarray
    held: np.ndarray
    away: np.ndarray  # from the palm


def random_grasp(
    rng: np.random.Generator, rest: np.ndarray, thing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The angles, and the object's solids in the wrist frame. `thing` comes turned as it will be held."""
    _, opened, angles, held, away = min(
        (_attempt(rng, rest, thing) for _ in range(_ATTEMPTS)), key=lambda a: a.slack
    )
    if rng.random() < 0.2:
        angles += rng.random() * (opened - angles)
        held = moved(held, _STILL, rng.uniform(0, 0.05) * away)
    held[:, LABEL] = HELD
    return untangled(rng, rest, angles), held


def opened_and_closed(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """The two ends of a grasping motion, and its power: 0 for a fingertip hold, 1 for a fist."""
    fan = rng.uniform(0, 0.9)
    opened = finger_pose(
        rng, rng.normal(0, 8) + rng.normal(0, 4, 4), rng.uniform(3, 28) + rng.normal(0, 4, 4), fan
    )
    power = rng.random()
    # The outer fingers often take no part: they stay out, or tuck in.
    idle = rng.normal(0, 14) * (ACROSS + 1)
    knuckles = rng.uniform(45, 75) + 15 * power + idle + rng.normal(0, 5, 4)
    closed = finger_pose(rng, knuckles, 20 + 75 * power + idle + rng.normal(0, 7, 4), fan)
    opposition = rng.normal(0, 0.2, len(THUMB))
    opened[THUMB] = _THUMB_OPEN + opposition
    closed[THUMB] = _THUMB_CLOSED + opposition + rng.normal(0, 0.2, len(THUMB))
    closed[THUMB[-1]] *= 1.5 * power  # A fingertip hold keeps the thumb straight.
    return np.clip(opened, LOWER, UPPER), np.clip(closed, LOWER, UPPER), power


def _attempt(rng: np.random.Generator, rest: np.ndarray, thing: np.ndarray) -> _Attempt:
    rig, grids = load_hand_model().rig, load_meshes().grids
    opened, closed, power = opened_and_closed(rng)
    spheres = spheres_of(joints_of(rig, rest, opened))
    away = unit(rng.normal((0.35, 0.08, -1.0), (0.25, 0.18, 0.0)))
    centre = rng.normal((0.08, 0.014, -0.025), (0.01, 0.013, 0.0)) + 0.05 * (1 - power) * away
    for _ in range(20):
        held = moved(thing, _STILL, centre)
        gap = clearance(spheres, held)
        if gap > -0.001:
            break
        centre += max(-gap, 0.004) * away
    angles = close_on(rig, rest, opened, closed, held, grids)
    return _Attempt(
        grip_slack(spheres_of(joints_of(rig, rest, angles)), held, grids),
        opened,
        angles,
        held,
        away,
    )
