"""Angles to joints, for a right hand in its wrist frame.

Every finger is the same chain of hinges, each a turn about a fixed axis through a joint of the flat hand. A flexion is
two half turns, so that the skin over a knuckle has a bone half-way round to follow and keeps its volume.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn_about


class Rig(NamedTuple):
    axes: np.ndarray  # (5, hinges, 3) unit vectors in the flat hand
    pivots: np.ndarray  # (5, hinges) the joint that each axis passes through
    coupling: np.ndarray  # (5, hinges, angles); the hinges turn by coupling @ angles
    carriers: np.ndarray  # (4,) the hinge that a finger's joint moves with, base to tip
    frames: np.ndarray  # (21, 3, 3) the joints' orientations in the flat hand
    mean_joints: np.ndarray  # (21, 3)
    joint_shapes: np.ndarray  # (shapes, 21, 3) metres per standard deviation


@kernel
def shaped_joints(rig: Rig, shape: np.ndarray) -> np.ndarray:
    joints = rig.mean_joints.copy()
    for component in range(len(rig.joint_shapes)):
        for joint in range(len(joints)):
            for i in range(3):
                joints[joint, i] += shape[component] * rig.joint_shapes[component, joint, i]
    return joints


@kernel
def hinge_transforms(rig: Rig, rest_joints: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(5, hinges, 3, 4): posed from flat, for whatever lies beyond each hinge."""
    fingers, hinges = rig.pivots.shape
    transforms = np.empty((fingers, hinges, 3, 4))
    turn = np.empty((3, 3))
    for finger in range(fingers):
        for hinge in range(hinges):
            angle = 0.0
            for index in range(rig.coupling.shape[2]):
                angle += rig.coupling[finger, hinge, index] * angles[index]
            turn_about(
                rig.axes[finger, hinge, 0],
                rig.axes[finger, hinge, 1],
                rig.axes[finger, hinge, 2],
                angle,
                turn,
            )
            pivot = rig.pivots[finger, hinge]
            for i in range(3):
                if hinge == 0:
                    a, b, c, shift = 1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2), 0.0
                else:
                    a, b = transforms[finger, hinge - 1, i, 0], transforms[finger, hinge - 1, i, 1]
                    c, shift = (
                        transforms[finger, hinge - 1, i, 2],
                        transforms[finger, hinge - 1, i, 3],
                    )
                shift += (
                    a * rest_joints[pivot, 0]
                    + b * rest_joints[pivot, 1]
                    + c * rest_joints[pivot, 2]
                )
                for j in range(3):
                    entry = a * turn[0, j] + b * turn[1, j] + c * turn[2, j]
                    transforms[finger, hinge, i, j] = entry
                    shift -= entry * rest_joints[pivot, j]
                transforms[finger, hinge, i, 3] = shift
    return transforms


@kernel
def carried_joints(rig: Rig, rest_joints: np.ndarray, transforms: np.ndarray) -> np.ndarray:
    joints = rest_joints.copy()
    for joint in range(1, len(joints)):
        finger, hinge = (joint - 1) // 4, rig.carriers[(joint - 1) % 4]
        for i in range(3):
            joints[joint, i] = transforms[finger, hinge, i, 3]
            for j in range(3):
                joints[joint, i] += transforms[finger, hinge, i, j] * rest_joints[joint, j]
    return joints


@kernel
def forward_kinematics(
    rig: Rig, rest_joints: np.ndarray, angles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Joint positions (21, 3) and orientations (21, 3, 3): x along the bone, z out of the back."""
    transforms = hinge_transforms(rig, rest_joints, angles)
    rotations = rig.frames.copy()
    for joint in range(1, len(rotations)):
        finger, hinge = (joint - 1) // 4, rig.carriers[(joint - 1) % 4]
        for i in range(3):
            for j in range(3):
                rotations[joint, i, j] = 0.0
                for k in range(3):
                    rotations[joint, i, j] += (
                        transforms[finger, hinge, i, k] * rig.frames[joint, k, j]
                    )
    return carried_joints(rig, rest_joints, transforms), rotations
