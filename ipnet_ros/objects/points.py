"""An object's surface points at a pose.

Here, as in `fit` and `evidence`, a pose is 3 x 4, and maps the frame at the middle of the
object's box to the frame of the view's virtual camera.
"""

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import Vector, dot, minus, norm, turned, turned_back, vector_at
from ipnet_ros.objects.surface import Surface, nearest_point


@kernel
def translation_of(pose: np.ndarray) -> Vector:
    return pose[0, 3], pose[1, 3], pose[2, 3]


@kernel
def placed(pose: np.ndarray, surface: Surface, index: int) -> tuple[Vector, Vector, float]:
    """A surface point, its normal, and the cosine between that and the way to the camera."""
    x, y, z = turned(pose, vector_at(surface.points, index))
    point = (x + pose[0, 3], y + pose[1, 3], z + pose[2, 3])
    normal = turned(pose, vector_at(surface.normals, index))
    return point, normal, -dot(point, normal) / norm(point)


@kernel
def nearest_to(pose: np.ndarray, surface: Surface, point: Vector) -> int:
    """The index of the surface point nearest to `point`, or -1 if the object is far from it."""
    x, y, z = turned_back(pose, minus(point, translation_of(pose)))
    return nearest_point(surface.nearest, x, y, z)
