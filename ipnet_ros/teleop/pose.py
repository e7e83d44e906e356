"""Poses, and bounded steps between them. Lengths are in metres and angles in radians."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation


class Pose(NamedTuple):
    position: np.ndarray  # (3,)
    rotation: Rotation

    def as_matrix(self) -> np.ndarray:
        """Returns the pose as a 4 x 4 transform."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.rotation.as_matrix()
        matrix[:3, 3] = self.position
        return matrix


def difference(start: Pose, end: Pose) -> np.ndarray:
    """Returns (2, 3): the shift and the rotation vector from `start` to `end`, in their frame."""
    shift = end.position - start.position
    turn = end.rotation * start.rotation.inv()
    return np.array([shift, turn.as_rotvec()])


def moved(pose: Pose, motion: np.ndarray) -> Pose:
    """Applies a (2, 3) shift and rotation vector, as `difference` returns them."""
    shift, turn = motion
    return Pose(pose.position + shift, Rotation.from_rotvec(turn) * pose.rotation)


def size(motion: np.ndarray) -> np.ndarray:
    """Returns (2,): the distance and the angle of a (2, 3) motion."""
    return np.linalg.norm(motion, axis=1)


def separation(first: Pose, second: Pose) -> np.ndarray:
    """Returns (2,): the distance and the angle between two poses."""
    return size(difference(first, second))


def limited(motion: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Shortens a (2, 3) motion to the distance and the angle in `limits`, keeping its axes."""
    sizes = size(motion)
    shares = np.divide(limits, sizes, out=np.ones(2), where=sizes > limits)
    return motion * shares[:, None]


def towards(start: Pose, end: Pose, limits: np.ndarray) -> Pose:
    """Goes from `start` towards `end`, by at most the distance and the angle in `limits`."""
    return moved(start, limited(difference(start, end), limits))
