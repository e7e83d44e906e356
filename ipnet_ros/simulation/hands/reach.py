"""Inverse kinematics of the arm: places posed hands where their owners' arms can reach."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import Vector
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.scenes.people import FOREARM_M, RIGHT_SHOULDER, UPPER_ARM_M, Arm

# The middle of each joint's range, and half its width, in radians. The joints are the wrist's
# flexion, the wrist's deviation, and the forearm's roll.
_RANGE_MIDDLES = np.array([-0.1, -0.1, -0.35])
_RANGE_HALF_WIDTHS = np.array([1.1, 0.48, 1.65])
# The elbow's angles about the line from shoulder to wrist that are tried; at 0 it hangs down.
_SWIVELS = np.array([0.5, 0.15, 0.9, 1.3])
_SHORTEST_REACH_M = 0.2
_LONGEST_REACH_M = UPPER_ARM_M + FOREARM_M - 0.002
_CHEST_M = 0.16  # A wrist must be this far in front of the shoulders.
_STRAIN_PER_METRE = 10  # for a wrist that is out of reach, or in the chest
_TRIED_TURNS = 250
_TRIED_LEVEL_TURNS = 48
_TRANSLATION = 3  # the last column of a 3 x 4 pose


class Person(NamedTuple):
    """A person's pose in the world. Their origin is between the shoulders, and they face +x."""

    rotation: np.ndarray  # (3, 3) world_from_person
    position: np.ndarray

    def shoulder(self, side: Side) -> np.ndarray:
        return self.rotation @ (RIGHT_SHOULDER * MIRROR[side]) + self.position


AT_THE_ORIGIN = Person(np.eye(3), np.zeros(3))


class Placement(NamedTuple):
    strain: float  # radians beyond the joints' ranges, summed over the arms
    arms: tuple[Arm, ...]


def any_turns(rng: np.random.Generator) -> np.ndarray:
    """Returns uniformly random rotations (N, 3, 3) for `place` to try."""
    table = _rotation_table()
    start = rng.integers(len(table) - _TRIED_TURNS)
    shared_turn = table[rng.integers(len(table))]
    return table[start : start + _TRIED_TURNS] @ shared_turn


def level_turns(rng: np.random.Generator, tilt: float = 0.0) -> np.ndarray:
    """Returns random rotations (N, 3, 3) about the vertical, for a group that must stay upright.

    `tilt` is the spread of their lean about each horizontal axis, in radians.
    """
    half_yaws = rng.uniform(0, math.pi, _TRIED_LEVEL_TURNS)
    half_leans = rng.normal(0, tilt / 2, (_TRIED_LEVEL_TURNS, 2))
    quaternions = np.column_stack([half_leans, np.sin(half_yaws), np.cos(half_yaws)])
    return Rotation.from_quat(quaternions).as_matrix()


@cache
def _rotation_table() -> np.ndarray:
    """Returns fixed random rotations, which are quicker to look up than to draw."""
    return Rotation.from_quat(np.random.default_rng(4).standard_normal((4096, 4))).as_matrix()


def place(
    arms: tuple[Arm, ...],
    people: tuple[Person, ...],
    turns: np.ndarray,
    centres: np.ndarray,
    suppleness: float,
) -> Placement:
    """Moves a rigid group of hands to where their `people` can reach, and bends the wrists.

    Candidate i rotates the group by `turns[i]` (N, 3, 3) and puts the mean of its wrists at
    `centres[i]` (N, 3). The first that strains no joint is taken, or else the one that strains
    least. `suppleness` is the share of each joint's range that counts as unstrained.
    """
    middle = sum(arm.hand.position for arm in arms) / len(arms)
    # Poses are 3 x 4. A left arm is mirrored, so that it can be solved as a right one.
    group_from_hands = np.empty((len(arms), 3, 4))
    world_from_people = np.empty((len(arms), 3, 4))
    for number, (arm, person) in enumerate(zip(arms, people, strict=True)):
        mirror = MIRROR[arm.hand.side]
        group_from_hands[number, :, :3] = arm.hand.rotation * mirror
        group_from_hands[number, :, _TRANSLATION] = arm.hand.position - middle
        world_from_people[number, :, :3] = person.rotation * mirror
        world_from_people[number, :, _TRANSLATION] = person.position
    best, strain, wrist_angles = _least_strained(
        group_from_hands, world_from_people, np.ascontiguousarray(turns), centres, suppleness
    )

    rotation = turns[best]
    shift = centres[best] - rotation @ middle
    placed = []
    for arm, (flexion, deviation) in zip(arms, wrist_angles.tolist(), strict=True):
        position = rotation @ arm.hand.position + shift
        hand = replace(arm.hand, rotation=rotation @ arm.hand.rotation, position=position)
        forearm_from_wrist = turn(1, flexion) @ turn(2, deviation)
        placed.append(replace(arm, hand=hand, wrist_from_forearm=forearm_from_wrist.T))
    return Placement(strain, tuple(placed))


@kernel
def _least_strained(
    group_from_hands: np.ndarray,
    world_from_people: np.ndarray,
    turns: np.ndarray,
    centres: np.ndarray,
    suppleness: float,
) -> tuple[int, float, np.ndarray]:
    """Returns the best candidate, its strain, and each wrist's flexion and deviation (arms, 2)."""
    arm_count = len(group_from_hands)
    best = 0
    least_strain = np.inf
    best_angles = np.zeros((arm_count, 2))
    angles = np.zeros((arm_count, 2))
    hand_pose = np.empty((3, 4))  # from the person's origin, along the world's axes
    shoulder_from_hand = np.empty((3, 4))
    for candidate in range(len(turns)):
        strain = 0.0
        for arm in range(arm_count):
            # Two products of poses, written out so that the loop allocates nothing.
            world_from_person = world_from_people[arm]
            for i in range(3):
                offset = centres[candidate, i] - world_from_person[i, _TRANSLATION]
                for j in range(4):
                    hand_pose[i, j] = offset if j == _TRANSLATION else 0.0
                    for k in range(3):
                        hand_pose[i, j] += turns[candidate, i, k] * group_from_hands[arm, k, j]
            for i in range(3):
                for j in range(4):
                    shoulder_from_hand[i, j] = -RIGHT_SHOULDER[i] if j == _TRANSLATION else 0.0
                    for k in range(3):
                        shoulder_from_hand[i, j] += world_from_person[k, i] * hand_pose[k, j]

            arm_strain, flexion, deviation = _solve_arm(shoulder_from_hand, suppleness)
            angles[arm, 0] = flexion
            angles[arm, 1] = deviation
            strain += arm_strain
            if strain >= least_strain:
                break
        if strain < least_strain:
            best = candidate
            least_strain = strain
            best_angles = angles.copy()
        if least_strain == 0:
            break
    return best, least_strain, best_angles


@kernel
def _solve_arm(shoulder_from_hand: np.ndarray, suppleness: float) -> tuple[float, float, float]:
    """Returns the strain, wrist flexion and wrist deviation of a right arm, at its best swivel."""
    wrist_x, wrist_y, wrist_z = shoulder_from_hand[:, _TRANSLATION]
    distance = math.sqrt(wrist_x**2 + wrist_y**2 + wrist_z**2)
    reach = min(max(distance, _SHORTEST_REACH_M), _LONGEST_REACH_M)
    misplaced_m = abs(distance - reach) + max(_CHEST_M - wrist_x, 0.0)
    # By the law of cosines, the angle between the forearm and the line from shoulder to wrist.
    cos = (reach**2 + FOREARM_M**2 - UPPER_ARM_M**2) / (2 * reach * FOREARM_M)
    sin = math.sqrt(1 - cos**2)
    x, y, z = wrist_x / distance, wrist_y / distance, wrist_z / distance
    horizontal = math.hypot(x, y) + 1e-9
    to_wrist = _in_hand_frame(shoulder_from_hand, x, y, z)

    best = (np.inf, 0.0, 0.0)
    for swivel in _SWIVELS:
        # The direction from that line to the elbow is a mix of downwards and outwards.
        down = math.cos(swivel) / horizontal
        out = math.sin(swivel) / horizontal
        to_elbow = _in_hand_frame(
            shoulder_from_hand,
            down * x * z + out * y,
            down * y * z - out * x,
            -down * horizontal**2,
        )
        forearm_x = _combine(cos, to_wrist, -sin, to_elbow)
        forearm_y = _combine(-sin, to_wrist, -cos, to_elbow)
        flexion, deviation, roll = _joint_angles(forearm_x, forearm_y)
        strain = _STRAIN_PER_METRE * misplaced_m
        for joint, angle in enumerate((flexion, deviation, roll)):
            from_middle = abs(angle - _RANGE_MIDDLES[joint])
            strain += max(from_middle - suppleness * _RANGE_HALF_WIDTHS[joint], 0.0)
        if strain < best[0]:
            best = (strain, flexion, deviation)
    return best


@kernel
def _in_hand_frame(pose: np.ndarray, x: float, y: float, z: float) -> Vector:
    """Rotates a direction by the inverse of the hand's pose."""
    return (
        x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0],
        x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1],
        x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2],
    )


@kernel
def _combine(a: float, u: Vector, b: float, v: Vector) -> Vector:
    """Returns a u + b v."""
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


@kernel
def _joint_angles(x: Vector, y: Vector) -> Vector:
    """Returns flexion, deviation and roll from the unrolled forearm's axes in the hand's frame."""
    flexion = math.asin(min(max(x[2], -1.0), 1.0))
    deviation = math.atan2(-x[1], x[0])
    roll_sin = -y[2] * (x[0] ** 2 + x[1] ** 2) + x[2] * (x[0] * y[0] + x[1] * y[1])
    roll_cos = x[0] * y[1] - x[1] * y[0]
    return flexion, deviation, math.atan2(roll_sin, roll_cos)
