"""Rigid transforms as 4 x 4 matrices. `a_from_b` takes points in frame b to frame a."""

import numpy as np
from numpy.typing import ArrayLike

from ipnet_ros.errors import InputError

_ORTHOGONALITY_TOLERANCE = 0.01


def transform_points(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Takes points (..., 3) from frame b to frame a."""
    return points @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def rigid_transform(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """The transform that rotates and then translates."""
    transform = np.eye(4)
    transform[:3, :3] = rotation
    transform[:3, 3] = translation
    return transform


def inverted(a_from_b: np.ndarray) -> np.ndarray:
    """Returns `b_from_a`."""
    rotation = a_from_b[:3, :3].T
    return rigid_transform(rotation, -rotation @ a_from_b[:3, 3])


def checked_transform(name: str, matrix: ArrayLike) -> np.ndarray:
    """A float64 copy of a user's matrix. Raises `InputError` unless it is a rigid transform."""
    try:
        transform = np.array(matrix, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a 4 x 4 matrix of numbers") from error
    if transform.shape != (4, 4):
        raise InputError(f"{name} must be a 4 x 4 matrix, but its shape is {transform.shape}")
    if not np.isfinite(transform).all():
        raise InputError(f"{name} holds numbers that are not finite")
    if np.abs(transform[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"the last row of {name} must be 0, 0, 0, 1; is it transposed?")
    rotation = transform[:3, :3]
    gram = rotation.T @ rotation
    if np.abs(gram - np.eye(3)).max() > _ORTHOGONALITY_TOLERANCE or np.linalg.det(rotation) < 0:
        raise InputError(f"{name} must only rotate and translate, but it scales, shears or mirrors")
    # One Newton step takes out the rounding of a matrix that was typed with few digits.
    transform[:3, :3] = rotation @ (1.5 * np.eye(3) - 0.5 * gram)
    return transform
