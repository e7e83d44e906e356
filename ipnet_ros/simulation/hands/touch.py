"""Brings a hand into contact with an obstacle, such as another hand, without sinking into it."""

from dataclasses import replace

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import (
    CENTRE,
    FINGER_COUNT,
    FINGER_SPHERES,
    PALM_SPHERES,
    PER_FINGER,
    RADIUS,
    SINK_M,
    backing_off,
    close_on,
    joints_of,
    nudged,
    spheres_of,
)
from ipnet_ros.simulation.hands.poses import untangled
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.solids import ELLIPSOID, ROW_LENGTH, SHAPE, distance_to, moved

# Spheres for the heel of the hand, in the wrist frame.
_HEEL = np.array(
    [[0.018, 0.012, -0.004, 0.019], [0.018, -0.012, -0.004, 0.019], [0.04, 0.026, -0.014, 0.016]]
)
# Spheres along the forearm: their distances from the wrist, and their radii.
_FOREARM_DISTANCES_M = np.array([0.005, 0.035, 0.07, 0.11, 0.16, 0.21])
_FOREARM_RADII_M = np.array([0.024, 0.026, 0.029, 0.033, 0.037, 0.04])
HAND_SPHERES = FINGER_SPHERES + PALM_SPHERES + len(_HEEL)  # The forearm's come after these.

# In a solid's row, which starts with a 3 x 4 matrix: the translation, and the diagonal.
SOLID_CENTRE = slice(3, 12, 4)
_SOLID_RADII = slice(0, 11, 5)

_NUDGES = 60
_NUDGE_RADIANS = 0.1
_EASED_M = 0.001  # A finger that is less deep than this in an obstacle is left alone.


def arm_spheres(arm: Arm) -> np.ndarray:
    """Returns the spheres (N, 4) of the fingers, palm, heel and forearm, in the world frame."""
    hand = arm.hand
    model = load_hand_model()
    joints = joints_of(model.rig, model.rest_joints(hand.shape), hand.angles)
    towards_elbow = -arm.wrist_from_forearm[:, 0]
    forearm = np.column_stack([_FOREARM_DISTANCES_M[:, None] * towards_elbow, _FOREARM_RADII_M])
    spheres = np.vstack([spheres_of(joints), _HEEL, forearm])
    spheres[:, CENTRE] = hand.to_camera(spheres[:, CENTRE])
    spheres[:, RADIUS] *= hand.scale
    return spheres


def as_obstacle(arm: Arm, spheres: slice = slice(None)) -> np.ndarray:
    """Returns solids for a slice of the arm's spheres, followed by whatever the hand holds."""
    chosen = arm_spheres(arm)[spheres]
    solids = np.zeros((len(chosen), ROW_LENGTH))
    solids[:, SHAPE] = ELLIPSOID
    solids[:, SOLID_CENTRE] = chosen[:, CENTRE]
    solids[:, _SOLID_RADII] = chosen[:, RADIUS, None]
    return np.vstack([solids, arm.held_solids])


def put(arm: Arm, position: np.ndarray, rotation: np.ndarray | None = None) -> Arm:
    """Returns the arm with its wrist at `position` and, if one is given, with a new rotation."""
    rotation = arm.hand.rotation if rotation is None else rotation
    return replace(arm, hand=replace(arm.hand, position=position, rotation=rotation))


def backed_off(
    arm: Arm, obstacle: np.ndarray, direction: np.ndarray, spheres: slice = slice(None)
) -> Arm:
    """Returns the arm moved along `direction` until those spheres only just touch the obstacle."""
    distance = backing_off(arm_spheres(arm)[spheres], obstacle, load_meshes().grids, -direction)
    return put(arm, arm.hand.position + distance * direction)


def closed_on(rng: np.random.Generator, arm: Arm, obstacle: np.ndarray, closed: np.ndarray) -> Arm:
    """Returns the arm with its fingers closed towards the angles `closed`, until they touch."""
    model = load_hand_model()
    rest = model.rest_joints(arm.hand.shape)
    solids = _in_wrist_frame(arm, obstacle)
    angles = close_on(model.rig, rest, arm.hand.angles, closed, solids, load_meshes().grids)
    return arm.posed(untangled(rng, rest, angles), arm.held)


def eased(rng: np.random.Generator, arm: Arm, obstacle: np.ndarray) -> Arm:
    """Returns the arm with its fingers nudged out of the obstacle. The wrist stays where it is."""
    model = load_hand_model()
    rest = model.rest_joints(arm.hand.shape)
    solids = _in_wrist_frame(arm, obstacle)
    nudges = rng.normal(0, _NUDGE_RADIANS, (_NUDGES, len(arm.hand.angles)))
    angles = _nudge_out(model.rig, rest, arm.hand.angles, nudges, solids, load_meshes().grids)
    return arm.posed(untangled(rng, rest, angles), arm.held)


def _in_wrist_frame(arm: Arm, solids: np.ndarray) -> np.ndarray:
    """Moves solids from the world to the frame of the unscaled right-hand model."""
    wrist_from_world = (arm.hand.rotation * MIRROR[arm.hand.side]).T / arm.hand.scale
    return moved(solids, wrist_from_world, -wrist_from_world @ arm.hand.position)


@kernel
def _penetration(spheres: np.ndarray, finger: int, solids: np.ndarray, grids: np.ndarray) -> float:
    """Returns how deep one finger's spheres are in the solids, in summed metres."""
    depth = 0.0
    for x, y, z, radius in spheres[finger * PER_FINGER : (finger + 1) * PER_FINGER]:
        depth += max(radius - SINK_M - distance_to(solids, grids, x, y, z), 0.0)
    return depth


@kernel
def _nudge_out(
    rig: Rig,
    rest: np.ndarray,
    angles: np.ndarray,
    nudges: np.ndarray,
    solids: np.ndarray,
    grids: np.ndarray,
) -> np.ndarray:
    """Tries each nudge on the finger that is deepest in the solids, and keeps those that help."""
    spheres = spheres_of(joints_of(rig, rest, angles))
    depths = np.array([_penetration(spheres, each, solids, grids) for each in range(FINGER_COUNT)])
    for nudge in nudges:
        if depths.max() < _EASED_M:
            break
        # Some of the nudge's noise goes into the choice, so that one finger cannot take every turn.
        finger = (depths * (1 + 4 * nudge[:FINGER_COUNT])).argmax()
        tried = nudged(angles, nudge, finger)
        depth = _penetration(spheres_of(joints_of(rig, rest, tried)), finger, solids, grids)
        if depth < depths[finger]:
            angles = tried
            depths[finger] = depth
    return angles
