"""One hand against another: sliding it into contact, closing it, and easing its fingers out."""

from dataclasses import replace

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.simulation.hands.contact import (
    FINGER_OF_ANGLE,
    FINGER_SPHERES,
    PER_FINGER,
    backing_off,
    close_on,
    joints_of,
    spheres_of,
)
from ipnet_ros.simulation.hands.poses import untangled
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.solids import ELLIPSOID, ROW_LENGTH, SHAPE, distance_to, moved

# The heel of the hand, then the forearm: how far from the wrist, and the radius.
_HEEL = np.array(
    [[0.018, 0.012, -0.004, 0.019], [0.018, -0.012, -0.004, 0.019], [0.04, 0.026, -0.014, 0.016]]
)
_FOREARM = np.array(
    [[0.005, 0.024], [0.035, 0.026], [0.07, 0.029], [0.11, 0.033], [0.16, 0.037], [0.21, 0.04]]
)
HAND_SPHERES = FINGER_SPHERES + 12 + len(_HEEL)


def arm_spheres(arm: Arm) -> np.ndarray:
    """In the world: `spheres_of` the hand, its heel, and the forearm."""
    hand, model = arm.hand, load_hand_model()
    own = spheres_of(joints_of(model.rig, model.rest_joints(hand.shape), hand.angles))
    forearm = np.column_stack([-_FOREARM[:, :1] * arm.wrist_from_forearm[:, 0], _FOREARM[:, 1]])
    spheres = np.vstack([own, _HEEL, forearm])
    spheres[:, :3] = hand.to_camera(spheres[:, :3])
    spheres[:, 3] *= hand.scale
    return spheres


def as_obstacle(arm: Arm, spheres: slice = slice(None)) -> np.ndarray:
    """Solids for the arm's spheres and what it holds."""
    chosen = arm_spheres(arm)[spheres]
    solids = np.zeros((len(chosen), ROW_LENGTH))
    solids[:, 3:12:4], solids[:, 0:11:5], solids[:, SHAPE] = chosen[:, :3], chosen[:, 3:], ELLIPSOID
    return np.vstack([solids, arm.held_solids])


def put(arm: Arm, position: np.ndarray, rotation: np.ndarray | None = None) -> Arm:
    rotation = arm.hand.rotation if rotation is None else rotation
    return replace(arm, hand=replace(arm.hand, position=position, rotation=rotation))


def backed_off(
    arm: Arm, obstacle: np.ndarray, direction: np.ndarray, spheres: slice = slice(None)
) -> Arm:
    """Moved along `direction` until it only just touches."""
    gone = backing_off(arm_spheres(arm)[spheres], obstacle, load_meshes().grids, -direction)
    return put(arm, arm.hand.position + gone * direction)


def closed_on(rng: np.random.Generator, arm: Arm, obstacle: np.ndarray, closed: np.ndarray) -> Arm:
    model = load_hand_model()
    rest = model.rest_joints(arm.hand.shape)
    angles = close_on(
        model.rig, rest, arm.hand.angles, closed, _at_the_wrist(arm, obstacle), load_meshes().grids
    )
    return arm.posed(untangled(rng, rest, angles), arm.held)


def eased(rng: np.random.Generator, arm: Arm, obstacle: np.ndarray) -> Arm:
    """With its fingers nudged out of the obstacle."""
    model, nudges = load_hand_model(), rng.normal(0, 0.1, (60, len(LOWER)))
    rest, solids = model.rest_joints(arm.hand.shape), _at_the_wrist(arm, obstacle)
    angles = _eased(model.rig, rest, arm.hand.angles, nudges, solids, load_meshes().grids)
    return arm.posed(untangled(rng, rest, angles), arm.held)


def _at_the_wrist(arm: Arm, solids: np.ndarray) -> np.ndarray:
    wrist_from_world = (arm.hand.rotation * MIRROR[arm.hand.side]).T / arm.hand.scale
    return moved(solids, wrist_from_world, -wrist_from_world @ arm.hand.position)


@kernel
def _sunk(spheres: np.ndarray, finger: int, solids: np.ndarray, grids: np.ndarray) -> float:
    depth = 0.0
    for x, y, z, radius in spheres[finger * PER_FINGER : (finger + 1) * PER_FINGER]:
        depth += max(radius - 0.002 - distance_to(solids, grids, x, y, z), 0.0)
    return depth


@kernel
def _eased(
    rig: Rig,
    rest: np.ndarray,
    angles: np.ndarray,
    nudges: np.ndarray,
    solids: np.ndarray,
    grids: np.ndarray,
) -> np.ndarray:
    spheres = spheres_of(joints_of(rig, rest, angles))
    depths = np.array([_sunk(spheres, finger, solids, grids) for finger in range(5)])
    for nudge in nudges:
        if depths.max() < 0.001:
            break
        finger = (depths * (1 + 4 * nudge[:5])).argmax()
        tried = np.minimum(np.maximum(angles + nudge * (finger == FINGER_OF_ANGLE), LOWER), UPPER)
        depth = _sunk(spheres_of(joints_of(rig, rest, tried)), finger, solids, grids)
        if depth < depths[finger]:
            angles, depths[finger] = tried, depth
    return angles
