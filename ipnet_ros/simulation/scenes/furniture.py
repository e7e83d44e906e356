"""What surrounds the person: a table with things on it, and a room."""

import math
from collections.abc import Sequence

import numpy as np

from ipnet_ros.geometry.rotations import random_rotation, turn
from ipnet_ros.simulation.hands.contact import clearance
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.robot_hands import ROBOT_HANDS, robot_hand
from ipnet_ros.simulation.scenes.robots import cable
from ipnet_ros.simulation.scenes.solids import BOX, NO_SOLIDS, ORIGIN, lowest_point, moved, solid

FLOOR_HEIGHT = -1.1
_FULL_TURN = 2 * math.pi


def clear_of(arms: Sequence[Arm], things: list[np.ndarray]) -> np.ndarray:
    """The solids of those things that touch none of the arms."""
    if arms:
        points = np.vstack([arm.vertices[::40] for arm in arms])
        spheres = np.column_stack([points, np.full(len(points), 0.008)])
        things = [thing for thing in things if clearance(spheres, thing) > 0]
    return np.vstack([NO_SOLIDS, *things])


def height_under(rng: np.random.Generator, arms: Sequence[Arm]) -> float:
    """The height of a table that the arms, or what they hold, rest on or are just above."""
    lowest = min(min(arm.vertices[:, 2].min(), lowest_point(arm.held_solids)) for arm in arms)
    gap = 0.0 if rng.random() < 0.5 else 0.25 * rng.random() ** 2
    return lowest - gap


def table(
    rng: np.random.Generator,
    height: float,
    arms: Sequence[Arm],
    reserved: bool = False,
    varied: bool = False,
    workshop: bool = True,
) -> np.ndarray:
    """A table before the person, with things on it that touch no arm.

    `varied` adds what the evaluation suite's first version lacks, such as scanned objects. Without
    `workshop` it adds only what the two-hand suite has: no tripods, cloth or cables.
    """
    near, half_depth, half_width = rng.uniform((0.13, 0.25, 0.4), (0.3, 0.55, 0.9)).tolist()
    count = rng.integers(12)
    places = rng.uniform((near + 0.05, -0.45, 0), (near + 0.6, 0.45, _FULL_TURN), (count, 3))
    things = []
    for x, y, yaw in places:
        is_scan = varied and rng.random() < 0.4
        thing = objects.random_scan(rng) if is_scan else objects.random_object(rng, reserved)
        things.append(objects.standing(thing, x, y, height, yaw))

    x, y, yaw = rng.uniform((near + 0.1, -0.5, 0), (near + 0.6, 0.5, _FULL_TURN)).tolist()
    large_thing = rng.random()
    if varied and workshop and rng.random() < (0.2 if arms else 0.6):
        things.append(_workshop_thing(rng, x, y, height, yaw))
    elif varied and not workshop and rng.random() < 0.1:
        things.append(_robot_hand_over(rng, x, y, height, yaw))
    elif large_thing < 0.12:
        gripper = objects.gripper(rng)
        axes = random_rotation(rng)
        things.append(moved(gripper, axes, (x, y, height + rng.uniform(0.1, 0.35))))
    elif large_thing < 0.22:
        things.append(objects.standing(objects.plant(rng), x, y, height, yaw))
    elif large_thing < 0.4:  # A screen, a keyboard, a pile of books.
        half_size = tuple(rng.permutation(rng.uniform((0.008, 0.07, 0.12), (0.05, 0.16, 0.25))))
        things.append(objects.standing(solid(BOX, ORIGIN, half_size), x, y, height, yaw))
    top = solid(BOX, (near + half_depth, 0, height - 0.018), (half_depth, half_width, 0.018))
    return np.vstack([top, clear_of(arms, things)])


def _workshop_thing(
    rng: np.random.Generator, x: float, y: float, height: float, yaw: float
) -> np.ndarray:
    """A robot hand, a camera on its stand, a heap of cloth, or cables."""
    kind = rng.random()
    if kind < 0.25:
        return _robot_hand_over(rng, x, y, height, yaw)
    if kind < 0.55:
        return objects.standing(objects.camera_on_a_stand(rng), x, y, height, yaw)
    if kind < 0.85:
        return moved(objects.cloth(rng), turn(2, yaw), (x, y, height))
    start = np.array([x, y, height + 0.02])
    return np.vstack([cable(rng, start, start + rng.normal(0, (0.2, 0.2, 0.01))) for _ in range(3)])


def _robot_hand_over(
    rng: np.random.Generator, x: float, y: float, height: float, yaw: float
) -> np.ndarray:
    hand = robot_hand(int(rng.integers(ROBOT_HANDS)))
    pitch, roll = rng.normal(0.2, 0.7), rng.uniform(-math.pi, math.pi)
    pointing = turn(2, yaw) @ turn(1, pitch) @ turn(0, roll)
    return moved(hand, pointing, (x, y, height + rng.uniform(0.12, 0.4)))


def room(rng: np.random.Generator, arms: Sequence[Arm]) -> np.ndarray:
    """A floor, a wall behind the person, and up to two chairs or cabinets."""
    wall = solid(BOX, (-rng.uniform(0.3, 2.0), 0, 0), (0.05, 3, 2))
    things = [moved(wall, turn(2, rng.normal(0, 0.5)))]
    places = rng.uniform((0, 0.6, 0), (_FULL_TURN, 1.4, _FULL_TURN), (rng.integers(3), 3))
    for bearing, distance, yaw in places:
        cabinet = solid(BOX, ORIGIN, tuple(rng.uniform((0.02, 0.02, 0.2), (0.3, 0.4, 0.8))))
        piece = objects.chair(rng) if rng.random() < 0.4 else cabinet
        x, y = distance * math.cos(bearing), distance * math.sin(bearing)
        things.append(objects.standing(piece, x, y, FLOOR_HEIGHT, yaw))
    floor = solid(BOX, (0, 0, FLOOR_HEIGHT - 0.05), (4, 4, 0.05))
    return np.vstack([floor, clear_of(arms, things)])
