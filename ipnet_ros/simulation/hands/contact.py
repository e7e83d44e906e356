"""The hand's collision model: spheres that keep fingers apart and close them on things.

A sphere is a row of x, y, z and radius, in metres, in the frame of a right hand's wrist. `solids`
are rows as `scenes.solids` describes them, and `grids` are the scanned objects' distance fields.
"""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.angles import ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms
from ipnet_ros.hand.skeleton import FINGERS, THUMB_TIP
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.solids import distance_to

CENTRE, RADIUS = slice(0, 3), 3  # the columns of a sphere

FINGER_COUNT = len(FINGERS)
PER_FINGER = 6
FINGER_SPHERES = FINGER_COUNT * PER_FINGER
_PER_BONE = 2
_LAST_BONE = 2
_JOINTS_PER_FINGER = 4
# Where each sphere lies along its finger, counted in bones from the base joint. The tip joint is on
# the skin, so the last sphere stops short of it.
_PLACES = np.array([0.6, 1.0, 1.5, 2.0, 2.35, 2.72])
_FINGER_RADII = np.array([0.0100, 0.0096, 0.0088, 0.0082, 0.0078, 0.0072])
_THUMB_RADII = np.array([0.0150, 0.0125, 0.0105, 0.0102, 0.0096, 0.0085])
# The palm has three spheres on the line from the wrist to each of the four knuckles.
_PER_METACARPAL = 3
PALM_SPHERES = 4 * _PER_METACARPAL
_PALM_RADIUS = 0.0135

_SQUEEZE_M = 0.003  # Flesh gives, so the hand's own spheres may overlap by this much,
SINK_M = 0.002  # and may sink this far into other things.
_UNTANGLED_M = 0.002  # A finger that overlaps others by less than this is left alone.
_TOUCHING_M = 0.001
_CLOSING_STEPS = 20
_OPPOSITION_WEIGHT_M = 0.015

# For each joint angle, its finger (-1 for the palm's arch), and the first bone that it moves.
FINGER_OF_ANGLE = np.array(
    [-1 if name == "palm_arch" else FINGERS.index(name.split("_")[0]) for name in ANGLE_NAMES]
)
_BONE_OF_JOINT = {"thumb_cmc": 0, "thumb_mcp": 1, "thumb_ip": 2, "mcp": 0, "pip": 1, "dip": 2}
_BONE_OF_ANGLE = np.array(
    [
        next((bone for joint, bone in _BONE_OF_JOINT.items() if joint in name), 0)
        for name in ANGLE_NAMES
    ]
)


@kernel
def joints_of(rig: Rig, rest: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Returns the joints (21, 3) of a hand with these `rest` joints, posed by `angles`."""
    return carried_joints(rig, rest, hinge_transforms(rig, rest, angles))


@kernel
def spheres_of(joints: np.ndarray) -> np.ndarray:
    """Returns the hand's spheres (42, 4): six along each finger, thumb first, then the palm's."""
    spheres = np.empty((FINGER_SPHERES + PALM_SPHERES, 4))
    for finger in range(FINGER_COUNT):
        base_joint = 1 + _JOINTS_PER_FINGER * finger
        for k in range(PER_FINGER):
            row = finger * PER_FINGER + k
            joint = base_joint + int(_PLACES[k])
            share = _PLACES[k] % 1
            for i in range(3):
                spheres[row, i] = (1 - share) * joints[joint, i] + share * joints[joint + 1, i]
            spheres[row, RADIUS] = _FINGER_RADII[k] if finger else _THUMB_RADII[k]
    for k in range(PALM_SPHERES):
        row = FINGER_SPHERES + k
        knuckle = 1 + _JOINTS_PER_FINGER * (1 + k // _PER_METACARPAL)
        share = 0.35 + 0.3 * (k % _PER_METACARPAL)
        for i in range(3):
            spheres[row, i] = joints[knuckle, i] * share  # The wrist is the origin.
        spheres[row, RADIUS] = _PALM_RADIUS
    return spheres


@kernel
def _self_overlaps(spheres: np.ndarray) -> np.ndarray:
    """Returns how deep each finger is in the others and in the palm: (5,) summed metres."""
    depths = np.zeros(FINGER_COUNT)
    for a in range(FINGER_SPHERES):
        finger, place = divmod(a, PER_FINGER)
        # A finger's base always touches its neighbours, and its first half the palm.
        base_spheres = 2 if finger == 0 else 1
        if place < base_spheres:
            continue
        end = FINGER_SPHERES if place < PER_FINGER // 2 else len(spheres)
        for b in range((finger + 1) * PER_FINGER, end):
            touching = spheres[a, RADIUS] + spheres[b, RADIUS] - _SQUEEZE_M
            squared_distance = 0.0
            for i in range(3):
                squared_distance += (spheres[a, i] - spheres[b, i]) ** 2
            if squared_distance < touching * touching:
                depth = touching - math.sqrt(squared_distance)
                depths[finger] += depth
                if b < FINGER_SPHERES:
                    depths[b // PER_FINGER] += depth
    return depths


@kernel
def nudged(angles: np.ndarray, nudge: np.ndarray, finger: int) -> np.ndarray:
    """Returns `angles` with one finger's part of `nudge` added, within the joint limits."""
    moved = angles + nudge * (finger == FINGER_OF_ANGLE)
    return np.minimum(np.maximum(moved, LOWER), UPPER)


@kernel
def untangle(rig: Rig, rest: np.ndarray, angles: np.ndarray, nudges: np.ndarray) -> np.ndarray:
    """Returns angles at which the fingers overlap less, by random search.

    Each row of `nudges` is tried on the finger that overlaps most, and kept if it helps.
    """
    overlaps = _self_overlaps(spheres_of(joints_of(rig, rest, angles)))
    for nudge in nudges:
        if overlaps.max() < _UNTANGLED_M:
            break
        # Some of the nudge's noise goes into the choice, so that one finger cannot take every turn.
        finger = (overlaps * (1 + nudge[:FINGER_COUNT])).argmax()
        tried = nudged(angles, nudge, finger)
        tried_overlaps = _self_overlaps(spheres_of(joints_of(rig, rest, tried)))
        if tried_overlaps.sum() < overlaps.sum():
            angles = tried
            overlaps = tried_overlaps
    return angles


@kernel
def bring_thumb(
    rig: Rig,
    rest: np.ndarray,
    angles: np.ndarray,
    joint: int,
    offset: np.ndarray,
    movable: np.ndarray,
) -> np.ndarray:
    """Returns angles that bring the thumb's tip to `offset` (3,) from `joint`.

    This is inverse kinematics by damped coordinate descent on the angles that `movable` indexes.
    """
    delta = 0.01  # radians, for the finite differences
    damping = 0.002
    angles = angles.copy()
    for _linearisation in range(4):
        joints = joints_of(rig, rest, angles)
        residual = joints[joint] + offset - joints[THUMB_TIP]
        jacobian = np.empty((len(movable), 3))
        for k, index in enumerate(movable):
            angles[index] += delta
            moved = joints_of(rig, rest, angles)
            angles[index] -= delta
            jacobian[k] = (moved[joint] + offset - moved[THUMB_TIP] - residual) / delta
        for _sweep in range(4):
            for k, index in enumerate(movable):
                step = -0.5 * (jacobian[k] * residual).sum() / ((jacobian[k] ** 2).sum() + damping)
                step = min(max(angles[index] + step, LOWER[index]), UPPER[index]) - angles[index]
                angles[index] += step
                residual += step * jacobian[k]
    return angles


def clearance(spheres: np.ndarray, solids: np.ndarray) -> float:
    """Returns the least gap between spheres and solids, in metres; negative if they overlap."""
    return _clearance(spheres, solids, load_meshes().grids)


@kernel
def _clearance(spheres: np.ndarray, solids: np.ndarray, grids: np.ndarray) -> float:
    least = np.inf
    for x, y, z, radius in spheres:
        least = min(least, distance_to(solids, grids, x, y, z) - radius)
    return least


@kernel
def backing_off(
    spheres: np.ndarray, solids: np.ndarray, grids: np.ndarray, away: np.ndarray
) -> float:
    """Returns how far the solids must move along the unit vector `away` to clear the spheres."""
    least_step_m = 0.003
    spheres = spheres.copy()
    distance = 0.0
    for _ in range(60):
        gap = _clearance(spheres, solids, grids)
        if gap > -SINK_M:
            break
        step = max(-gap, least_step_m)
        spheres[:, :3] -= step * away
        distance += step
    return distance


@kernel
def grip_slack(spheres: np.ndarray, solids: np.ndarray, grids: np.ndarray) -> float:
    """Returns the cost of a grip, in metres.

    It is low when the pads of the thumb, index and middle finger all touch the solids, and the
    surface under the thumb faces away from that under the fingers.
    """
    delta = 1e-3  # metres, for the finite differences
    gaps = 0.0
    normals = np.empty((3, 3))
    for finger in range(3):
        x, y, z, radius = spheres[(finger + 1) * PER_FINGER - 1]
        distance = distance_to(solids, grids, x, y, z)
        gaps += abs(distance - radius)
        normals[finger, 0] = (distance_to(solids, grids, x + delta, y, z) - distance) / delta
        normals[finger, 1] = (distance_to(solids, grids, x, y + delta, z) - distance) / delta
        normals[finger, 2] = (distance_to(solids, grids, x, y, z + delta) - distance) / delta
    thumb, index, middle = normals[0], normals[1], normals[2]
    return gaps + _OPPOSITION_WEIGHT_M * (thumb * (index + middle)).sum()


@kernel
def close_on(
    rig: Rig,
    rest: np.ndarray,
    opened: np.ndarray,
    closed: np.ndarray,
    solids: np.ndarray,
    grids: np.ndarray,
) -> np.ndarray:
    """Closes the hand from the angles `opened` towards `closed`, and returns where it stops.

    Once a bone touches the solids, the joints before it stop, and those beyond it go on.
    """
    angles = opened.copy()
    step = (closed - opened) / _CLOSING_STEPS
    last_stopped_bone = np.full(FINGER_COUNT, -1)
    for _ in range(_CLOSING_STEPS):
        for index in range(len(angles)):
            finger = FINGER_OF_ANGLE[index]
            if finger >= 0 and _BONE_OF_ANGLE[index] > last_stopped_bone[finger]:
                angles[index] += step[index]
        spheres = spheres_of(joints_of(rig, rest, angles))
        for row in range(1, FINGER_SPHERES):  # The first is inside the ball of the thumb.
            x, y, z, radius = spheres[row]
            if distance_to(solids, grids, x, y, z) < radius + _TOUCHING_M:
                finger, place = divmod(row, PER_FINGER)
                last_stopped_bone[finger] = max(last_stopped_bone[finger], place // _PER_BONE)
        if last_stopped_bone.min() == _LAST_BONE:
            break
    return angles
