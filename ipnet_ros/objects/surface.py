"""An object's surface as points, and a table of which is nearest to any place about it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from ipnet_ros.compiled import kernel
from ipnet_ros.objects.models import load_object

_POINTS = 30_000
_CELL_M, _MARGIN_M = 0.003, 0.04
_SORTING_CELL_M = 0.015


class Surface(NamedTuple):
    """Points on an object, in metres about the middle of its box.

    The first n points cover the surface evenly, for any n.
    """

    points: np.ndarray  # (n, 3)
    normals: np.ndarray  # (n, 3) outward
    nearest: np.ndarray  # a grid about the object; each cell has the index of its nearest point
    area: float  # square metres


@cache
def load_surface(name: str) -> Surface:
    model = load_object(name)
    triangles = model.vertices[model.faces] - model.corners.mean(axis=0)
    crosses = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.linalg.norm(crosses, axis=1) / 2

    # Line the triangles up by place, and step through their area by the golden ratio.
    order = np.lexsort(np.floor(triangles.mean(axis=1) / _SORTING_CELL_M).T)
    shares = np.arange(_POINTS) * (np.sqrt(5) - 1) / 2 % 1
    faces = order[np.searchsorted(areas[order].cumsum(), shares * areas.sum(), side="right")]
    barycentric = np.random.default_rng(0).dirichlet((1, 1, 1), _POINTS)
    points = np.einsum("nk,nki->ni", barycentric, triangles[faces])
    normals = crosses[faces] / (2 * areas[faces, None])

    # Mark the cells that hold a point, and give every other cell the nearest mark.
    shape = np.ceil((np.ptp(model.corners, axis=0) + 2 * _MARGIN_M) / _CELL_M).astype(int)
    owners = np.full(shape, -1, np.int16)
    owners[tuple((points / _CELL_M + shape / 2).astype(int).T)] = np.arange(_POINTS)
    nearest_marked = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    return Surface(points, normals, owners[tuple(nearest_marked)], float(areas.sum()))


@kernel
def nearest_point(nearest: np.ndarray, x: float, y: float, z: float) -> int:
    """Looks a place up in `Surface.nearest`. Returns -1 outside the grid."""
    size_x, size_y, size_z = nearest.shape
    i = x / _CELL_M + size_x / 2
    j = y / _CELL_M + size_y / 2
    k = z / _CELL_M + size_z / 2
    is_inside = (0 <= i < size_x) & (0 <= j < size_y) & (0 <= k < size_z)
    return nearest[int(i), int(j), int(k)] if is_inside else -1
