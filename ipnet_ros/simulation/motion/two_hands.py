"""Two-hand motion: hands that come together and part again, over and over."""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN
from ipnet_ros.simulation.hands.touch import SOLID_CENTRE, put
from ipnet_ros.simulation.hands.two_hand_poses import Pair
from ipnet_ros.simulation.pairs import try_two_hand_pose
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import NO_SOLIDS

# Each period has a second apart, one of approach, one together, and one of retreat.
PERIOD_S = 4.0
_MIDDLE_OF_CONTACT_S = 2.5
_RETREAT_M = 0.11

_WRISTS_CENTRE = np.array([0.33, 0.0, -0.01])  # in front of the chest
_HANDS_CENTRE = _WRISTS_CENTRE + np.array([0.04, 0, 0.03])
_MOST_OFF_CENTRE_M = 0.08
_LEAST_SIDEWAYS = 0.7  # of the unit vector from the right hand to the left
_CANDIDATES = 6
# A coarse image is enough to tell how much of each hand is hidden.
_PREVIEW_SIZE = 100
_PREVIEW = Intrinsics(120, 120, 50, 50)


def meeting_for_a_camera(
    rng: np.random.Generator, arms: Pair, kind: str, thing: np.ndarray, viewpoint: Viewpoint
) -> Pair:
    """Returns a two-hand pose of this `kind`, with the hands side by side in front of the chest.

    Of a few candidates, it is the one that `viewpoint` sees best. `arms` are right, then left.
    """
    one_person = (AT_THE_ORIGIN, AT_THE_ORIGIN)
    candidates: list[Pair] = []
    while len(candidates) < _CANDIDATES:
        pair = try_two_hand_pose(rng, kind, arms, one_person, _WRISTS_CENTRE, thing, gap_m=0.0)
        if pair is not None and _is_side_by_side(pair):
            candidates.append(pair)

    def least_visible_share(pair: Pair) -> float:
        preview = Scene(pair, NO_SOLIDS).render(viewpoint, _PREVIEW, _PREVIEW_SIZE, _PREVIEW_SIZE)
        return min(preview.visible)

    return max(candidates, key=least_visible_share)


def _is_side_by_side(pair: Pair) -> bool:
    right, left = (arm.hand.joints.mean(axis=0) for arm in pair)
    _, leftwards, _ = unit(left - right)
    off_centre_m = math.dist((left + right) / 2, _HANDS_CENTRE)
    return leftwards > _LEAST_SIDEWAYS and off_centre_m < _MOST_OFF_CENTRE_M


def two_hands_at(pair: Pair, opened: np.ndarray, seconds: float) -> tuple[Pair, np.ndarray]:
    """Returns the arms at this time, and the solids of the thing that the first arm holds, if any.

    `pair` is the pose in which they touch. An empty hand opens to the angles `opened` as it
    retreats. The thing changes hands each time that they touch.
    """
    from_contact_s = abs(seconds % PERIOD_S - _MIDDLE_OF_CONTACT_S)
    approach = min(max(1.5 - from_contact_s, 0.0), 1.0)  # 1 for half a second either side
    apart = 0.5 + 0.5 * math.cos(math.pi * approach)
    handovers = math.floor(seconds / PERIOD_S + (1 - _MIDDLE_OF_CONTACT_S / PERIOD_S))
    holder = handovers % 2 if len(pair[0].held) else None

    arms = []
    thing = pair[0].held_solids.copy()
    for number, arm in enumerate(pair):
        hand = arm.hand
        outwards = (0, -1, 0) * MIRROR[hand.side]
        back_of_hand = hand.rotation[:, 2]
        shift = apart * _RETREAT_M * unit(outwards + 0.4 * back_of_hand)
        if number == holder:
            opening = 0.0
            thing[:, SOLID_CENTRE] += shift
        else:
            opening = min(3 * apart, 1)
        angles = hand.angles + opening * (opened - hand.angles)
        arms.append(put(arm.posed(angles), hand.position + shift))
    return (arms[0], arms[1]), thing
