"""The ways in which two hands meet. Each poses both, and leaves the second in contact with the first."""

import math

import numpy as np

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import TIPS
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import FINGER_SPHERES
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

_HAND, _PALM = slice(HAND_SPHERES + 1), slice(FINGER_SPHERES, HAND_SPHERES + 1)
_THUMB_BESIDE = np.radians((-5.0, 8.0, 0.0, 0.0, 0.0, 0.0))
_Z = np.array([0.0, 0.0, 1.0])


def touching(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Any part against any part, each hand turned as it was."""
    first, second = _posed(rng, first), _posed(rng, second)
    target, own = (arm_spheres(arm)[rng.integers(HAND_SPHERES), :3] for arm in (first, second))
    direction = unit(unit(second.hand.position - first.hand.position) + rng.normal(0, 0.6, 3))
    return first, backed_off(
        put(second, second.hand.position + target - own), as_obstacle(first), direction
    )


def crossing(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """One over the other, somewhere from the forearms to the fingers."""
    first, second = _posed(rng, first), _posed(rng, second)
    target, own = (
        arm.hand.to_camera(np.array([rng.uniform(-0.04, 0.1), 0, 0])) for arm in (first, second)
    )
    direction = rng.choice((-1, 1)) * unit(
        np.cross(first.hand.rotation[:, 0], second.hand.rotation[:, 0])
    )
    return first, backed_off(
        put(second, second.hand.position + target - own), as_obstacle(first), direction
    )


def wrapping(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """The second hand closed round the first's fist, fingers or wrist."""
    first = _posed(rng, first)
    opened, closed, _ = opened_and_closed(rng)
    second, obstacle = second.posed(opened), as_obstacle(first)
    hollow = second.hand.to_camera(rng.normal((0.085, 0.005, -0.015), 0.01))
    target = arm_spheres(first)[rng.integers(HAND_SPHERES + 2), :3]
    direction = unit(second.hand.rotation @ rng.normal((-0.3, 0, 1), 0.15))
    second = backed_off(put(second, second.hand.position + target - hollow), obstacle, direction)
    return first, closed_on(rng, second, obstacle, closed)


def palms(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Palm to palm: flat as in prayer, rubbing, or turned across each other and clasped."""
    clasped = rng.random() < 0.5
    twist = rng.choice((-1, 1)) * rng.uniform(0.5, 1.5) if clasped else rng.normal(0, 0.3)
    facing = (
        turn(2, twist)
        @ turn(0, rng.normal(0, 0.1))
        @ turn(1, rng.normal(0, 0.08))
        @ turn(0, math.pi)
    )
    own = rng.normal((0.065, 0, 0), (0.012 if clasped else 0.025, 0.008, 0))
    return _palm_against_palm(rng, first, second, facing, np.array([0.065, 0, 0]), own, clasped)


def handshake(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Two hands of one side, with the webs of their thumbs together."""
    facing = turn(2, rng.normal(1.05, 0.2)) @ turn(1, math.pi + rng.normal(0, 0.1))
    target, own = rng.normal((0.072, 0.028, 0), (0.005, 0.004, 0), (2, 3))
    return _palm_against_palm(rng, first, second, facing, target, own, clasped=True)


def fingertips(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Each the other's reflection in the plane of its fingertips."""
    angles = finger_pose(
        rng,
        rng.normal(rng.uniform(0, 45), 4, 4),
        rng.normal(rng.uniform(0, 35), 4, 4),
        rng.random(),
    )
    angles[THUMB] = _THUMB_BESIDE + np.radians(rng.normal((12, 26, 0, 5, 0, 0), 7))
    first, second = (
        arm.posed(np.clip(rng.normal(angles, 0.04), LOWER, UPPER)) for arm in (first, second)
    )
    tips = first.hand.joints[list(TIPS)]
    normal = np.linalg.svd(tips - tips.mean(axis=0))[2][2]
    normal *= np.sign(normal @ (tips.mean(axis=0) - first.hand.joints[5]))
    second = _reflected(first, second, tips.mean(axis=0) - 0.005 * normal, normal)
    return first, backed_off(second, as_obstacle(first, _HAND), normal, _HAND)


def interlaced(rng: np.random.Generator, first: Arm, second: Arm) -> Pair:
    """Fingers between fingers, straight or folded onto the backs of the hands."""
    knuckles, wedge, folded = rng.uniform(5, 40), rng.uniform(0.3, 0.9), rng.random() < 0.65
    spread = finger_pose(rng, np.full(4, knuckles), np.full(4, 8.0), 1.0)
    spread[THUMB] = _THUMB_BESIDE + rng.normal(0, 0.12, len(THUMB))
    first, second = (arm.posed(np.clip(spread, LOWER, UPPER)) for arm in (first, second))
    joints, axes = first.hand.joints, first.hand.rotation
    crossed = joints[[9, 13]].mean(axis=0) + rng.uniform(0.7, 1.15) * (
        joints[[10, 14]] - joints[[9, 13]]
    ).mean(axis=0)
    along = unit(axes.T @ (joints[6] - joints[18]) * (1, 1, 0.5))
    normal = unit(np.cross(along, np.cross(turn(1, -wedge) @ -_Z, along)))
    second = _reflected(first, second, crossed, axes @ normal)
    second = put(
        second,
        second.hand.position + axes @ along * (rng.choice((-0.0135, 0.0135)) * first.hand.scale),
    )
    if folded:
        closed = finger_pose(rng, np.full(4, knuckles + 25), np.full(4, rng.uniform(50, 95)), 1.0)
        first = closed_on(rng, first, as_obstacle(second, _PALM), closed)
        second = closed_on(rng, second, as_obstacle(first, _PALM), closed)
    second = eased(rng, second, as_obstacle(first, _HAND))
    return eased(rng, first, as_obstacle(second, _HAND)), second


def _posed(rng: np.random.Generator, arm: Arm) -> Arm:
    """A hand that holds something keeps its grip."""
    return (
        arm
        if len(arm.held)
        else arm.posed(random_pose(rng, load_hand_model().rest_joints(arm.hand.shape)))
    )


def _reflected(first: Arm, second: Arm, point: np.ndarray, normal: np.ndarray) -> Arm:
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    return put(
        second,
        point + reflection @ (first.hand.position - point),
        reflection @ first.hand.rotation * MIRROR["left"],
    )


def _palm_against_palm(
    rng: np.random.Generator,
    first: Arm,
    second: Arm,
    facing: np.ndarray,
    target: np.ndarray,
    own: np.ndarray,
    clasped: bool,
) -> Pair:
    """`facing` turns the first hand's frame into the second's, were the first a right hand."""
    flat = [
        finger_pose(rng, rng.normal(0, 3, 4), rng.normal(4, 3, 4), rng.uniform(-0.1, 0.6))
        for _ in range(2)
    ]
    for angles in flat:
        angles[THUMB] = np.clip(rng.normal(_THUMB_BESIDE, 0.1), LOWER[THUMB], UPPER[THUMB])
    first, mirror = first.posed(flat[0]), MIRROR[first.hand.side]
    second = put(
        second.posed(flat[1]),
        np.zeros(3),
        first.hand.rotation @ (mirror[:, None] * facing * mirror),
    )
    second = put(second, first.hand.to_camera(target) - second.hand.to_camera(own))
    second = backed_off(second, as_obstacle(first, _PALM), -first.hand.rotation[:, 2], _PALM)
    second = eased(rng, second, as_obstacle(first, _HAND))
    first = eased(rng, first, as_obstacle(second, _HAND))
    if clasped:
        second = closed_on(rng, second, as_obstacle(first, _HAND), opened_and_closed(rng)[1])
        first = closed_on(rng, first, as_obstacle(second, _HAND), opened_and_closed(rng)[1])
    return first, second
