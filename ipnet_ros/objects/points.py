"""An object's surface points at a pose, which is 3 x 4, from the middle of the object's box to the virtual camera."""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.objects.surface import Surface, nearest_point

Vector = tuple[float, float, float]


@kernel
def turned(pose: np.ndarray, v: np.ndarray, n: int) -> Vector:
    x, y, z = v[n, 0], v[n, 1], v[n, 2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def less(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def placed(pose: np.ndarray, surface: Surface, n: int) -> tuple[Vector, Vector, float]:
    """A surface point, its normal, and how squarely it faces the camera."""
    x, y, z = turned(pose, surface.points, n)
    point, normal = (
        (x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]),
        turned(pose, surface.normals, n),
    )
    return point, normal, -dot(point, normal) / math.sqrt(dot(point, point))


@kernel
def nearest_to(pose: np.ndarray, surface: Surface, point: Vector) -> int:
    x, y, z = point[0] - pose[0, 3], point[1] - pose[1, 3], point[2] - pose[2, 3]
    return nearest_point(
        surface.nearest,
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )
