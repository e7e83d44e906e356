"""Random scenes as users have them. In each, the first arm's hand is the subject.

`reserved` scenes show only objects and robots that training never does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ipnet_ros.hand.skeleton import SIDES, Side, opposite
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.poses import random_pose, showy_pose
from ipnet_ros.simulation.hands.precision_grips import precision_grip
from ipnet_ros.simulation.hands.signs import sign_pose
from ipnet_ros.simulation.scenes.arms import (
    held_out_arm,
    holding_a_scan,
    holding_an_object,
    pressed_down,
    random_build,
    rest_joints,
    resting_arm,
    wrist_anywhere,
    wrist_in_front,
)
from ipnet_ros.simulation.scenes.furniture import clear_of, height_under, room, table
from ipnet_ros.simulation.scenes.people import Arm, body, tucked_arm
from ipnet_ros.simulation.scenes.robots import random_robot
from ipnet_ros.simulation.scenes.scene import Scene

BODIES = 1000
_LEAST_GAP_BETWEEN_HANDS_M = 0.025

# Gives a flat hand its pose, and perhaps something to hold.
_Poser = Callable[[Arm], Arm]


def random_scene(
    rng: np.random.Generator,
    side: Side,
    holding: bool,
    clutter: bool,
    reserved: bool = False,
    varied: bool = False,
) -> Scene:
    """A person with a free or a holding hand. With `clutter` come a room and, mostly, a table.

    `varied` adds what the evaluation suite's first version lacks, such as scanned objects.
    """
    at_table = clutter and rng.random() < (0.8 if holding else 0.45)

    def pose(arm: Arm) -> Arm:
        if holding:
            return _holding(rng, arm, at_table, reserved, varied)
        is_showy = varied and not at_table and rng.random() < 0.22
        return arm.posed((showy_pose if is_showy else random_pose)(rng, rest_joints(arm)))

    arms = _held_out_arms(rng, side, pose, at_table, reserved, varied)
    # The suite's first version is fixed, and draws its body before the table's height.
    body_number = None if varied else int(rng.integers(BODIES))
    table_height = height_under(rng, arms) if at_table else None
    return _furnished(rng, arms, table_height, clutter, reserved, varied, body_number)


def sign_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """A hand with its fingers together, crossed, or pinned by the thumb."""

    def pose(arm: Arm) -> Arm:
        return arm.posed(sign_pose(rng, rest_joints(arm)))

    arms = _held_out_arms(rng, SIDES[rng.integers(2)], pose, False, reserved)
    return _furnished(rng, arms, None, rng.random() < 0.6, reserved)


def precision_grip_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """A hand with a small thing or a rod in its fingertips, mostly at a table."""

    def pose(arm: Arm) -> Arm:
        return arm.posed(*precision_grip(rng, rest_joints(arm)))

    at_table = rng.random() < 0.75
    arms = _held_out_arms(rng, SIDES[rng.integers(2)], pose, at_table, reserved)
    return _furnished(rng, arms, height_under(rng, arms) if at_table else None, True, reserved)


def resting_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """One hand or both, lying on a table."""
    build = random_build(rng)
    side = SIDES[rng.integers(2)]
    table_height = rng.uniform(-0.42, -0.24)
    arms = [resting_arm(rng, side, table_height, build)]
    if rng.random() < 0.5:
        second = resting_arm(rng, opposite(side), table_height, build)
        arms += [second] if _are_apart(arms[0], second) else []
    return _furnished(rng, arms, table_height, True, reserved)


def flat_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """Resting hands that lie so flat that they are only low mounds on the table."""
    scene = resting_scene(rng, reserved)
    assert scene.table_height is not None
    arms = tuple(pressed_down(rng, arm, scene.table_height) for arm in scene.arms)
    return replace(scene, arms=arms)


def handless_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """A table in a room, and perhaps a person with their hands in their pockets."""
    table_height = rng.uniform(-0.45, -0.25)
    parts = [table(rng, table_height, [], reserved, varied=True), room(rng, [])]
    if rng.random() < 0.4:
        parts += [body(int(rng.integers(BODIES))), *map(tucked_arm, SIDES)]
    return Scene((), np.vstack(parts), table_height)


def robot_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """A robot at work over a table, and no hand."""
    scene = handless_scene(rng, reserved)
    assert scene.table_height is not None
    target = rng.uniform((0.3, -0.3, 0.02), (0.7, 0.3, 0.35))
    target[2] += scene.table_height
    robot = random_robot(rng, target, scene.table_height, reserved)
    return replace(scene, solids=np.vstack([scene.solids, robot.solids]), decoys=robot.decoys)


def beside_robot_scene(rng: np.random.Generator, reserved: bool) -> Scene:
    """A free or a holding hand, with a robot's tool 10 to 35 cm from it."""
    scene = random_scene(rng, SIDES[rng.integers(2)], rng.random() < 0.4, True, reserved, True)
    centre = scene.arms[0].hand.joints.mean(axis=0)
    base_height = centre[2] - 0.25 if scene.table_height is None else scene.table_height
    while True:
        target = centre + rng.uniform((0.0, -0.25, -0.05), (0.25, 0.25, 0.15))
        target[2] = max(target[2], base_height + 0.02)
        robot = random_robot(rng, target, base_height, reserved)
        if np.linalg.norm(target - centre) > 0.1 and len(clear_of(scene.arms, [robot.solids])):
            solids = np.vstack([scene.solids, robot.solids])
            return replace(scene, solids=solids, decoys=robot.decoys)


def _holding(
    rng: np.random.Generator, arm: Arm, at_table: bool, reserved: bool, varied: bool
) -> Arm:
    if varied and rng.random() < 0.55:
        return holding_a_scan(rng, arm, standing=at_table and rng.random() < 0.8)
    return holding_an_object(rng, arm, at_table, reserved)


def _held_out_arms(
    rng: np.random.Generator,
    side: Side,
    pose: _Poser,
    at_table: bool,
    reserved: bool,
    varied: bool = True,
) -> list[Arm]:
    """The subject's arm as `pose` leaves it and, three times in ten, the person's other arm."""
    build = random_build(rng)
    is_anywhere = varied and not at_table and rng.random() < 0.3
    wrist = wrist_anywhere(rng) if is_anywhere else wrist_in_front(rng, at_table)
    first = pose(held_out_arm(rng, side, wrist, at_table, build))
    if rng.random() >= 0.3:
        return [first]

    offset = rng.normal((0, -0.16, 0), (0.06, 0.07, 0.03 if at_table else 0.08))
    is_beside = rng.random() < 0.6
    wrist = wrist * MIRROR["left"] + offset if is_beside else wrist_in_front(rng, at_table)
    is_holding = rng.random() < 0.2
    second = held_out_arm(rng, opposite(side), wrist, at_table, build)
    if is_holding:
        second = _holding(rng, second, at_table, reserved, varied)
    else:
        second = second.posed(random_pose(rng, rest_joints(second)))
    return [first, second] if _are_apart(first, second) else [first]


def _are_apart(first: Arm, second: Arm) -> bool:
    gaps = np.linalg.norm(second.hand.joints[::2, None] - first.hand.joints[::2], axis=2)
    return bool(gaps.min() > _LEAST_GAP_BETWEEN_HANDS_M)


def _furnished(
    rng: np.random.Generator,
    arms: Sequence[Arm],
    table_height: float | None,
    has_room: bool,
    reserved: bool,
    varied: bool = True,
    body_number: int | None = None,
) -> Scene:
    """The scene of these arms, with a body for them, and a table and a room if asked."""
    parts = [body(int(rng.integers(BODIES)) if body_number is None else body_number)]
    if len(arms) == 1:
        parts.append(tucked_arm(opposite(arms[0].hand.side)))
    if table_height is not None:
        parts.append(table(rng, table_height, arms, reserved, varied))
    if has_room:
        parts.append(room(rng, arms))
    return Scene(tuple(arms), np.vstack(parts), table_height)
