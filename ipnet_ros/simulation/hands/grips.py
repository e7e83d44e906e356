"""Grasp synthesis: closes a hand on a scanned object, at one of the object's stored grips."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import (
    CENTRE,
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
from ipnet_ros.simulation.scenes.solids import (
    FIRST_MESH,
    HELD,
    LABEL,
    SHAPE,
    lowest_point,
    maps_of,
    moved,
)

# The columns of a grip, which is one place where an object can be held.
GRIP_CENTRE = slice(0, 3)
GRIP_CLOSING = slice(3, 6)  # the direction from the thumb to the fingers
GRIP_APPROACH = slice(6, 9)  # the direction in which the hand comes
GRIP_WIDTH = 9

# The last sphere of each of these fingers.
_THUMB_PAD = PER_FINGER - 1
_INDEX_PAD = 2 * PER_FINGER - 1
_MIDDLE_PAD = 3 * PER_FINGER - 1
_PALM = np.array([0.065, 0.012, -0.005])  # its middle, in the wrist frame
_PADS_M = 0.017  # between the centres of two pads that touch
_PADS_PASS_M = 0.045  # Nearer than this, closing pads pass each other sideways.
_POWER_GRIP_DEPTH_M = 0.045  # A fist holds a thing this much nearer to the palm than a pinch does.
_TILT_RADIANS = 0.12
_TABLE_CLEARANCE_M = 0.008


class _Grasp(NamedTuple):
    """One try at closing a hand on a thing. Its pose is in the frame that the thing is given in."""

    cost: float  # metres
    opened: np.ndarray  # the joint angles before closing
    angles: np.ndarray  # and after
    rotation: np.ndarray
    wrist: np.ndarray
    approach: np.ndarray


def grips_of(thing: np.ndarray) -> np.ndarray:
    """Returns the grips (N, 10) of a scanned object, which is one row of solids, as it is placed.

    Each comes twice, with the thumb on either side.
    """
    pose = maps_of(thing)[0]
    linear, position = pose[:, :3], pose[:, 3]
    rotation = linear / np.linalg.norm(linear, axis=0)
    stored = load_meshes().grips[int(thing[0, SHAPE]) - FIRST_MESH]
    centres = stored[:, GRIP_CENTRE] @ linear.T + position
    closing = stored[:, GRIP_CLOSING] @ rotation.T
    approach = stored[:, GRIP_APPROACH] @ rotation.T
    widths = stored[:, GRIP_WIDTH]
    return np.vstack(
        [np.column_stack([centres, sign * closing, approach, widths]) for sign in (1, -1)]
    )


def gripping(
    rng: np.random.Generator,
    arm: Arm,
    thing: np.ndarray,
    grips: np.ndarray,
    standing: bool,
    released: float = 0.0,
) -> Arm:
    """Returns the arm with its hand moved onto `thing` and holding it, by the best of `grips`.

    The forearm is left for `reach.place`. A `standing` thing has a table under it, which the hand
    must clear. `released`, from 0 to 1, opens the hand and draws it back.
    """
    hand = arm.hand
    table_height = lowest_point(thing) if standing else -np.inf
    rest = load_hand_model().rest_joints(hand.shape)
    scale = hand.scale * MIRROR[hand.side]
    grasps = [_try_grasp(rng, rest, scale, thing, grip, table_height) for grip in grips]
    best = min(grasps, key=lambda grasp: grasp.cost)

    angles = untangled(rng, rest, best.angles + released * (best.opened - best.angles))
    wrist = best.wrist - released * rng.uniform(0, 0.05) * best.approach
    wrist_from_world = (best.rotation / scale).T
    held = moved(thing, wrist_from_world, -wrist_from_world @ wrist)
    held[:, LABEL] = HELD
    hand = replace(hand, rotation=best.rotation, position=wrist, angles=angles)
    return replace(arm, hand=hand, held=held)


def _try_grasp(
    rng: np.random.Generator,
    rest: np.ndarray,
    scale: np.ndarray,
    thing: np.ndarray,
    grip: np.ndarray,
    table_height: float,
) -> _Grasp:
    """Closes a hand on one grip. `scale` (3,) is the hand's size, mirrored for a left hand."""
    rig = load_hand_model().rig
    grids = load_meshes().grids
    opened, closed, power = opened_and_closed(rng)

    # Line up the hand's pinch with the grip.
    pinch_centre, pinch_axes = _pinch(rig, rest, opened, closed, grip[GRIP_WIDTH] / scale[0])
    tilts = rng.normal(0, _TILT_RADIANS, 2)
    rotation = _rotation_onto_grip(pinch_axes * np.sign(scale)[:, None], grip, tilts)
    wrist_from_world = (rotation / scale).T
    from_palm = pinch_axes[:, 1].copy()
    hold_at = pinch_centre - _POWER_GRIP_DEPTH_M * power * from_palm
    shift = hold_at - wrist_from_world @ grip[GRIP_CENTRE]

    # Push the thing out until it clears the open hand, and close the hand on it.
    open_spheres = spheres_of(joints_of(rig, rest, opened))
    held = moved(thing, wrist_from_world, shift)
    shift += backing_off(open_spheres, held, grids, from_palm) * from_palm
    held = moved(thing, wrist_from_world, shift)
    angles = close_on(rig, rest, opened, closed, held, grids)

    spheres = spheres_of(joints_of(rig, rest, angles))
    wrist = -(rotation * scale) @ shift
    heights_above_wrist = spheres[:, CENTRE] @ (rotation[2] * scale)
    in_table_m = max(table_height + _TABLE_CLEARANCE_M - wrist[2] - heights_above_wrist.min(), 0)
    cost = grip_slack(spheres, held, grids) + 2 * in_table_m
    return _Grasp(cost, opened, angles, rotation, wrist, grip[GRIP_APPROACH])


@kernel
def _pinch(
    rig: Rig, rest: np.ndarray, opened: np.ndarray, closed: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Closes the empty hand until its pads are `width` apart, or as near as they come.

    Returns the point between the pads (3,), and axes (3, 3) whose first column runs from the thumb
    to the fingers and whose second points away from the palm.
    """
    least_gap = np.inf
    centre = np.zeros(3)
    thumb_to_fingers = np.zeros(3)
    for share in np.linspace(0, 1, 8):
        spheres = spheres_of(joints_of(rig, rest, opened + share * (closed - opened)))
        thumb = spheres[_THUMB_PAD, :3]
        fingers = (spheres[_INDEX_PAD, :3] + spheres[_MIDDLE_PAD, :3]) / 2
        gap = math.sqrt(((fingers - thumb) ** 2).sum())
        if gap > least_gap:
            break
        least_gap = gap
        centre = (fingers + thumb) / 2
        if gap > _PADS_PASS_M or share == 0:
            thumb_to_fingers = fingers - thumb
        if gap < width + _PADS_M:
            break
    return centre, _orthonormal_axes(thumb_to_fingers, centre - _PALM)


@kernel
def _orthonormal_axes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the rotation whose first two columns follow these vectors, by Gram-Schmidt."""
    axes = np.empty((3, 3))
    axes[:, 0] = first / math.sqrt((first * first).sum())
    second = second - axes[:, 0] * (second * axes[:, 0]).sum()
    axes[:, 1] = second / math.sqrt((second * second).sum())
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    return axes


@kernel
def _rotation_onto_grip(axes: np.ndarray, grip: np.ndarray, tilts: np.ndarray) -> np.ndarray:
    """Returns the rotation that takes the first two `axes` to the grip's closing and approach.

    The closing direction is first tilted by two small angles.
    """
    closing = grip[GRIP_CLOSING]
    approach = grip[GRIP_APPROACH]
    tilted = closing + tilts[0] * approach + tilts[1] * np.cross(closing, approach)
    target = _orthonormal_axes(tilted, approach.copy())
    source = _orthonormal_axes(axes[:, 0].copy(), axes[:, 1].copy())
    return (target.reshape(3, 1, 3) * source.reshape(1, 3, 3)).sum(axis=2)  # target @ source.T
