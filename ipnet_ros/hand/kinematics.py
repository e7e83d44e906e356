"""Forward kinematics: from angles to joints, for a right hand in its wrist frame.

Every finger is the same chain of hinges. Each hinge turns about a fixed axis through a joint of
the flat hand. A flexion is two hinges that each turn half of it, so that the skin over a knuckle
has a bone half-way round to follow, and keeps its volume.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.geometry.vectors import dot, vector_at


class Rig(NamedTuple):
    """The skeleton of the hand model."""

    axes: np.ndarray  # (5, hinges, 3) unit vectors in the flat hand
    pivots: np.ndarray  # (5, hinges) the joint that each axis passes through
    coupling: np.ndarray  # (5, hinges, angles); the hinges turn by coupling @ angles
    carriers: np.ndarray  # (4,) the hinge that a finger's joint moves with, base to tip
    frames: np.ndarray  # (21, 3, 3) the joints' orientations in the flat hand
    mean_joints: np.ndarray  # (21, 3)
    joint_shapes: np.ndarray  # (shapes, 21, 3) metres per standard deviation


@kernel
def shaped_joints(rig: Rig, shape: np.ndarray) -> np.ndarray:
    """The joints (21, 3) of a flat hand with this `shape`."""
    joints = rig.mean_joints.copy()
    for component in range(len(rig.joint_shapes)):
        for joint in range(len(joints)):
            for i in range(3):
                joints[joint, i] += shape[component] * rig.joint_shapes[component, joint, i]
    return joints


@kernel
def hinge_transforms(rig: Rig, rest_joints: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """For each hinge, posed_from_flat of whatever lies beyond it: (5, hinges, 3, 4)."""
    fingers, hinges = rig.pivots.shape
    transforms = np.empty((fingers, hinges, 3, 4))
    turn = np.empty((3, 3))
    for finger in range(fingers):
        for hinge in range(hinges):
            angle = 0.0
            for index in range(rig.coupling.shape[2]):
                angle += rig.coupling[finger, hinge, index] * angles[index]
            x, y, z = vector_at(rig.axes[finger], hinge)
            turn_about(x, y, z, angle, turn)
            pivot = vector_at(rest_joints, rig.pivots[finger, hinge])

            # Row by row: the previous hinge's transform, times the turn about the pivot.
            for i in range(3):
                if hinge == 0:
                    row = (1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2))
                    translation = 0.0
                else:
                    row = vector_at(transforms[finger, hinge - 1], i)
                    translation = transforms[finger, hinge - 1, i, 3]
                translation += dot(row, pivot)
                for j in range(3):
                    entry = dot(row, (turn[0, j], turn[1, j], turn[2, j]))
                    transforms[finger, hinge, i, j] = entry
                    translation -= entry * pivot[j]
                transforms[finger, hinge, i, 3] = translation
    return transforms


@kernel
def carried_joints(rig: Rig, rest_joints: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    """The posed joints (21, 3), each moved by the transform of the hinge that carries it."""
    joints = rest_joints.copy()
    for joint in range(1, len(joints)):
        finger = (joint - 1) // 4
        hinge = rig.carriers[(joint - 1) % 4]
        for i in range(3):
            joints[joint, i] = transforms[finger, hinge, i, 3]
            for j in range(3):
                joints[joint, i] += transforms[finger, hinge, i, j] * rest_joints[joint, j]
    return joints


@kernel
def forward_kinematics(
    rig: Rig, rest_joints: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions (21, 3) and orientations (21, 3, 3): x along the bone, z out of its back."""
    transforms = hinge_transforms(rig, rest_joints, angles)
    rotations = rig.frames.copy()
    for joint in range(1, len(rotations)):
        finger = (joint - 1) // 4
        hinge = rig.carriers[(joint - 1) % 4]
        for i in range(3):
            for j in range(3):
                rotations[joint, i, j] = 0.0
                for k in range(3):
                    rotations[joint, i, j] += (
                        transforms[finger, hinge, i, k] * rig.frames[joint, k, j]
                    )
    return carried_joints(rig, rest_joints, transforms), rotations
