"""Arms for hands that are already posed: where the elbow goes, and which of many placements the joints allow."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.scenes.people import FOREARM_M, RIGHT_SHOULDER, UPPER_ARM_M, Arm

# Flexion, deviation and the forearm's roll, in radians: the middle of each range, and half its width.
_EASY = np.array([-0.1, -0.1, -0.35])
_RANGE = np.array([1.1, 0.48, 1.65])
_SWIVELS = np.array([0.5, 0.15, 0.9, 1.3])
_TRIED_TURNS = 250


class Person(NamedTuple):
    rotation: np.ndarray  # world_from_person
    position: np.ndarray

    def shoulder(self, side: Side) -> np.ndarray:
        return self.rotation @ (RIGHT_SHOULDER * MIRROR[side]) + self.position


AT_THE_ORIGIN = Person(np.eye(3), np.zeros(3))


class Placement(NamedTuple):
    strain: float  # radians beyond the joints' ranges
    arms: tuple[Arm, ...]


def any_turns(rng: np.random.Generator) -> np.ndarray:
    start = rng.integers(len(_turns()) - _TRIED_TURNS)
    return _turns()[start : start + _TRIED_TURNS] @ _turns()[rng.integers(len(_turns()))]


def level_turns(rng: np.random.Generator, tilt: float = 0.0) -> np.ndarray:
    """About the vertical, for a group that must stay upright; `tilt` is the spread of its lean about each axis."""
    half_yaws, leans = rng.uniform(0, math.pi, 48), rng.normal(0, tilt / 2, (48, 2))
    return Rotation.from_quat(
        np.column_stack([leans, np.sin(half_yaws), np.cos(half_yaws)])
    ).as_matrix()


@cache
def _turns() -> np.ndarray:
    return Rotation.from_quat(np.random.default_rng(4).standard_normal((4096, 4))).as_matrix()


def place(
    arms: tuple[Arm, ...],
    people: tuple[Person, ...],
    turns: np.ndarray,
    centres: np.ndarray,
    suppleness: float,
) -> Placement:
    """Moves a rigid group of hands by the first turn, and centre for its wrists, that every arm can follow.

    Failing that, by the pair that strains least. `suppleness` is the share of the joints' ranges that is free.
    """
    middle = sum(arm.hand.position for arm in arms) / len(arms)
    hands, bodies = np.empty((2, len(arms), 3, 4))
    for arm, person, hand, body in zip(arms, people, hands, bodies, strict=True):
        mirror = MIRROR[arm.hand.side]
        hand[:, :3], hand[:, 3] = arm.hand.rotation * mirror, arm.hand.position - middle
        body[:, :3], body[:, 3] = person.rotation * mirror, person.position
    best, strain, bends = _easiest(hands, bodies, np.ascontiguousarray(turns), centres, suppleness)
    rotation, shift = turns[best], centres[best] - turns[best] @ middle
    placed = tuple(
        replace(
            arm,
            hand=replace(
                arm.hand,
                rotation=rotation @ arm.hand.rotation,
                position=rotation @ arm.hand.position + shift,
            ),
            wrist_from_forearm=(turn(1, flexion) @ turn(2, deviation)).T,
        )
        for arm, (flexion, deviation) in zip(arms, bends.tolist(), strict=True)
    )
    return Placement(strain, placed)


@kernel
def _easiest(
    hands: np.ndarray, bodies: np.ndarray, turns: np.ndarray, centres: np.ndarray, suppleness: float
) -> tuple[int, float, np.ndarray]:
    best, least = 0, np.inf
    bends, best_bends = np.zeros((len(hands), 2)), np.zeros((len(hands), 2))
    world, pose = np.empty((3, 4)), np.empty((3, 4))
    for tried in range(len(turns)):
        strain = 0.0
        for arm in range(len(hands)):
            for i in range(3):
                for j in range(4):
                    world[i, j] = (centres[tried, i] - bodies[arm, i, 3]) * (j == 3)
                    for k in range(3):
                        world[i, j] += turns[tried, i, k] * hands[arm, k, j]
            for i in range(3):
                for j in range(4):
                    pose[i, j] = -RIGHT_SHOULDER[i] * (j == 3)
                    for k in range(3):
                        pose[i, j] += bodies[arm, k, i] * world[k, j]
            more, bends[arm, 0], bends[arm, 1] = _strain(pose, suppleness)
            strain += more
            if strain >= least:
                break
        if strain < least:
            best, least, best_bends = tried, strain, bends.copy()
        if least == 0:
            break
    return best, least, best_bends


@kernel
def _strain(pose: np.ndarray, suppleness: float) -> tuple[float, float, float]:
    """Strain, flexion and deviation of a right arm whose hand has this pose from the shoulder."""
    length = math.sqrt(pose[0, 3] ** 2 + pose[1, 3] ** 2 + pose[2, 3] ** 2)
    fx, fy, fz = pose[0, 3] / length, pose[1, 3] / length, pose[2, 3] / length
    level, reach = math.hypot(fx, fy) + 1e-9, min(max(length, 0.2), UPPER_ARM_M + FOREARM_M - 0.002)
    along = (reach**2 + FOREARM_M**2 - UPPER_ARM_M**2) / (2 * reach * FOREARM_M)
    across = math.sqrt(1 - along**2)
    # Out of reach, or in the chest.
    misplaced = 10 * (abs(length - reach) + max(0.16 - pose[0, 3], 0.0))
    least, best_flexion, best_deviation = np.inf, 0.0, 0.0
    for swivel in _SWIVELS:
        down, out = math.cos(swivel) / level, math.sin(swivel) / level
        ox, oy, oz = down * fx * fz + out * fy, down * fy * fz - out * fx, -down * level**2
        # The unrolled forearm's x and y in the hand's frame, from the directions to the wrist and to the elbow.
        f = [fx * pose[0, j] + fy * pose[1, j] + fz * pose[2, j] for j in range(3)]
        o = [ox * pose[0, j] + oy * pose[1, j] + oz * pose[2, j] for j in range(3)]
        x = along * f[0] - across * o[0], along * f[1] - across * o[1], along * f[2] - across * o[2]
        y = (
            -across * f[0] - along * o[0],
            -across * f[1] - along * o[1],
            -across * f[2] - along * o[2],
        )
        flexion, deviation = math.asin(min(max(x[2], -1.0), 1.0)), math.atan2(-x[1], x[0])
        roll = math.atan2(
            -y[2] * (x[0] ** 2 + x[1] ** 2) + x[2] * (x[0] * y[0] + x[1] * y[1]),
            x[0] * y[1] - x[1] * y[0],
        )
        strain = misplaced
        for joint, angle in enumerate((flexion, deviation, roll)):
            strain += max(abs(angle - _EASY[joint]) - suppleness * _RANGE[joint], 0.0)
        if strain < least:
            least, best_flexion, best_deviation = strain, flexion, deviation
    return least, best_flexion, best_deviation
