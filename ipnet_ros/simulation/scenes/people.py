"""A person: torso, head, and arms that end in the hand model. Units are metres and radians.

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
_SEATED_THIGH = np.array([0.43, 0.0, 0.0])
_STANDING_THIGH = np.array([0.0, 0.0, -0.43])
_SHIN = np.array([0.0, 0.01, -0.42])


@dataclass(frozen=True, eq=False)
class Clothes:
    """What covers an arm."""

    cuff: float = FOREARM_M  # from the wrist to the sleeve; at the elbow, the forearm is bare
    looseness: float = 0.0  # added to the sleeve's radius
    bulk: float = 0.0  # a thick forearm's radius; 0 leaves the hand model's own forearm
    watch: bool = False

    @staticmethod
    def random(rng: np.random.Generator) -> "Clothes":
        cuff = rng.uniform(-0.01, 0.16) if rng.random() < 0.4 else FOREARM_M
        bulk = rng.uniform(0.036, 0.05) if rng.random() < 0.4 else 0.0
        looseness = rng.uniform(0, 0.02)
        return Clothes(cuff, looseness, bulk, watch=rng.random() < 0.1)


@dataclass(frozen=True, eq=False)
class Arm:
    """A hand with its forearm, upper arm, clothes, and whatever it holds.

    `wrist_from_forearm` and `held` are in the wrist frame of a right hand, before it is scaled.
    The other fields, and all properties, are in the world frame.
    """

    hand: HandState
    wrist_from_forearm: np.ndarray  # (3, 3); the forearm's x runs from the elbow to the wrist
    clothes: Clothes
    held: np.ndarray  # solids
    padding: np.ndarray | None = None  # how far each vertex of the skin is pushed outwards
    shoulder: np.ndarray | None = None  # if it is not that of the person at the origin

    @cached_property
    def vertices(self) -> np.ndarray:
        """The skin (V, 3) of the hand, and then of the forearm."""
        model = load_hand_model()
        skin = model.skin(self.hand.angles, self.hand.shape, self.wrist_from_forearm)
        if self.padding is not None:
            skin = padded(skin, model.arm_faces, self.padding)
        return self.hand.to_camera(skin)

    @cached_property
    def held_solids(self) -> np.ndarray:
        """What the hand holds."""
        hand = self.hand
        world_from_wrist = hand.rotation * (hand.scale * MIRROR[hand.side])
        return moved(self.held, world_from_wrist, hand.position)

    @cached_property
    def solids(self) -> np.ndarray:
        """All of the arm but its skin: what it holds, the upper arm, a sleeve and a watch."""
        clothes = self.clothes
        scale = self.hand.scale
        wrist = self.hand.position
        to_elbow = self.hand.to_camera(-self.wrist_from_forearm[:, 0]) - wrist
        elbow = wrist + FOREARM_M * to_elbow
        elbow_radius = scale * (0.042 + clothes.looseness)
        shoulder = self.shoulder
        if shoulder is None:
            shoulder = RIGHT_SHOULDER * MIRROR[self.hand.side]
        parts = [
            self.held_solids,
            ball(elbow, elbow_radius, SLEEVE),
            rod(elbow, shoulder, elbow_radius, elbow_radius + 0.008, SLEEVE),
            ball(shoulder, elbow_radius + 0.012, BODY),
        ]
        if clothes.cuff < FOREARM_M:
            cuff = wrist + clothes.cuff * to_elbow
            cuff_radius = scale * (0.032 + 0.04 * clothes.cuff + clothes.looseness)
            parts.append(rod(cuff, elbow, cuff_radius, elbow_radius + 0.004, SLEEVE))
        if clothes.bulk:
            start = wrist + 0.01 * to_elbow
            parts.append(rod(start, elbow, scale * 0.019, scale * clothes.bulk * 1.1, FOREARM))
        if clothes.watch:
            start, end = wrist + 0.02 * to_elbow, wrist + 0.045 * to_elbow
            parts.append(rod(start, end, scale * 0.031, scale * 0.032, SLEEVE))
        return np.vstack(parts)

    def posed(self, angles: np.ndarray, held: np.ndarray = NO_SOLIDS) -> "Arm":
        """The same arm with other finger angles, and holding `held`."""
        return replace(self, hand=replace(self.hand, angles=angles), held=held)


def tucked_arm(side: Side) -> np.ndarray:
    """The solids of an arm that hangs down, with its hand in a pocket."""
    shoulder = MIRROR[side] * RIGHT_SHOULDER
    elbow = MIRROR[side] * (-0.02, -0.235, -0.29)
    hip = MIRROR[side] * (0.03, -0.12, -0.52)
    parts = [
        ball(shoulder, 0.056, BODY),
        ball(elbow, 0.045, SLEEVE),
        rod(shoulder, elbow, 0.055, 0.045, SLEEVE),
        rod(elbow, hip, 0.045, 0.035, SLEEVE),
    ]
    return np.vstack(parts)


def forearm_frame(wrist: np.ndarray, swivel: float) -> np.ndarray:
    """The axes (3, 3), as columns, of a right forearm that reaches `wrist`.

    x points from the elbow to the wrist, and the thumb's side is towards the shoulder. `swivel`
    raises the elbow outwards, about the line from the shoulder to the wrist.
    """
    reach = wrist - RIGHT_SHOULDER
    length = min(max(math.hypot(*reach), 0.15), UPPER_ARM_M + FOREARM_M - 0.002)
    sideways, downwards, ahead = look_along(reach, np.array([0.3, 0.0, 1.0])).T
    to_elbow = math.cos(swivel) * downwards + math.sin(swivel) * sideways
    # The law of cosines gives the forearm's extent along the reach, and across it.
    along = (length**2 + FOREARM_M**2 - UPPER_ARM_M**2) / (2 * length)
    across = math.sqrt(FOREARM_M**2 - along**2)
    x = unit(along * ahead - across * to_elbow)
    z, minus_y, _ = look_along(x, -to_elbow).T
    return np.column_stack([x, -minus_y, z])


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
    """An arm with a flat, empty hand. `bend` is the wrist's flexion and deviation.

    The position `wrist` and the axes `forearm` describe a right arm, and are mirrored for a left.
    """
    flexion, deviation = bend
    forearm_from_wrist = turn(1, flexion) @ turn(2, deviation)
    mirror = MIRROR[side]
    rotation = mirror[:, None] * (forearm @ forearm_from_wrist) * mirror
    flat = np.zeros(load_hand_model().rig.coupling.shape[-1])
    hand = HandState(side, rotation, mirror * wrist, flat, shape, scale)
    return Arm(hand, forearm_from_wrist.T, clothes, NO_SOLIDS)


@lru_cache(maxsize=1024)
def body(number: int) -> np.ndarray:
    """The solids of a head, torso and legs, seated or standing. Each number gives another."""
    rng = np.random.default_rng([2, number])
    half_depth = rng.uniform(0.09, 0.14)
    half_width = rng.uniform(0.15, 0.2)
    head = _head(rng)
    neck = solid(CYLINDER, (0, 0, 0.09), (0.053, 0.053, 0.06), BODY)
    shoulders = solid(ELLIPSOID, (-0.01, 0, -0.01), (0.075, 0.2, 0.075), BODY)
    chest = solid(ELLIPSOID, (0, 0, -0.15), (half_depth, half_width, 0.22), BODY)
    belly = solid(CYLINDER, (0, 0, -0.35), (half_depth * 0.92, half_width * 0.92, 0.2), BODY)
    thigh = _SEATED_THIGH if rng.random() < 0.5 else _STANDING_THIGH
    legs = [_leg(rng, np.array([0, y, -0.55]), thigh) for y in (-0.09, 0.09)]
    return np.vstack([head, neck, shoulders, chest, belly, *legs])


def _head(rng: np.random.Generator) -> np.ndarray:
    skull = solid(ELLIPSOID, (0, 0, 0.02), (0.098, 0.077, 0.095), BODY)
    jaw = solid(ELLIPSOID, (0.03, 0, -0.04), (0.062, 0.06, 0.078), BODY)
    nose = solid(ELLIPSOID, (0.093, 0, -0.025), (0.022, 0.016, 0.026), BODY)
    ears = solid(ELLIPSOID, (-0.005, 0, -0.01), (0.018, 0.092, 0.03), BODY)
    hair = [
        ball(rng.normal((-0.02, 0, 0.04), 0.025), rng.uniform(0.03, 0.07), SLEEVE) for _ in range(3)
    ]
    rotation = turn(2, rng.normal(0, 0.4)) @ turn(1, rng.normal(0.15, 0.25))
    scale = rng.uniform(0.9, 1.1)
    position = (rng.uniform(0, 0.06), rng.normal(0, 0.015), 0.21)
    return moved(np.vstack([skull, jaw, nose, ears, *hair]), rotation * scale, position)


def _leg(rng: np.random.Generator, hip: np.ndarray, thigh: np.ndarray) -> np.ndarray:
    knee = hip + thigh + rng.normal(0, 0.03, 3)
    parts = [
        rod(hip, knee, 0.09, 0.06, BODY),
        ball(knee, 0.062, BODY),
        rod(knee, knee + _SHIN, 0.06, 0.04, BODY),
    ]
    return np.vstack(parts)
