"""A hand closed on a scanned object, at one of the places where that object can be held."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import (
    PER_FINGER,
    backing_off,
    close_on,
    grip_slack,
    joints_of,
    spheres_of,
)
from ipnet_ros.simulation.hands.grasps import opened_and_closed
from ipnet_ros.simulation.hands.poses import untangled
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.solids import FIRST_MESH, HELD, LABEL, SHAPE, lowest_point, moved

_THUMB_PAD, _INDEX_PAD, _MIDDLE_PAD = PER_FINGER - 1, 2 * PER_FINGER - 1, 3 * PER_FINGER - 1
_PALM = np.array([0.065, 0.012, -0.005])
_PADS_M = 0.017
_THUMB_ON_THE_OTHER_SIDE = np.array([1, 1, 1, -1, -1, -1, 1, 1, 1, 1])


class _Attempt(NamedTuple):
    slack: float
    opened: np.ndarray
    angles: np.ndarray
    thing_from_wrist: np.ndarray
    wrist: np.ndarray
    approach: np.ndarray


def grips_of(thing: np.ndarray) -> np.ndarray:
    """Rows of centre, direction from thumb to fingers, direction of approach, and width, in the frame of `thing`."""
    placed = thing[0, :12].reshape(3, 4)
    axes = placed[:, :3] / np.linalg.norm(placed[:, :3], axis=0)
    grips = load_meshes().grips[int(thing[0, SHAPE]) - FIRST_MESH]
    centres = grips[:, :3] @ placed[:, :3].T + placed[:, 3]
    grips = np.hstack([centres, grips[:, 3:6] @ axes.T, grips[:, 6:9] @ axes.T, grips[:, 9:]])
    return np.vstack([grips, grips * _THUMB_ON_THE_OTHER_SIDE])


def gripping(
    rng: np.random.Generator,
    arm: Arm,
    thing: np.ndarray,
    grips: np.ndarray,
    standing: bool,
    released: float = 0.0,
) -> Arm:
    """The arm with its hand moved onto `thing` and holding it, by the best of `grips`; its forearm is left to place.

    A `standing` thing has a table under it. `released`, from 0 to 1, opens the hand and draws it back.
    """
    hand, floor = arm.hand, lowest_point(thing) if standing else -np.inf
    rest = load_hand_model().rest_joints(hand.shape)
    size = hand.scale * MIRROR[hand.side]
    best = min(
        (_attempt(rng, rest, size, thing, grip, floor) for grip in grips),
        key=lambda attempt: attempt.slack,
    )
    angles = untangled(rng, rest, best.angles + released * (best.opened - best.angles))
    wrist = best.wrist - released * rng.uniform(0, 0.05) * best.approach
    wrist_from_thing = (best.thing_from_wrist / size).T
    held = moved(thing, wrist_from_thing, -wrist_from_thing @ wrist)
    held[:, LABEL] = HELD
    return replace(
        arm,
        hand=replace(hand, rotation=best.thing_from_wrist, position=wrist, angles=angles),
        held=held,
    )


def _attempt(
    rng: np.random.Generator,
    rest: np.ndarray,
    size: np.ndarray,
    thing: np.ndarray,
    grip: np.ndarray,
    floor: float,
) -> _Attempt:
    rig, grids = load_hand_model().rig, load_meshes().grids
    opened, closed, power = opened_and_closed(rng)
    centre, axes = _pincer(rig, rest, opened, closed, grip[9] / size[0])
    rotation = _aligned(axes * np.sign(size)[:, None], grip, rng.normal(0, 0.12, 2))
    wrist_from_thing, away = (rotation / size).T, axes[:, 1].copy()
    shift = centre - 0.045 * power * away - wrist_from_thing @ grip[:3]
    spheres = spheres_of(joints_of(rig, rest, opened))
    shift += backing_off(spheres, moved(thing, wrist_from_thing, shift), grids, away) * away
    held, wrist = moved(thing, wrist_from_thing, shift), -(rotation * size) @ shift
    angles = close_on(rig, rest, opened, closed, held, grids)
    spheres = spheres_of(joints_of(rig, rest, angles))
    under_the_table = max(
        floor + 0.008 - wrist[2] - (spheres[:, :3] @ (rotation[2] * size)).min(), 0
    )
    return _Attempt(
        grip_slack(spheres, held, grids) + 2 * under_the_table,
        opened,
        angles,
        rotation,
        wrist,
        grip[6:9],
    )


@kernel
def _pincer(
    rig: Rig, rest: np.ndarray, opened: np.ndarray, closed: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Where the closing pads are `width` apart: their middle, and the directions between them and from the palm."""
    nearest, centre, between = np.inf, np.zeros(3), np.zeros(3)
    for share in np.linspace(0, 1, 8):
        pads = spheres_of(joints_of(rig, rest, opened + share * (closed - opened)))[:, :3]
        fingers = (pads[_INDEX_PAD] + pads[_MIDDLE_PAD]) / 2
        gap = math.sqrt(((fingers - pads[_THUMB_PAD]) ** 2).sum())
        if gap > nearest:
            break
        nearest, centre = gap, (fingers + pads[_THUMB_PAD]) / 2
        if gap > 0.045 or share == 0:  # Nearer than that, the pads pass each other sideways.
            between = fingers - pads[_THUMB_PAD]
        if gap < width + _PADS_M:
            break
    return centre, _frame(between, centre - _PALM)


@kernel
def _frame(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    axes = np.empty((3, 3))
    axes[:, 0] = first / math.sqrt((first * first).sum())
    second = second - axes[:, 0] * (second * axes[:, 0]).sum()
    axes[:, 1] = second / math.sqrt((second * second).sum())
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return axes


@kernel
def _aligned(axes: np.ndarray, grip: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    """The proper rotation that takes the first two of `axes` near the grip's two directions."""
    closing, approach = grip[3:6], grip[6:9]
    wanted = _frame(
        closing + tilts[0] * approach + tilts[1] * np.cross(closing, approach), approach.copy()
    )
    own = _frame(axes[:, 0].copy(), axes[:, 1].copy())
    return (wanted.reshape(3, 1, 3) * own.reshape(1, 3, 3)).sum(axis=2)
