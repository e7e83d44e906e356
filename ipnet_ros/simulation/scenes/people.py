"""A person: torso, head, and arms that end in the hand model.

The world has z up and its origin between the shoulders. The person faces +x, so their left is +y.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ipnet_ros.geometry.rotations import look_along, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR, HandState
from ipnet_ros.simulation.hands.skin import padded
from ipnet_ros.simulation.scenes.solids import (
    BODY,
    CYLINDER,
    ELLIPSOID,
    FOREARM,
    NO_SOLIDS,
    SLEEVE,
    ball,
    moved,
    rod,
    solid,
)

RIGHT_SHOULDER = np.array([0.0, -0.18, 0.0])
EYES = np.array([0.1, 0.0, 0.22])
UPPER_ARM_M, FOREARM_M = 0.30, 0.25
_X = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True, eq=False)
class Clothes:
    """Lengths in metres. A cuff at the elbow leaves the forearm bare; a bulk of 0 leaves the model's own forearm."""

    cuff: float = FOREARM_M
    looseness: float = 0.0
    bulk: float = 0.0
    watch: bool = False

    @staticmethod
    def random(rng: np.random.Generator) -> "Clothes":
        cuff = rng.uniform(-0.01, 0.16) if rng.random() < 0.4 else FOREARM_M
        bulk = rng.uniform(0.036, 0.05) if rng.random() < 0.4 else 0.0
        return Clothes(cuff, rng.uniform(0, 0.02), bulk, rng.random() < 0.1)


@dataclass(frozen=True, eq=False)
class Arm:
    """`hand` is posed in the world. The rest is in the frame of a right hand's wrist, before scaling."""

    hand: HandState
    wrist_from_forearm: np.ndarray
    clothes: Clothes
    held: np.ndarray
    padding: np.ndarray | None = None  # of the skin, for each vertex
    shoulder: np.ndarray | None = None  # in the world, if not that of the person at the origin

    @cached_property
    def vertices(self) -> np.ndarray:
        hand, model = self.hand, load_hand_model()
        skin = model.skin(hand.angles, hand.shape, self.wrist_from_forearm)
        return hand.to_camera(
            skin if self.padding is None else padded(skin, model.arm_faces, self.padding)
        )

    @cached_property
    def held_solids(self) -> np.ndarray:
        return moved(
            self.held,
            self.hand.rotation * (self.hand.scale * MIRROR[self.hand.side]),
            self.hand.position,
        )

    @cached_property
    def solids(self) -> np.ndarray:
        hand, clothes, size = self.hand, self.clothes, self.hand.scale
        wrist, shoulder = (
            hand.position,
            RIGHT_SHOULDER * MIRROR[hand.side] if self.shoulder is None else self.shoulder,
        )
        back = hand.to_camera(-self.wrist_from_forearm[:, 0]) - wrist
        elbow, thick = wrist + FOREARM_M * back, size * (0.042 + clothes.looseness)
        parts = [
            self.held_solids,
            ball(elbow, thick, SLEEVE),
            rod(elbow, shoulder, thick, thick + 0.008, SLEEVE),
            ball(shoulder, thick + 0.012, BODY),
        ]
        if clothes.cuff < FOREARM_M:
            cuff_radius = size * (0.032 + 0.04 * clothes.cuff + clothes.looseness)
            parts.append(
                rod(wrist + clothes.cuff * back, elbow, cuff_radius, thick + 0.004, SLEEVE)
            )
        if clothes.bulk:
            parts.append(
                rod(wrist + 0.01 * back, elbow, size * 0.019, size * clothes.bulk * 1.1, FOREARM)
            )
        if clothes.watch:
            parts.append(
                rod(wrist + 0.02 * back, wrist + 0.045 * back, size * 0.031, size * 0.032, SLEEVE)
            )
        return np.vstack(parts)

    def posed(self, angles: np.ndarray, held: np.ndarray = NO_SOLIDS) -> "Arm":
        return replace(self, hand=replace(self.hand, angles=angles), held=held)


def tucked_arm(side: Side) -> np.ndarray:
    """An arm that hangs down, with its hand in a pocket."""
    shoulder, elbow, hip = MIRROR[side] * (
        RIGHT_SHOULDER,
        (-0.02, -0.235, -0.29),
        (0.03, -0.12, -0.52),
    )
    limbs = [rod(shoulder, elbow, 0.055, 0.045, SLEEVE), rod(elbow, hip, 0.045, 0.035, SLEEVE)]
    return np.vstack([ball(shoulder, 0.056, BODY), ball(elbow, 0.045, SLEEVE), *limbs])


def forearm_frame(wrist: np.ndarray, swivel: float) -> np.ndarray:
    """A right forearm that reaches `wrist`, thumb towards the shoulder; `swivel` raises the elbow outwards."""
    reach = wrist - RIGHT_SHOULDER
    length = min(max(math.hypot(*reach), 0.15), UPPER_ARM_M + FOREARM_M - 0.002)
    axes = look_along(reach, np.array([0.3, 0.0, 1.0]))
    outwards = math.cos(swivel) * axes[:, 1] + math.sin(swivel) * axes[:, 0]
    along = (length**2 + FOREARM_M**2 - UPPER_ARM_M**2) / (2 * length)
    x = unit(along * axes[:, 2] - math.sqrt(FOREARM_M**2 - along**2) * outwards)
    z, down, _ = look_along(x, -outwards).T
    return np.column_stack([x, -down, z])


def palm_down_roll(forearm: np.ndarray) -> float:
    """The turn about the forearm that brings the back of the hand uppermost."""
    return math.atan2(-forearm[2, 1], forearm[2, 2])


def make_arm(
    side: Side,
    wrist: np.ndarray,
    forearm: np.ndarray,
    bend: tuple[float, float],
    shape: np.ndarray,
    scale: float,
    clothes: Clothes,
) -> Arm:
    """A flat hand. `wrist` and `forearm` describe a right arm, mirrored for a left; `bend` is flexion and deviation."""
    forearm_from_wrist = turn(1, bend[0]) @ turn(2, bend[1])
    mirror = MIRROR[side]
    rotation = mirror[:, None] * (forearm @ forearm_from_wrist) * mirror
    flat = np.zeros(load_hand_model().rig.coupling.shape[-1])
    hand = HandState(side, rotation, mirror * wrist, flat, shape, scale)
    return Arm(hand, forearm_from_wrist.T, clothes, NO_SOLIDS)


@lru_cache(maxsize=1024)
def body(number: int) -> np.ndarray:
    """Torso, head and legs, seated or standing."""
    rng = np.random.default_rng([2, number])
    deep, wide = rng.uniform(0.09, 0.14), rng.uniform(0.15, 0.2)
    head = np.vstack(
        [
            solid(ELLIPSOID, (0, 0, 0.02), (0.098, 0.077, 0.095), BODY),
            solid(ELLIPSOID, (0.03, 0, -0.04), (0.062, 0.06, 0.078), BODY),
            solid(ELLIPSOID, (0.093, 0, -0.025), (0.022, 0.016, 0.026), BODY),
            solid(ELLIPSOID, (-0.005, 0, -0.01), (0.018, 0.092, 0.03), BODY),
            *(
                ball(rng.normal((-0.02, 0, 0.04), 0.025), rng.uniform(0.03, 0.07), SLEEVE)
                for _ in range(3)
            ),
        ]
    )
    nod = turn(2, rng.normal(0, 0.4)) @ turn(1, rng.normal(0.15, 0.25))
    parts = [
        moved(
            head, nod * rng.uniform(0.9, 1.1), (rng.uniform(0, 0.06), rng.normal(0, 0.015), 0.21)
        ),
        solid(CYLINDER, (0, 0, 0.09), (0.053, 0.053, 0.06), BODY),
        solid(ELLIPSOID, (-0.01, 0, -0.01), (0.075, 0.2, 0.075), BODY),
        solid(ELLIPSOID, (0, 0, -0.15), (deep, wide, 0.22), BODY),
        solid(CYLINDER, (0, 0, -0.35), (deep * 0.92, wide * 0.92, 0.2), BODY),
    ]
    seated = rng.random() < 0.5
    for y in (-0.09, 0.09):
        hip = np.array([0, y, -0.55])
        knee = hip + (0.43 * _X if seated else np.array([0, 0, -0.43])) + rng.normal(0, 0.03, 3)
        shin = rod(knee, knee + np.array([0, 0.01, -0.42]), 0.06, 0.04, BODY)
        parts += [rod(hip, knee, 0.09, 0.06, BODY), ball(knee, 0.062, BODY), shin]
    return np.vstack(parts)
