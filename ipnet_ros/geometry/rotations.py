"""Rotations as 3 x 3 matrices: from axes, directions and matched points, and to quaternions."""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import unit

_SQUARINGS = 24

_Vector = tuple[float, float, float]


def frame_along(direction: np.ndarray, back: np.ndarray) -> np.ndarray:
    """Columns x, y, z, with x along `direction` and z as near to `back` as that allows."""
    x = unit(direction)
    y = unit(np.cross(back, x))
    return np.stack([x, y, np.cross(x, y)], axis=-1)


@kernel
def quaternions(rotations: np.ndarray) -> np.ndarray:
    """(n, 4) x, y, z, w of rotations (n, 3, 3). SciPy's checks take as long as fitting the hand."""
    result = np.empty((len(rotations), 4))
    for n in range(len(rotations)):
        result[n, 0], result[n, 1], result[n, 2], result[n, 3] = _nearest_quaternion(rotations[n])
    return result


@kernel
def rotation_vector(rotation: np.ndarray) -> np.ndarray:
    x, y, z, w = _nearest_quaternion(rotation)
    sine = np.sqrt(x * x + y * y + z * z) + 1e-30
    gain = 2 * np.arctan(sine / w) / sine
    return np.array((gain * x, gain * y, gain * z))


@kernel
def align(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and shift that bring `points` nearest to `targets`.

    SciPy's `align_vectors`, or a call to LAPACK, costs as much as the whole fit.
    """
    centres, products, total = np.zeros((2, 3)), np.zeros((3, 3)), 0.0
    for n in range(len(points)):
        total += weights[n]
    for n in range(len(points)):
        for i in range(3):
            centres[0, i] += weights[n] / total * points[n, i]
            centres[1, i] += weights[n] / total * targets[n, i]
    for n in range(len(points)):
        for i in range(3):
            for j in range(3):
                products[j, i] += (
                    weights[n]
                    / total
                    * (points[n, i] - centres[0, i])
                    * (targets[n, j] - centres[1, j])
                )
    x, y, z, w = _nearest_quaternion(products)

    rotation, shift, sine = np.empty((3, 3)), np.empty(3), np.sqrt(x * x + y * y + z * z) + 1e-30
    turn_about(x / sine, y / sine, z / sine, 2 * np.arctan2(sine, w), rotation)
    for i in range(3):
        shift[i] = centres[1, i]
        for j in range(3):
            shift[i] -= rotation[i, j] * centres[0, j]
    return rotation, shift


@kernel
def _nearest_quaternion(matrix: np.ndarray) -> tuple[float, float, float, float]:
    """x, y, z, w of the rotation nearest to a 3x3 matrix, by Horn's method."""
    horn, trace = np.empty((4, 4)), matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
    horn[3, 3] = trace
    for i in range(3):
        horn[3, i] = horn[i, 3] = (
            matrix[(i + 2) % 3, (i + 1) % 3] - matrix[(i + 1) % 3, (i + 2) % 3]
        )
        for j in range(3):
            horn[i, j] = matrix[i, j] + matrix[j, i] - trace * (i == j)
    return _leading_eigenvector(horn)


@kernel
def _leading_eigenvector(matrix: np.ndarray) -> tuple[float, float, float, float]:
    """Of a symmetric 4x4 matrix. Made positive and squared again and again, each row becomes it."""
    power, squared, bound = matrix.copy(), np.empty((4, 4)), 1e-30
    for entry in matrix.flat:
        bound += entry * entry
    for i in range(4):
        power[i, i] += np.sqrt(bound)
    for _ in range(_SQUARINGS):
        scale = (power[0, 0] + power[1, 1] + power[2, 2] + power[3, 3]) ** -2.0
        for i in range(4):
            for j in range(4):
                squared[i, j] = 0.0
                for k in range(4):
                    squared[i, j] += scale * power[i, k] * power[k, j]
        power, squared = squared, power
    row = 0
    for i in range(4):
        row = i if power[i, i] > power[row, row] else row
    length = np.sqrt(
        power[row, 0] ** 2 + power[row, 1] ** 2 + power[row, 2] ** 2 + power[row, 3] ** 2
    )
    return (
        power[row, 0] / length,
        power[row, 1] / length,
        power[row, 2] / length,
        power[row, 3] / length,
    )


@kernel
def turn_about(x: float, y: float, z: float, angle: float, out: np.ndarray) -> None:
    """Writes the rotation about the unit vector (x, y, z)."""
    sine, cosine = np.sin(angle), np.cos(angle)
    rest = 1.0 - cosine
    out[0, 0], out[0, 1], out[0, 2] = (
        cosine + rest * x * x,
        rest * x * y - sine * z,
        rest * x * z + sine * y,
    )
    out[1, 0], out[1, 1], out[1, 2] = (
        rest * x * y + sine * z,
        cosine + rest * y * y,
        rest * y * z - sine * x,
    )
    out[2, 0], out[2, 1], out[2, 2] = (
        rest * x * z - sine * y,
        rest * y * z + sine * x,
        cosine + rest * z * z,
    )


def turn(axis: int, angle: float) -> np.ndarray:
    """The rotation about x, y or z (0, 1, 2)."""
    c, s = math.cos(angle), math.sin(angle)
    if axis == 0:
        return np.array([[1, 0, 0], [0, c, -s], [0, s, c]])
    return np.array(
        [[c, 0, s], [0, 1, 0], [-s, 0, c]] if axis == 1 else [[c, -s, 0], [s, c, 0], [0, 0, 1]]
    )


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    first, last, height = rng.uniform(-1, 1, 3).tolist()
    return turn(2, math.pi * first) @ turn(1, math.acos(height)) @ turn(2, math.pi * last)


@kernel
def look_along(forward: np.ndarray, up: np.ndarray) -> np.ndarray:
    """An optical frame's axes as columns: z along `forward`, and -y as near to `up` as it can be."""
    z = _unit(forward[0], forward[1], forward[2])
    x = _cross(z, (up[0], up[1], up[2]))
    if x[0] ** 2 + x[1] ** 2 + x[2] ** 2 < 1e-18:
        x = _cross(z, (z[1], -z[2], 0.5 * z[0]))
    x = _unit(*x)
    y, axes = _cross(z, x), np.empty((3, 3))
    for i in range(3):
        axes[i, 0], axes[i, 1], axes[i, 2] = x[i], y[i], z[i]
    return axes


# With tuples, because NumPy's own take numba two seconds to compile.
@kernel
def _unit(x: float, y: float, z: float) -> _Vector:
    length = math.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length


@kernel
def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    return math.degrees(math.acos(np.clip((np.trace(first.T @ second) - 1) / 2, -1, 1)))
