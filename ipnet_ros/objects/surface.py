"""An object's surface as points, and a table of which is nearest to any place about it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

from ipnet_ros.compiled import kernel
from ipnet_ros.objects.models import load_object

_POINTS = 30_000
_CELL_M, _MARGIN_M = 0.003, 0.04


class Surface(NamedTuple):
    """About the middle of the object's box. Every run of points from the first covers it evenly."""

    points: np.ndarray
    normals: np.ndarray
    nearest: np.ndarray  # (x, y, z) cells, each with a point's index
    area: float


@cache
def load_surface(name: str) -> Surface:
    model, rng = load_object(name), np.random.default_rng(0)
    triangles = model.vertices[model.faces] - model.corners.mean(axis=0)
    crosses = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = np.linalg.norm(crosses, axis=1) / 2
    in_space_order = np.lexsort(np.floor(triangles.mean(axis=1) / 0.015).T)
    golden = np.arange(_POINTS) * (np.sqrt(5) - 1) / 2 % 1
    faces = in_space_order[
        np.searchsorted(areas[in_space_order].cumsum(), golden * areas.sum(), side="right")
    ]
    points = np.einsum("nk,nki->ni", rng.dirichlet((1, 1, 1), _POINTS), triangles[faces])

    shape = np.ceil((np.ptp(model.corners, axis=0) + 2 * _MARGIN_M) / _CELL_M).astype(int)
    owners = np.full(shape, -1, np.int16)
    owners[tuple((points / _CELL_M + shape / 2).astype(int).T)] = np.arange(_POINTS)
    nearest = owners[
        tuple(distance_transform_edt(owners < 0, return_distances=False, return_indices=True))
    ]
    return Surface(points, crosses[faces] / (2 * areas[faces, None]), nearest, float(areas.sum()))


@kernel
def nearest_point(nearest: np.ndarray, x: float, y: float, z: float) -> int:
    """-1 beyond the table's margin."""
    a, b, c = nearest.shape
    i, j, k = x / _CELL_M + a / 2, y / _CELL_M + b / 2, z / _CELL_M + c / 2
    return nearest[int(i), int(j), int(k)] if (0 <= i < a) & (0 <= j < b) & (0 <= k < c) else -1
