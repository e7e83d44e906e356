"""Random scenes as users have them, and random places for the camera."""

import math

import numpy as np

from ipnet_ros.geometry.rotations import random_rotation, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES, Side, opposite
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import clearance
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.hands.grips import gripping, grips_of
from ipnet_ros.simulation.hands.poses import random_pose
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN, any_turns, level_turns, place
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.people import (
    EYES,
    Arm,
    Clothes,
    body,
    forearm_frame,
    make_arm,
    palm_down_roll,
    tucked_arm,
)
from ipnet_ros.simulation.scenes.robot_hands import ROBOT_HANDS, robot_hand
from ipnet_ros.simulation.scenes.scene import UP, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import BOX, NO_SOLIDS, lowest_point, moved, solid

BODIES = 1000
_FLOOR = -1.1


def random_scene(
    rng: np.random.Generator,
    side: Side,
    holding: bool,
    clutter: bool,
    reserved: bool = False,
    varied: bool = False,
) -> Scene:
    """A person whose first arm is the subject. With `clutter` come a room and, mostly, a table with things on it.

    `varied` adds what the suite's first version lacks: scanned objects, grips made for them, and robot hands.
    """
    at_table = clutter and rng.random() < (0.8 if holding else 0.45)
    shape, scale, clothes = random_build(rng)

    def arm(side: Side, wrist: np.ndarray, holding: bool) -> Arm:
        flat = _placed_arm(rng, side, wrist, at_table, shape, scale, clothes)
        if holding and varied and rng.random() < 0.55:
            return _holding_a_scan(rng, flat, standing=at_table and rng.random() < 0.8)
        return _filled(rng, flat, holding, at_table, reserved)

    low, high = (
        ((0.22, -0.4, -0.45), (0.48, 0.1, -0.2))
        if at_table
        else ((0.18, -0.42, -0.35), (0.48, 0.08, 0.2))
    )
    wrist = rng.uniform(low, high)
    arms, other_side = [arm(side, wrist, holding)], opposite(side)
    if rng.random() < 0.3:
        # Beside the first hand, or wherever the other arm happens to be.
        near = wrist * MIRROR["left"] + rng.normal(
            (0, -0.16, 0), (0.06, 0.07, 0.03 if at_table else 0.08)
        )
        second = arm(
            other_side, near if rng.random() < 0.6 else rng.uniform(low, high), rng.random() < 0.2
        )
        if (
            np.linalg.norm(second.hand.joints[::2, None] - arms[0].hand.joints[::2], axis=2).min()
            > 0.025
        ):
            arms.append(second)

    parts, table_height = [body(int(rng.integers(BODIES)))], None
    if len(arms) == 1:
        parts.append(tucked_arm(other_side))
    if at_table:
        table_height = height_under(rng, arms)
        parts.append(table(rng, table_height, arms, reserved, varied))
    if clutter:
        parts.append(room(rng, arms))
    return Scene(tuple(arms), np.vstack(parts), table_height)


def random_build(rng: np.random.Generator) -> tuple[np.ndarray, float, Clothes]:
    """One person's hand shape, scale and clothes."""
    shape = np.clip(rng.standard_normal(load_hand_model().shape_count), -2.5, 2.5)
    scale = rng.uniform(0.72, 1.0) if rng.random() < 0.1 else rng.normal(1.01, 0.035)
    return shape, scale, Clothes.random(rng)


def handless_scene(rng: np.random.Generator, reserved: bool = False, varied: bool = False) -> Scene:
    height = rng.uniform(-0.45, -0.25)
    person = (
        [body(int(rng.integers(BODIES))), *map(tucked_arm, SIDES)] if rng.random() < 0.4 else []
    )
    return Scene(
        (), np.vstack([*person, table(rng, height, [], reserved, varied), room(rng, [])]), height
    )


def _placed_arm(
    rng: np.random.Generator,
    side: Side,
    wrist: np.ndarray,
    at_table: bool,
    shape: np.ndarray,
    scale: float,
    clothes: Clothes,
) -> Arm:
    forearm = forearm_frame(wrist, rng.uniform(0.1, 1.4 if at_table else 1.1))
    roll = rng.uniform(-1.9, 1.4) if rng.random() < 0.6 else rng.normal(-1.3, 0.35)
    flexion, deviation = rng.normal(-0.2, 0.48), rng.normal(-0.08, 0.22)
    if at_table and rng.random() < 0.6:
        roll = palm_down_roll(forearm) + abs(rng.normal(0, 0.5))
        flexion = math.asin(forearm[2, 0]) + rng.normal(0.1, 0.35)
    bend = (min(max(flexion, -1.25), 1.15), min(max(deviation, -0.6), 0.4))
    return make_arm(side, wrist, forearm @ turn(0, roll), bend, shape, scale, clothes)


def _filled(
    rng: np.random.Generator, arm: Arm, holding: bool, upright: bool, reserved: bool
) -> Arm:
    rest = load_hand_model().rest_joints(arm.hand.shape)
    if not holding:
        return arm.posed(random_pose(rng, rest))
    if upright and rng.random() < 0.8:
        turned = (arm.hand.rotation * MIRROR[arm.hand.side]).T @ turn(
            2, rng.uniform(0, 2 * math.pi)
        )
    elif rng.random() < 0.6:  # Its axis across the palm, as a handle is held.
        turned = (
            turn(2, rng.normal(-0.25, 0.3))
            @ turn(0, -math.pi / 2)
            @ turn(2, rng.uniform(0, 2 * math.pi))
        )
    else:
        turned = random_rotation(rng)
    return arm.posed(*random_grasp(rng, rest, moved(objects.random_object(rng, reserved), turned)))


def _holding_a_scan(rng: np.random.Generator, arm: Arm, standing: bool) -> Arm:
    thing = objects.random_scan(rng)
    grips = grips_of(thing)
    # What stands on a table is taken from above or from the side.
    odds = rng.random(len(grips)) - standing * np.maximum(grips[:, 8] + 0.1, 0)
    released = rng.random() * (rng.random() < 0.2)
    best = None
    for chosen in np.argsort(-odds)[:6].reshape(2, 3):
        turns = level_turns(rng) if standing else any_turns(rng)
        wrists = arm.hand.position + rng.normal(0, 0.02, (len(turns), 3))
        holder = gripping(rng, arm, thing, grips[chosen], standing, released)
        tried = place((holder,), (AT_THE_ORIGIN,), turns, wrists, rng.uniform(0.6, 1.0))
        best = tried if best is None or tried.strain < best.strain else best
        if best.strain < 0.3:
            break
    assert best
    return best.arms[0]


def _clear_of(arms: list[Arm], things: list[np.ndarray]) -> np.ndarray:
    if arms:
        points = np.vstack([arm.vertices[::40] for arm in arms])
        spheres = np.column_stack([points, np.full(len(points), 0.008)])
        things = [thing for thing in things if clearance(spheres, thing) > 0]
    return np.vstack([NO_SOLIDS, *things])


def height_under(rng: np.random.Generator, arms: list[Arm]) -> float:
    """For a table that the arms, or what they hold, rest on or are just above."""
    lowest = min(min(arm.vertices[:, 2].min(), lowest_point(arm.held_solids)) for arm in arms)
    return lowest - (0.0 if rng.random() < 0.5 else 0.25 * rng.random() ** 2)


def table(
    rng: np.random.Generator,
    height: float,
    arms: list[Arm],
    reserved: bool = False,
    varied: bool = False,
) -> np.ndarray:
    """A table before the person, with things on it that touch no arm."""
    near, deep, wide = rng.uniform((0.13, 0.25, 0.4), (0.3, 0.55, 0.9)).tolist()
    places = rng.uniform(
        (near + 0.05, -0.45, 0), (near + 0.6, 0.45, 2 * math.pi), (rng.integers(12), 3)
    )
    things = []
    for x, y, yaw in places:
        thing = (
            objects.random_scan(rng)
            if varied and rng.random() < 0.4
            else objects.random_object(rng, reserved)
        )
        things.append(objects.standing(thing, x, y, height, yaw))
    x, y, yaw = rng.uniform((near + 0.1, -0.5, 0), (near + 0.6, 0.5, 2 * math.pi)).tolist()
    extra = rng.random()
    if varied and rng.random() < (0.1 if arms else 0.35):
        robot = robot_hand(int(rng.integers(ROBOT_HANDS)))
        pointing = (
            turn(2, yaw) @ turn(1, rng.normal(0.2, 0.7)) @ turn(0, rng.uniform(-math.pi, math.pi))
        )
        things.append(moved(robot, pointing, (x, y, height + rng.uniform(0.12, 0.4))))
    elif extra < 0.12:
        things.append(
            moved(
                objects.gripper(rng), random_rotation(rng), (x, y, height + rng.uniform(0.1, 0.35))
            )
        )
    elif extra < 0.22:
        things.append(objects.standing(objects.plant(rng), x, y, height, yaw))
    elif extra < 0.4:  # A screen, a keyboard, a pile of books.
        half_size = tuple(rng.permutation(rng.uniform((0.008, 0.07, 0.12), (0.05, 0.16, 0.25))))
        things.append(objects.standing(solid(BOX, (0, 0, 0), half_size), x, y, height, yaw))
    top = solid(BOX, (near + deep, 0, height - 0.018), (deep, wide, 0.018))
    return np.vstack([top, _clear_of(arms, things)])


def room(rng: np.random.Generator, arms: list[Arm]) -> np.ndarray:
    """A floor, a wall behind the person, and furniture."""
    wall = moved(
        solid(BOX, (-rng.uniform(0.3, 2.0), 0, 0), (0.05, 3, 2)), turn(2, rng.normal(0, 0.5))
    )
    things = [wall]
    for bearing, reach, yaw in rng.uniform(
        (0, 0.6, 0), (2 * math.pi, 1.4, 2 * math.pi), (rng.integers(3), 3)
    ):
        cabinet = solid(BOX, (0, 0, 0), tuple(rng.uniform((0.02, 0.02, 0.2), (0.3, 0.4, 0.8))))
        piece = objects.chair(rng) if rng.random() < 0.4 else cabinet
        things.append(
            objects.standing(
                piece, reach * math.cos(bearing), reach * math.sin(bearing), _FLOOR, yaw
            )
        )
    return np.vstack([solid(BOX, (0, 0, _FLOOR - 0.05), (4, 4, 0.05)), _clear_of(arms, things)])


def random_viewpoint(
    rng: np.random.Generator, scene: Scene, target: np.ndarray, distance: float
) -> Viewpoint:
    """Facing the person, over their shoulder, or anywhere above the table; mostly level, sometimes rolled."""
    kind = rng.random()
    if kind < 0.12:
        direction = unit(unit(EYES - target) + rng.normal(0, 0.2, 3))
        distance = min(distance, max(math.dist(EYES, target) - 0.06, 0.25))
    elif kind < (0.55 if scene.table_height is None else 0.3):
        direction = unit(rng.normal((1, 0, 0.1), 0.35))
    else:
        direction = unit(rng.normal((0.3, 0, 0.2)))
    if scene.table_height is not None and direction[2] < 0.1:
        direction = unit(np.array([direction[0], direction[1], 0.1 + abs(direction[2])]))
    up = UP + rng.normal(0, 0.1 if rng.random() < 0.7 else 10, 3)
    return Viewpoint.looking_at(target, target + distance * direction, up)
