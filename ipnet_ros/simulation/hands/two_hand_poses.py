"""Two-hand poses: each function poses both hands, and moves the second to touch the first.

The first wrist stays where it is. Whether arms can reach the result is for `reach.place` to find.
Lengths are in metres, and angles in radians unless they are named as degrees.
"""

import math

import numpy as np

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_NAMES, TIPS
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import CENTRE, FINGER_SPHERES
from ipnet_ros.simulation.hands.grasps import opened_and_closed
from ipnet_ros.simulation.hands.poses import THUMB, finger_pose, random_pose
from ipnet_ros.simulation.hands.touch import (
    HAND_SPHERES,
    arm_spheres,
    as_obstacle,
    backed_off,
    closed_on,
    eased,
    put,
)
from ipnet_ros.simulation.scenes.people import Arm

Pair = tuple[Arm, Arm]

# Slices of an arm's spheres. Each ends with the first sphere of the forearm, which is the wrist.
_HAND = slice(HAND_SPHERES + 1)
_PALM = slice(FINGER_SPHERES, HAND_SPHERES + 1)
_THUMB_BESIDE = np.radians((-5.0, 8.0, 0.0, 0.0, 0.0, 0.0))  # its angles when it lies by the palm
_FINGERS_AXIS, _BACK_AXIS = 0, 2  # of the wrist frame: along the fingers, and out of the back
_OUT_OF_PALM = -np.array([0.0, 0.0, 1.0])
_PALM_MIDDLE = np.array([0.065, 0.0, 0.0])
_HOLLOW_OF_HAND = (0.085, 0.005, -0.015)
_THUMB_WEB = (0.072, 0.028, 0)
_HALF_FINGER_SPACING_M = 0.0135

_INDEX_KNUCKLE = JOINT_NAMES.index("index_mcp")
_INDEX_PIP = JOINT_NAMES.index("index_pip")
_LITTLE_PIP = JOINT_NAMES.index("little_pip")
_INNER_KNUCKLES = [JOINT_NAMES.index(name) for name in ("middle_mcp", "ring_mcp")]
_INNER_PIPS = [JOINT_NAMES.index(name) for name in ("middle_pip", "ring_pip")]


def touching(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Puts any part of one hand against any part of the other. Both keep their rotation."""
    first = _randomly_posed(rng, first)
    second = _randomly_posed(rng, second)
    on_first = arm_spheres(first)[rng.integers(HAND_SPHERES), CENTRE]
    on_second = arm_spheres(second)[rng.integers(HAND_SPHERES), CENTRE]
    apart = unit(second.hand.position - first.hand.position)
    direction = unit(apart + rng.normal(0, 0.6, 3))
    second = _moved_to_meet(second, on_second, on_first)
    return first, backed_off(second, as_obstacle(first), direction)


def crossing(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Lays one over the other, anywhere from forearms to fingers. Both keep their rotation."""
    first = _randomly_posed(rng, first)
    second = _randomly_posed(rng, second)
    on_first = first.hand.to_camera(np.array([rng.uniform(-0.04, 0.1), 0, 0]))
    on_second = second.hand.to_camera(np.array([rng.uniform(-0.04, 0.1), 0, 0]))
    normal = np.cross(first.hand.rotation[:, _FINGERS_AXIS], second.hand.rotation[:, _FINGERS_AXIS])
    direction = rng.choice((-1, 1)) * unit(normal)
    second = _moved_to_meet(second, on_second, on_first)
    return first, backed_off(second, as_obstacle(first), direction)


def wrapping(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Closes the second hand round the first's fist, fingers or wrist. Both keep their rotation."""
    first = _randomly_posed(rng, first)
    obstacle = as_obstacle(first)
    opened, closed, _ = opened_and_closed(rng)
    second = second.posed(opened)
    hollow = second.hand.to_camera(rng.normal(_HOLLOW_OF_HAND, 0.01))
    on_first = arm_spheres(first)[rng.integers(HAND_SPHERES + 2), CENTRE]
    backwards = unit(second.hand.rotation @ rng.normal((-0.3, 0, 1), 0.15))
    second = backed_off(_moved_to_meet(second, hollow, on_first), obstacle, backwards)
    return first, closed_on(rng, second, obstacle, closed)


def palms(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Puts palm to palm: flat as in prayer or rubbing, or turned across each other and clasped."""
    clasped = rng.random() < 0.5
    twist = rng.choice((-1, 1)) * rng.uniform(0.5, 1.5) if clasped else rng.normal(0, 0.3)
    roll = rng.normal(0, 0.1)
    pitch = rng.normal(0, 0.08)
    first_from_second = turn(2, twist) @ turn(0, roll) @ turn(1, pitch) @ turn(0, math.pi)
    slide_m = 0.012 if clasped else 0.025
    on_second = rng.normal(_PALM_MIDDLE, (slide_m, 0.008, 0))
    return _palm_to_palm(rng, first, second, first_from_second, _PALM_MIDDLE, on_second, clasped)


def handshake(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Clasps two hands of one side, with the webs of their thumbs together."""
    first_from_second = turn(2, rng.normal(1.05, 0.2)) @ turn(1, math.pi + rng.normal(0, 0.1))
    on_first, on_second = rng.normal(_THUMB_WEB, (0.005, 0.004, 0), (2, 3))
    return _palm_to_palm(rng, first, second, first_from_second, on_first, on_second, clasped=True)


def fingertips(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Puts fingertips together: the second hand mirrors the first in the plane of its tips."""
    knuckle_degrees = rng.normal(rng.uniform(0, 45), 4, 4)
    pip_degrees = rng.normal(rng.uniform(0, 35), 4, 4)
    angles = finger_pose(rng, knuckle_degrees, pip_degrees, rng.random())
    angles[THUMB] = _THUMB_BESIDE + np.radians(rng.normal((12, 26, 0, 5, 0, 0), 7))
    first = first.posed(np.clip(rng.normal(angles, 0.04), LOWER, UPPER))
    second = second.posed(np.clip(rng.normal(angles, 0.04), LOWER, UPPER))

    # The plane that fits the tips best, with its normal away from the first hand.
    tips = first.hand.joints[list(TIPS)]
    centre = tips.mean(axis=0)
    _, _, principal_axes = np.linalg.svd(tips - centre)
    normal = principal_axes[-1]
    normal *= np.sign(normal @ (centre - first.hand.joints[_INDEX_KNUCKLE]))
    second = _mirroring(first, second, centre - 0.005 * normal, normal)
    return first, backed_off(second, as_obstacle(first, _HAND), normal, _HAND)


def interlaced(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Puts fingers between fingers, straight or folded onto the backs of the hands."""
    knuckle_degrees = np.full(4, rng.uniform(5, 40))
    wedge = rng.uniform(0.3, 0.9)  # half the angle between the palms, in radians
    is_folded = rng.random() < 0.65
    spread = finger_pose(rng, knuckle_degrees, np.full(4, 8.0), 1.0)
    spread[THUMB] = _THUMB_BESIDE + rng.normal(0, 0.12, len(THUMB))
    first = first.posed(np.clip(spread, LOWER, UPPER))
    second = second.posed(np.clip(spread, LOWER, UPPER))

    # The second hand mirrors the first in a plane through the line where the fingers cross.
    joints = first.hand.joints
    rotation = first.hand.rotation
    first_bone = (joints[_INNER_PIPS] - joints[_INNER_KNUCKLES]).mean(axis=0)
    on_line = joints[_INNER_KNUCKLES].mean(axis=0) + rng.uniform(0.7, 1.15) * first_bone
    along_line = unit(rotation.T @ (joints[_INDEX_PIP] - joints[_LITTLE_PIP]) * (1, 1, 0.5))
    rough_normal = turn(1, -wedge) @ _OUT_OF_PALM
    normal = unit(np.cross(along_line, np.cross(rough_normal, along_line)))
    second = _mirroring(first, second, on_line, rotation @ normal)
    # It then slides along that line, so that its fingers fall in the gaps.
    slide_m = rng.choice((-_HALF_FINGER_SPACING_M, _HALF_FINGER_SPACING_M)) * first.hand.scale
    second = put(second, second.hand.position + rotation @ along_line * slide_m)

    if is_folded:
        closed = finger_pose(rng, knuckle_degrees + 25, np.full(4, rng.uniform(50, 95)), 1.0)
        first = closed_on(rng, first, as_obstacle(second, _PALM), closed)
        second = closed_on(rng, second, as_obstacle(first, _PALM), closed)
    return _eased_apart(rng, first, second)


def _palm_to_palm(
    rng: np.random.Generator,
    first: Arm,
    second: Arm,
    first_from_second: np.ndarray,
    on_first: np.ndarray,
    on_second: np.ndarray,
    clasped: bool,
) -> Pair:
    """Flattens both hands, and brings together a point (3,) in the wrist frame of each.

    `first_from_second` is the rotation between the hands, as if the first were a right hand.
    """
    flat_poses = [
        finger_pose(rng, rng.normal(0, 3, 4), rng.normal(4, 3, 4), rng.uniform(-0.1, 0.6))
        for _ in range(2)
    ]
    for angles in flat_poses:
        angles[THUMB] = np.clip(rng.normal(_THUMB_BESIDE, 0.1), LOWER[THUMB], UPPER[THUMB])
    first = first.posed(flat_poses[0])
    second = second.posed(flat_poses[1])

    mirror = MIRROR[first.hand.side]
    rotation = first.hand.rotation @ (mirror[:, None] * first_from_second * mirror)
    second = put(second, np.zeros(3), rotation)
    second = put(second, first.hand.to_camera(on_first) - second.hand.to_camera(on_second))
    out_of_palm = -first.hand.rotation[:, _BACK_AXIS]
    second = backed_off(second, as_obstacle(first, _PALM), out_of_palm, _PALM)
    first, second = _eased_apart(rng, first, second)
    if clasped:
        _, closed, _ = opened_and_closed(rng)
        second = closed_on(rng, second, as_obstacle(first, _HAND), closed)
        _, closed, _ = opened_and_closed(rng)
        first = closed_on(rng, first, as_obstacle(second, _HAND), closed)
    return first, second


def _randomly_posed(rng: np.random.Generator, arm: Arm) -> Arm:
    """Gives an empty hand random joint angles. One that holds something keeps its grip."""
    if len(arm.held):
        return arm
    return arm.posed(random_pose(rng, load_hand_model().rest_joints(arm.hand.shape)))


def _moved_to_meet(arm: Arm, point: np.ndarray, target: np.ndarray) -> Arm:
    """Shifts the arm so that its `point` lands on `target`."""
    return put(arm, arm.hand.position + target - point)


def _mirroring(first: Arm, second: Arm, point: np.ndarray, normal: np.ndarray) -> Arm:
    """Places the second arm as the first's mirror image in the plane through `point`."""
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    position = point + reflection @ (first.hand.position - point)
    rotation = reflection @ first.hand.rotation * MIRROR["left"]
    return put(second, position, rotation)


def _eased_apart(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Nudges each hand's fingers out of the other hand."""
    second = eased(rng, second, as_obstacle(first, _HAND))
    first = eased(rng, first, as_obstacle(second, _HAND))
    return first, second
