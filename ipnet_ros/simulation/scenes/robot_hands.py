"""Made-up robot hands with four or five digits, which the tracker must not take for a person's.

A slab of a palm and a thick mount give them away.
"""

from functools import cache

import numpy as np

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.simulation.scenes.solids import (
    BOX,
    CYLINDER,
    FURNITURE,
    NO_SOLIDS,
    ball,
    moved,
    rod,
    solid,
)

ROBOT_HANDS = 400


@cache
def robot_hand(number: int, with_arm: bool = True) -> np.ndarray:
    """The solids of a hand with its knuckles at the origin, fingers along x and palm towards -z.

    Each `number` gives another.
    """
    rng = np.random.default_rng([5, number])
    finger_count = int(rng.choice((3, 4, 4)))
    is_blocky = rng.random() < 0.6
    link_radius = rng.uniform(0.009, 0.013)
    link_length = rng.uniform(0.028, 0.045)
    gap = rng.uniform(0.001, 0.005)
    if finger_count == 3:  # Its links are servos.
        link_radius *= 1.3
        link_length *= 1.25
        gap += 0.005

    half_width = finger_count * (link_radius + gap) - gap
    half_length = rng.uniform(0.045, 0.065)
    half_thickness = rng.uniform(0.017, 0.026)
    wrist = np.array([-2 * half_length, 0, 0])
    mount, arm = _mount_and_arm(rng, wrist)
    parts = [
        solid(BOX, (-half_length, 0, 0), (half_length, half_width, half_thickness)),
        solid(CYLINDER, wrist, (0.024, 0.024, 0.026)),
        mount,
        arm if with_arm else NO_SOLIDS,
    ]

    curl = rng.beta(1, 2) * 1.2
    fan = rng.uniform(0, 0.3)
    for across in np.linspace(-1, 1, finger_count):
        bends = rng.normal(curl, 0.2, 3).clip(-0.1, 1.5)
        finger = _finger(bends, link_radius, link_length, is_blocky)
        knuckle = (0, across * (half_width - link_radius), 0)
        parts.append(moved(finger, turn(2, fan * across), knuckle))

    bends = rng.normal(0.6 * curl, 0.25, 3)
    thumb = _finger(bends, 1.1 * link_radius, 1.1 * link_length, is_blocky)
    opposition = turn(0, -rng.uniform(0, 1.4)) @ turn(2, rng.uniform(0.8, 1.6))
    parts.append(moved(thumb, opposition, (-1.5 * half_length, half_width, -0.01)))
    left_or_right = np.diag([1.0, rng.choice((-1, 1)), 1.0])
    return moved(np.vstack(parts), left_or_right)


def _mount_and_arm(rng: np.random.Generator, wrist: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The housing of the hand's motors, and the two links of an arm behind it."""
    radius = rng.uniform(0.042, 0.068)
    flange = wrist + rng.uniform(0.08, 0.22) * unit(rng.normal((-1, 0, 0), 0.12))
    elbow = flange + rng.uniform(0.1, 0.3) * unit(rng.normal((-0.6, 0, 0), 0.5))
    front = wrist + rng.uniform(0, 0.2) * (flange - wrist)
    mount = rod(front, flange, radius * rng.uniform(0.85, 1), radius, FURNITURE)
    shoulder = elbow + 0.4 * unit(rng.normal((-0.5, 0, 0)))
    arm = [
        ball(flange, 1.1 * radius, FURNITURE),
        rod(flange, elbow, 0.04, 0.045, FURNITURE),
        rod(elbow, shoulder, 0.05, 0.06, FURNITURE),
    ]
    return mount, np.vstack(arm)


def _finger(bends: np.ndarray, radius: float, length: float, is_blocky: bool) -> np.ndarray:
    """A chain of equal links along x, with a barrel across each joint. `bends` are in radians."""
    along = np.array([length, 0, 0])
    if is_blocky:
        bar = solid(BOX, along / 2, (0.45 * length, radius, radius))
    else:
        bar = rod(0.1 * along, along, 0.9 * radius, 0.9 * radius, FURNITURE)
    axle = np.array([0, 1.1 * radius, 0])
    barrel = rod(-axle, axle, 1.05 * radius, 1.05 * radius, FURNITURE)
    finger = NO_SOLIDS
    for bend in bends[::-1]:  # From the tip to the knuckle.
        outer_links = moved(finger, np.eye(3), along)
        finger = moved(np.vstack([bar, barrel, outer_links]), turn(1, bend))
    return finger
