"""Poses that depth images blur: fingers held together or crossed, pinned by the thumb, or flat."""

import numpy as np

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.simulation.hands.poses import (
    DIP_JOINTS,
    ENDS,
    INDEX,
    KNUCKLES,
    MCP_JOINTS,
    MIDDLE,
    MIDDLES,
    RING,
    SPREADS,
    THUMB,
    TIP_JOINTS,
    finger_pose,
    pinched,
    thumb_to,
    untangled,
)

# Which fingers are shut, from the index to the little finger.
_SHUT_BESIDE_A_PAIR = np.array([(0, 0, 1, 1)] * 3 + [(0, 0, 0, 1), (0, 0, 0, 0)], bool)


def sign_pose(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """The angles of a pose like a finger-spelled letter. `rest` holds the flat hand's joints."""
    family = (_together, _together, _crossed, _pinned, _pinned, _thumb_in_fist)[rng.integers(6)]
    return untangled(rng, rest, family(rng, rest))


def flat_pose(rng: np.random.Generator) -> np.ndarray:
    """The angles of a hand that lies on a table, from pressed flat to loosely arched."""
    arch = rng.random() ** 2
    knuckles = rng.normal(20 * arch, 5) + rng.normal(0, 3, 4)
    middles = rng.normal(4 + 35 * arch, 3) + rng.normal(0, 3, 4)
    angles = finger_pose(rng, knuckles, middles, rng.uniform(-0.2, 1.0))
    thumb = rng.normal((rng.uniform(-18, 16), 10 * arch, 0, 8, 0, 6), (3, 6, 8, 9, 6, 10))
    angles[THUMB] = np.radians(thumb)
    return np.clip(angles, LOWER, UPPER)


def _straight_and_shut(rng: np.random.Generator, shut: np.ndarray, fan: float) -> np.ndarray:
    knuckles = np.where(shut, rng.uniform(50, 90), rng.normal(2, 8)) + rng.normal(0, 3, 4)
    middles = np.where(shut, rng.uniform(75, 105), rng.normal(2, 4)) + rng.normal(0, 3, 4)
    return finger_pose(rng, knuckles, middles, fan)


def _together(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """Two or more straight fingers side by side, with the thumb over the others."""
    shut = _SHUT_BESIDE_A_PAIR[rng.integers(len(_SHUT_BESIDE_A_PAIR))]
    angles = _straight_and_shut(rng, shut, fan=rng.uniform(-0.35, -0.1))
    if not shut.any():
        return thumb_to(rest, angles, MCP_JOINTS[RING], rng.normal((-0.01, 0.008, -0.025), 0.008))
    last_joint = DIP_JOINTS[np.argmax(shut)]
    return thumb_to(rest, angles, last_joint, rng.normal((0.004, 0, -0.017), 0.004))


def _crossed(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """The middle finger behind and across the index finger."""
    angles = _together(rng, rest)
    pair = [INDEX, MIDDLE]
    angles[SPREADS[pair]] = np.radians(rng.normal((-12, 11), 3))
    angles[KNUCKLES[pair]] = np.radians(rng.normal((14, -14), 3) + rng.normal(0, 5))
    angles[MIDDLES[pair]] = np.radians(rng.normal((0, 16), 3))
    angles[ENDS[pair]] = np.radians(rng.normal((0, 10), 3))
    return angles


def _pinned(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """The thumb holds one finger down by its nail or its tip, and the rest stand up."""
    finger = int(rng.choice((0, 0, 1, 2, 3, 3, 3)))
    angles = _straight_and_shut(rng, np.zeros(4, bool), fan=rng.uniform(-0.2, 1.1))
    bend = rng.uniform((25, 55, 20), (75, 100, 65))
    angles[[KNUCKLES[finger], MIDDLES[finger], ENDS[finger]]] = np.radians(bend)
    if rng.random() < 0.4:
        return pinched(rest, angles, finger + 1, 0.006)
    return thumb_to(rest, angles, TIP_JOINTS[finger], rng.normal((0.002, 0, -0.012), 0.004))


def _thumb_in_fist(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """Fingers folded over the thumb, or hooked down towards it."""
    knuckles = rng.uniform(5, 85) + rng.normal(0, 6, 4)
    angles = finger_pose(rng, knuckles, rng.uniform(70, 105) + rng.normal(0, 5, 4), fan=0.0)
    knuckle = MCP_JOINTS[rng.integers(4)]
    return thumb_to(rest, angles, knuckle, rng.normal((0.005, -0.008, -0.027), 0.005))
