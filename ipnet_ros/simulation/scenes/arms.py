"""Random arms of one person: held out, resting on a table, and with something in the hand."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.rotations import random_rotation, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.hands.grips import GRIP_APPROACH, gripping, grips_of
from ipnet_ros.simulation.hands.poses import LITTLE, TIP_JOINTS, random_pose
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN, any_turns, level_turns, place
from ipnet_ros.simulation.hands.signs import flat_pose
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.people import (
    RIGHT_SHOULDER,
    Arm,
    Clothes,
    forearm_frame,
    make_arm,
    palm_down_roll,
)
from ipnet_ros.simulation.scenes.solids import moved

_FLEXION_LIMITS, _DEVIATION_LIMITS = (-1.25, 1.15), (-0.6, 0.4)
_FULL_TURN = 2 * math.pi
_FINGERTIPS = TIP_JOINTS[:LITTLE]


class Build(NamedTuple):
    """What a person's two arms have in common."""

    shape: np.ndarray
    scale: float
    clothes: Clothes


def random_build(rng: np.random.Generator) -> Build:
    """One in ten is a child's."""
    shape = np.clip(rng.standard_normal(load_hand_model().shape_count), -2.5, 2.5)
    scale = rng.uniform(0.72, 1.0) if rng.random() < 0.1 else rng.normal(1.01, 0.035)
    return Build(shape, scale, Clothes.random(rng))


def rest_joints(arm: Arm) -> np.ndarray:
    """The (21, 3) joints of the arm's hand when it is flat, in its wrist frame."""
    return load_hand_model().rest_joints(arm.hand.shape)


def wrist_in_front(rng: np.random.Generator, at_table: bool) -> np.ndarray:
    """A place for a right wrist before the body."""
    if at_table:
        return rng.uniform((0.22, -0.4, -0.45), (0.48, 0.1, -0.2))
    return rng.uniform((0.18, -0.42, -0.35), (0.48, 0.08, 0.2))


def wrist_anywhere(rng: np.random.Generator) -> np.ndarray:
    """A place for a right wrist within reach: by the hip, out to the side, or above the head."""
    while True:
        direction = unit(rng.normal((0.4, -0.3, -0.1)))
        wrist = RIGHT_SHOULDER + rng.uniform(0.25, 0.54) * direction
        is_clear_of_the_body = wrist[0] > 0.18 or (wrist[0] > -0.05 and wrist[1] < -0.26)
        if is_clear_of_the_body:
            return wrist


def held_out_arm(
    rng: np.random.Generator, side: Side, wrist: np.ndarray, at_table: bool, build: Build
) -> Arm:
    """An arm with a flat hand and a bent wrist. Over a table, the palm mostly faces down."""
    forearm = forearm_frame(wrist, rng.uniform(0.1, 1.4 if at_table else 1.1))
    roll = rng.uniform(-1.9, 1.4) if rng.random() < 0.6 else rng.normal(-1.3, 0.35)
    flexion, deviation = rng.normal(-0.2, 0.48), rng.normal(-0.08, 0.22)
    if at_table and rng.random() < 0.6:
        roll = palm_down_roll(forearm) + abs(rng.normal(0, 0.5))
        flexion = math.asin(forearm[2, 0]) + rng.normal(0.1, 0.35)
    bend = (_within(_FLEXION_LIMITS, flexion), _within(_DEVIATION_LIMITS, deviation))
    return make_arm(side, wrist, forearm @ turn(0, roll), bend, *build)


def resting_arm(rng: np.random.Generator, side: Side, table_height: float, build: Build) -> Arm:
    """An arm whose hand lies on the table, mostly flat, or has just begun to rise from it."""
    for _ in range(8):
        wrist = rng.uniform((0.2, -0.4, table_height + 0.03), (0.48, 0.02, table_height + 0.03))
        forearm = forearm_frame(wrist, rng.uniform(0.1, 1.3))
        slope = math.asin(forearm[2, 0])
        if -rng.uniform(0.1, 0.7) < slope < -0.03:  # The elbow is on the table or above it.
            break
    model = load_hand_model()
    is_flat = rng.random() < 0.8
    angles = flat_pose(rng) if is_flat else random_pose(rng, model.rest_joints(build.shape))
    roll = palm_down_roll(forearm) + (rng.normal(0.03, 0.07) if is_flat else rng.uniform(0, 1.4))
    # The wrist bends until the fingertips are as low as the heel of the hand.
    tips_ahead, _, tips_up = model.pose(angles, build.shape)[0][_FINGERTIPS].mean(axis=0)
    pitch = math.atan2(tips_up + 0.015, tips_ahead) if is_flat else rng.normal(-0.15, 0.15)
    bend = (slope + pitch, _within(_DEVIATION_LIMITS, rng.normal(-0.08, 0.2)))
    arm = make_arm(side, wrist, forearm @ turn(0, roll), bend, *build).posed(angles)

    # Flesh gives, so a resting hand sinks in a little.
    gap = rng.uniform(0, 0.05) if rng.random() < 0.2 else -rng.uniform(0.001, 0.008)
    lift = table_height + gap - arm.vertices[: model.hand_vertex_count, 2].min()
    return _lifted(arm, lift)


def pressed_down(rng: np.random.Generator, arm: Arm, table_height: float) -> Arm:
    """A resting arm, lowered until much of its hand touches the table, as a relaxed one does."""
    heights = arm.vertices[: load_hand_model().hand_vertex_count, 2]
    lift = table_height - np.quantile(heights, rng.uniform(0.08, 0.3))
    return _lifted(arm, float(lift))


def _lifted(arm: Arm, lift: float) -> Arm:
    return replace(arm, hand=replace(arm.hand, position=arm.hand.position + np.array([0, 0, lift])))


def holding_an_object(rng: np.random.Generator, arm: Arm, upright: bool, reserved: bool) -> Arm:
    """The arm with its hand closed on a made-up object, which mostly stands `upright` if asked."""
    if upright and rng.random() < 0.8:
        wrist_from_world = (arm.hand.rotation * MIRROR[arm.hand.side]).T
        wrist_from_object = wrist_from_world @ turn(2, rng.uniform(0, _FULL_TURN))
    elif rng.random() < 0.6:  # Its axis across the palm, as a handle is held.
        across_the_palm = turn(2, rng.normal(-0.25, 0.3)) @ turn(0, -math.pi / 2)
        wrist_from_object = across_the_palm @ turn(2, rng.uniform(0, _FULL_TURN))
    else:
        wrist_from_object = random_rotation(rng)
    thing = moved(objects.random_object(rng, reserved), wrist_from_object)
    return arm.posed(*random_grasp(rng, rest_joints(arm), thing))


def holding_a_scan(rng: np.random.Generator, arm: Arm, standing: bool) -> Arm:
    """The arm with its hand on a scanned object, turned so as to strain the joints least."""
    thing = objects.random_scan(rng)
    grips = grips_of(thing)
    # What stands on a table is taken from above or from the side.
    approach_z = grips[:, GRIP_APPROACH][:, 2]
    from_below = np.maximum(approach_z + 0.1, 0)
    preference = rng.random(len(grips)) - standing * from_below
    released = rng.random() * (rng.random() < 0.2)
    placements = []
    for chosen in np.argsort(-preference)[:6].reshape(2, 3):
        turns = level_turns(rng) if standing else any_turns(rng)
        wrists = arm.hand.position + rng.normal(0, 0.02, (len(turns), 3))
        holder = gripping(rng, arm, thing, grips[chosen], standing, released)
        placements.append(place((holder,), (AT_THE_ORIGIN,), turns, wrists, rng.uniform(0.6, 1.0)))
        if placements[-1].strain < 0.3:
            break
    return min(placements, key=lambda placement: placement.strain).arms[0]


def _within(limits: tuple[float, float], angle: float) -> float:
    return min(max(angle, limits[0]), limits[1])
