"""Rotations as 3 x 3 matrices: from axes, directions and matched points, and to quaternions.

These are compiled rather than SciPy's, whose checks of the input take as long as fitting a hand.
"""

import math
from collections.abc import Sequence

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import cross, divided, dot, norm, unit

_SQUARINGS = 24

_Quaternion = tuple[float, float, float, float]


def turn(axis: int, angle: float) -> np.ndarray:
    """The rotation by `angle` radians about x, y or z (`axis` 0, 1 or 2)."""
    c, s = math.cos(angle), math.sin(angle)
    if axis == 0:
        return np.array([[1, 0, 0], [0, c, -s], [0, s, c]])
    if axis == 1:
        return np.array([[c, 0, s], [0, 1, 0], [-s, 0, c]])
    return np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])


@kernel
def turn_about(x: float, y: float, z: float, angle: float, out: np.ndarray) -> None:
    """Writes the rotation by `angle` radians about the unit vector (x, y, z) into `out` (3, 3)."""
    sine, cosine = np.sin(angle), np.cos(angle)
    versine = 1.0 - cosine
    out[0, 0] = cosine + versine * x * x
    out[0, 1] = versine * x * y - sine * z
    out[0, 2] = versine * x * z + sine * y
    out[1, 0] = versine * x * y + sine * z
    out[1, 1] = cosine + versine * y * y
    out[1, 2] = versine * y * z - sine * x
    out[2, 0] = versine * x * z - sine * y
    out[2, 1] = versine * y * z + sine * x
    out[2, 2] = cosine + versine * z * z


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    """A uniformly distributed rotation."""
    first, last, height = rng.uniform(-1, 1, 3).tolist()
    return turn(2, math.pi * first) @ turn(1, math.acos(height)) @ turn(2, math.pi * last)


def degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    """The angle of the rotation that takes `first` to `second`."""
    cosine = (np.trace(first.T @ second) - 1) / 2
    return math.degrees(math.acos(np.clip(cosine, -1, 1)))


def quaternion_matrix(quaternion: Sequence[float]) -> np.ndarray:
    """The rotation of a quaternion x, y, z, w of any length."""
    x, y, z, w = quaternion
    cross_product = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], np.float64)
    gain = 2 / (x * x + y * y + z * z + w * w)
    return np.eye(3) + gain * (w * cross_product + cross_product @ cross_product)


def slerp(start: Sequence[float], end: Sequence[float], share: float) -> list[float]:
    """The quaternion that is `share` of the shortest way from one to another."""
    first, last = unit(np.array([start, end], np.float64))
    cosine = float(first @ last)
    half_angle = max(math.acos(min(abs(cosine), 1.0)), 1e-9)
    first_weight = math.sin((1 - share) * half_angle)
    last_weight = math.copysign(math.sin(share * half_angle), cosine)
    return unit(first_weight * first + last_weight * last).tolist()


def frame_along(direction: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Axes as columns (..., 3, 3): x along `direction`, and z as near to `back` as that allows."""
    x = unit(direction)
    y = unit(np.cross(back, x))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


@kernel
def look_along(forward: np.ndarray, up: np.ndarray) -> np.ndarray:
    """An optical frame's axes as columns: z along `forward`, and -y as near to `up` as can be."""
    z = divided(forward, norm(forward))
    x = cross(z, up)
    if dot(x, x) < 1e-18:  # `up` lies along `forward`, so any roll will do.
        x = cross(z, (z[1], -z[2], 0.5 * z[0]))
    x = divided(x, norm(x))
    y = cross(z, x)
    axes = np.empty((3, 3))
    for i in range(3):
        axes[i, 0], axes[i, 1], axes[i, 2] = x[i], y[i], z[i]
    return axes


@kernel
def quaternions(rotations: np.ndarray) -> np.ndarray:
    """The quaternions (n, 4), as x, y, z, w, of `rotations` (n, 3, 3)."""
    result = np.empty((len(rotations), 4))
    for n in range(len(rotations)):
        result[n, 0], result[n, 1], result[n, 2], result[n, 3] = _nearest_quaternion(rotations[n])
    return result


@kernel
def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    """The rotation's axis times its angle in radians, which is at most pi."""
    x, y, z, w = _nearest_quaternion(rotation)
    half_sine = norm((x, y, z)) + 1e-30
    gain = 2 * np.arctan(half_sine / w) / half_sine
    return np.array((gain * x, gain * y, gain * z))


@kernel
def align(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and translation that bring `points` (n, 3) nearest to `targets` (n, 3).

    It minimises the sum of the squared distances, each times its entry of `weights` (n,).
    """
    total_weight = 0.0
    for n in range(len(points)):
        total_weight += weights[n]

    point_centre = np.zeros(3)
    target_centre = np.zeros(3)
    for n in range(len(points)):
        share = weights[n] / total_weight
        for i in range(3):
            point_centre[i] += share * points[n, i]
            target_centre[i] += share * targets[n, i]

    covariance = np.zeros((3, 3))
    for n in range(len(points)):
        share = weights[n] / total_weight
        for i in range(3):
            weighted_offset = share * (points[n, i] - point_centre[i])
            for j in range(3):
                covariance[j, i] += weighted_offset * (targets[n, j] - target_centre[j])

    x, y, z, w = _nearest_quaternion(covariance)
    half_sine = norm((x, y, z)) + 1e-30
    rotation = np.empty((3, 3))
    turn_about(x / half_sine, y / half_sine, z / half_sine, 2 * np.arctan2(half_sine, w), rotation)

    translation = target_centre
    for i in range(3):
        for j in range(3):
            translation[i] -= rotation[i, j] * point_centre[j]
    return rotation, translation


@kernel
def _nearest_quaternion(matrix: np.ndarray) -> _Quaternion:
    """x, y, z, w of the rotation nearest to a 3 x 3 matrix, by Horn's method."""
    trace = matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
    horn = np.empty((4, 4))
    horn[3, 3] = trace
    for i in range(3):
        following, last = (i + 1) % 3, (i + 2) % 3
        horn[3, i] = horn[i, 3] = matrix[last, following] - matrix[following, last]
        for j in range(3):
            horn[i, j] = matrix[i, j] + matrix[j, i] - trace * (i == j)
    return _leading_eigenvector(horn)


@kernel
def _leading_eigenvector(matrix: np.ndarray) -> _Quaternion:
    """The unit eigenvector of a symmetric 4 x 4 matrix's largest eigenvalue, by power iteration."""
    # Adding the Frobenius norm to the diagonal makes every eigenvalue positive.
    squared_norm = 1e-30
    for entry in matrix.flat:
        squared_norm += entry * entry
    power = matrix.copy()
    for i in range(4):
        power[i, i] += np.sqrt(squared_norm)

    squared = np.empty((4, 4))
    for _ in range(_SQUARINGS):
        scale = (power[0, 0] + power[1, 1] + power[2, 2] + power[3, 3]) ** -2.0
        for i in range(4):
            for j in range(4):
                squared[i, j] = 0.0
                for k in range(4):
                    squared[i, j] += scale * power[i, k] * power[k, j]
        power, squared = squared, power

    # Every row is now a multiple of the eigenvector. The longest is the most exact.
    row = 0
    for i in range(4):
        row = i if power[i, i] > power[row, row] else row
    x, y, z, w = power[row, 0], power[row, 1], power[row, 2], power[row, 3]
    length = np.sqrt(x**2 + y**2 + z**2 + w**2)
    return x / length, y / length, z / length, w / length
