"""Frames from points and directions."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def frame_along(direction: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Columns x, y, z, with x along `direction` and z as near to `back` as that allows."""
    x = unit(direction)
    y = unit(np.cross(back, x))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


def align(points: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and shift that bring `points` nearest to `targets`.

    SciPy's `align_vectors` costs as much as the whole fit, and warns when the points lie on a line.
    """
    shares = weights / weights.sum()
    centre, target_centre = shares @ points, shares @ targets
    left, _, right = np.linalg.svd(((targets - target_centre).T * shares) @ (points - centre))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return rotation, target_centre - rotation @ centre
