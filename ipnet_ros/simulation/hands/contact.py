"""The hand as spheres, to keep fingers out of each other and to close them on things."""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.angles import ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms
from ipnet_ros.hand.skeleton import FINGERS
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.solids import distance_to

PER_FINGER = 6
FINGER_SPHERES = 5 * PER_FINGER
# Along a finger from its base joint, in bones. Tips are on the skin, so the last sphere stops short.
_STATIONS = np.array([0.6, 1.0, 1.5, 2.0, 2.35, 2.72])
_FINGER_RADII = np.array([0.0100, 0.0096, 0.0088, 0.0082, 0.0078, 0.0072])
_THUMB_RADII = np.array([0.0150, 0.0125, 0.0105, 0.0102, 0.0096, 0.0085])
_PALM_RADIUS = 0.0135
# Flesh gives, so spheres may overlap by this much.
_SQUEEZE_M = 0.003

FINGER_OF_ANGLE = np.array(
    [FINGERS.index(name.split("_")[0]) if name != "palm_arch" else -1 for name in ANGLE_NAMES]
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
    return carried_joints(rig, rest, hinge_transforms(rig, rest, angles))


@kernel
def spheres_of(joints: np.ndarray) -> np.ndarray:
    """Rows of x, y, z, radius: six along each finger, then the palm's."""
    spheres = np.empty((FINGER_SPHERES + 12, 4))
    for finger in range(5):
        for k in range(PER_FINGER):
            joint, share, row = (
                1 + 4 * finger + int(_STATIONS[k]),
                _STATIONS[k] % 1,
                finger * PER_FINGER + k,
            )
            for i in range(3):
                spheres[row, i] = (1 - share) * joints[joint, i] + share * joints[joint + 1, i]
            spheres[row, 3] = _FINGER_RADII[k] if finger else _THUMB_RADII[k]
    for k in range(12):
        for i in range(3):
            spheres[FINGER_SPHERES + k, i] = joints[5 + 4 * (k // 3), i] * (0.35 + 0.3 * (k % 3))
        spheres[FINGER_SPHERES + k, 3] = _PALM_RADIUS
    return spheres


@kernel
def _overlaps(spheres: np.ndarray) -> np.ndarray:
    """How deep each finger is in the others and in the palm."""
    depths = np.zeros(5)
    for a in range(FINGER_SPHERES):
        if a % PER_FINGER < (2 if a < PER_FINGER else 1):
            continue
        for b in range(
            (a // PER_FINGER + 1) * PER_FINGER,
            FINGER_SPHERES if a % PER_FINGER < 3 else len(spheres),
        ):
            reach = spheres[a, 3] + spheres[b, 3] - _SQUEEZE_M
            square = 0.0
            for i in range(3):
                square += (spheres[a, i] - spheres[b, i]) ** 2
            if square < reach * reach:
                depths[a // PER_FINGER] += reach - math.sqrt(square)
                if b < FINGER_SPHERES:
                    depths[b // PER_FINGER] += reach - math.sqrt(square)
    return depths


@kernel
def untangle(rig: Rig, rest: np.ndarray, angles: np.ndarray, nudges: np.ndarray) -> np.ndarray:
    """Tries each row of `nudges` on the finger that overlaps most, and keeps those that help."""
    overlaps = _overlaps(spheres_of(joints_of(rig, rest, angles)))
    for nudge in nudges:
        if overlaps.max() < 0.002:
            break
        finger = (overlaps * (1 + nudge[:5])).argmax()
        tried = np.minimum(np.maximum(angles + nudge * (finger == FINGER_OF_ANGLE), LOWER), UPPER)
        after = _overlaps(spheres_of(joints_of(rig, rest, tried)))
        if after.sum() < overlaps.sum():
            angles, overlaps = tried, after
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
    """Moves the `movable` angles until the thumb's tip is at `offset` from `joint`."""
    angles = angles.copy()
    for _ in range(4):
        joints = joints_of(rig, rest, angles)
        gap = joints[joint] + offset - joints[4]
        slopes = np.empty((len(movable), 3))
        for k, index in enumerate(movable):
            angles[index] += 0.01
            nudged = joints_of(rig, rest, angles)
            angles[index] -= 0.01
            slopes[k] = (nudged[joint] + offset - nudged[4] - gap) / 0.01
        for _ in range(4):
            for k, index in enumerate(movable):
                step = -0.5 * (slopes[k] * gap).sum() / ((slopes[k] ** 2).sum() + 0.002)
                step = min(max(angles[index] + step, LOWER[index]), UPPER[index]) - angles[index]
                angles[index] += step
                gap += step * slopes[k]
    return angles


def clearance(spheres: np.ndarray, solids: np.ndarray) -> float:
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
    """How far the solids must go along `away` to be clear of the spheres."""
    spheres, gone = spheres.copy(), 0.0
    for _ in range(60):
        gap = _clearance(spheres, solids, grids)
        if gap > -0.002:
            break
        step = max(-gap, 0.003)
        spheres[:, :3] -= step * away
        gone += step
    return gone


@kernel
def grip_slack(spheres: np.ndarray, solids: np.ndarray, grids: np.ndarray) -> float:
    """Low when the thumb and the first two fingers all touch, and from opposite sides; in metres."""
    slack, normals = 0.0, np.empty((3, 3))
    for finger in range(3):
        x, y, z, radius = spheres[(finger + 1) * PER_FINGER - 1]
        distance = distance_to(solids, grids, x, y, z)
        slack += abs(distance - radius)
        for axis, (dx, dy, dz) in enumerate(((1e-3, 0.0, 0.0), (0.0, 1e-3, 0.0), (0.0, 0.0, 1e-3))):
            normals[finger, axis] = (
                distance_to(solids, grids, x + dx, y + dy, z + dz) - distance
            ) / 1e-3
    return slack + 0.015 * (normals[0] * (normals[1] + normals[2])).sum()


@kernel
def close_on(
    rig: Rig,
    rest: np.ndarray,
    opened: np.ndarray,
    closed: np.ndarray,
    solids: np.ndarray,
    grids: np.ndarray,
) -> np.ndarray:
    """Goes from one pose towards the other; a bone that touches stops itself and the joints before it."""
    steps = 20
    angles, step = opened.copy(), (closed - opened) / steps
    stopped = np.full(5, -1)
    for _ in range(steps):
        for index in range(len(angles)):
            if (
                FINGER_OF_ANGLE[index] >= 0
                and _BONE_OF_ANGLE[index] > stopped[FINGER_OF_ANGLE[index]]
            ):
                angles[index] += step[index]
        spheres = spheres_of(joints_of(rig, rest, angles))
        for row in range(1, FINGER_SPHERES):
            if (
                distance_to(solids, grids, spheres[row, 0], spheres[row, 1], spheres[row, 2])
                < spheres[row, 3] + 0.001
            ):
                stopped[row // PER_FINGER] = max(stopped[row // PER_FINGER], row % PER_FINGER // 2)
        if stopped.min() == 2:
            break
    return angles
