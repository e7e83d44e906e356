"""Two hands that come together, and part again, over and over."""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN
from ipnet_ros.simulation.hands.touch import put
from ipnet_ros.simulation.hands.two_hand_poses import Pair
from ipnet_ros.simulation.pairs import try_meeting
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import NO_SOLIDS

# Apart for a second, together for a second, and a second each way.
PERIOD_S = 4.0
_CENTRE = np.array([0.33, 0.0, -0.01])
_RETREAT_M = 0.11
_CHOICE = 6
_GLANCE = Intrinsics(120, 120, 50, 50)


def meeting_for_a_camera(
    rng: np.random.Generator, arms: Pair, kind: str, thing: np.ndarray, viewpoint: Viewpoint
) -> Pair:
    """Right hand first, side by side in front of the chest; of a few, the one that hides the hands least."""
    found: list[Pair] = []
    while len(found) < _CHOICE:
        pair = try_meeting(rng, kind, arms, (AT_THE_ORIGIN, AT_THE_ORIGIN), _CENTRE, thing, 0.0)
        if pair:
            right, left = (arm.hand.joints.mean(axis=0) for arm in pair)
            if (
                unit(left - right)[1] > 0.7
                and math.dist((left + right) / 2, _CENTRE + np.array([0.04, 0, 0.03])) < 0.08
            ):
                found.append(pair)
    return max(
        found,
        key=lambda pair: min(Scene(pair, NO_SOLIDS).render(viewpoint, _GLANCE, 100, 100).visible),
    )


def two_hands_at(pair: Pair, opened: np.ndarray, seconds: float) -> tuple[Pair, np.ndarray]:
    """The arms, and the thing that the first held; it changes hands whenever they meet."""
    apart = 0.5 + 0.5 * math.cos(math.pi * min(max(1.5 - abs(seconds % PERIOD_S - 2.5), 0.0), 1.0))
    holder = math.floor(seconds / PERIOD_S + 0.375) % 2 if len(pair[0].held) else None
    arms, thing = [], pair[0].held_solids.copy()
    for number, arm in enumerate(pair):
        hand = arm.hand
        shift = (
            apart * _RETREAT_M * unit((0, -1, 0) * MIRROR[hand.side] + 0.4 * hand.rotation[:, 2])
        )
        angles = hand.angles + (number != holder) * min(3 * apart, 1) * (opened - hand.angles)
        arms.append(put(arm.posed(angles), hand.position + shift))
        thing[:, 3:12:4] += shift * (number == holder)
    return (arms[0], arms[1]), thing
