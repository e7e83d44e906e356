"""Everything but hands is built from solids: unit shapes under an affine map, one row of an array each.

A row holds the map's 3 x 4 matrix, then the shape, its taper along z, and the label that its pixels get.
Shapes from FIRST_MESH on are the scanned objects.
"""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.simulation.scenes.meshes import Meshes, grid_value, load_meshes

ELLIPSOID, BOX, CYLINDER, CUP, FIRST_MESH = range(5)
SHAPE, TAPER, LABEL, ROW_LENGTH = 12, 13, 14, 15
NOTHING, FOREARM, SLEEVE, BODY, HELD, FURNITURE, ROBOT, FIRST_HAND = range(8)
NO_SOLIDS = np.zeros((0, ROW_LENGTH))

Triple = tuple[float, float, float]


def solid(
    shape: int, centre: Triple, half_size: Triple, label: int = FURNITURE, taper: float = 0.0
) -> np.ndarray:
    """An upright solid."""
    (x, y, z), (a, b, c) = centre, half_size
    return np.array([[a, 0, 0, x, 0, b, 0, y, 0, 0, c, z, shape, taper, label]], np.float64)


@kernel
def rod(
    start: np.ndarray, end: np.ndarray, start_radius: float, end_radius: float, label: int
) -> np.ndarray:
    """A tapered cylinder between two points."""
    along = (end - start) / 2
    across = np.cross(along, np.array([0.36, 0.48, 0.8]))
    third = np.cross(along, across)
    radius = (start_radius + end_radius) / 2
    row = np.empty((1, ROW_LENGTH))
    row[0, 0:12:4] = across * (radius / math.sqrt((across * across).sum()))
    row[0, 1:12:4] = third * (radius / math.sqrt((third * third).sum()))
    row[0, 2:12:4] = along
    row[0, 3:12:4] = start + along
    row[0, SHAPE], row[0, TAPER], row[0, LABEL] = CYLINDER, (end_radius - radius) / radius, label
    return row


def maps_of(solids: np.ndarray) -> np.ndarray:
    """(N, 3, 4): each solid's three half axes as columns, and then its centre."""
    return solids[:, :SHAPE].reshape(-1, 3, 4)


def ball(centre: np.ndarray, radius: float, label: int) -> np.ndarray:
    return solid(ELLIPSOID, tuple(centre), (radius, radius, radius), label)


@kernel
def _moved(solids: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    result = solids.copy()
    for n in range(len(solids)):
        for i in range(3):
            for j in range(4):
                entry = (
                    linear[i, 0] * solids[n, j]
                    + linear[i, 1] * solids[n, 4 + j]
                    + linear[i, 2] * solids[n, 8 + j]
                )
                result[n, 4 * i + j] = entry + (shift[i] if j == 3 else 0.0)
    return result


def moved(
    solids: np.ndarray, linear: np.ndarray, shift: np.ndarray | Triple = (0.0, 0.0, 0.0)
) -> np.ndarray:
    return _moved(solids, np.ascontiguousarray(linear), np.array(shift, np.float64))


def lowest_point(solids: np.ndarray) -> float:
    return _lowest_point(solids, load_meshes())


@kernel
def _lowest_point(solids: np.ndarray, meshes: Meshes) -> float:
    lowest = np.inf
    for row in solids:
        if row[SHAPE] == ELLIPSOID:
            reach = math.sqrt(row[8] ** 2 + row[9] ** 2 + row[10] ** 2)
        elif row[SHAPE] == BOX:
            reach = abs(row[8]) + abs(row[9]) + abs(row[10])
        elif row[SHAPE] >= FIRST_MESH:
            mesh, reach = int(row[SHAPE]) - FIRST_MESH, 0.0
            for p, q, r in meshes.vertices[meshes.starts[mesh, 0] : meshes.starts[mesh + 1, 0]]:
                reach = max(reach, -(row[8] * p + row[9] * q + row[10] * r))
        else:
            reach = math.hypot(row[8], row[9]) + abs(row[10])
        lowest = min(lowest, row[11] - reach)
    return lowest


@kernel
def distance_to(solids: np.ndarray, grids: np.ndarray, x: float, y: float, z: float) -> float:
    """Signed distance to the nearest solid: exact for boxes, and close near the surface of the others."""
    nearest = np.inf
    for n in range(len(solids)):
        m = solids[n]
        dx, dy, dz = x - m[3], y - m[7], z - m[11]
        a = math.sqrt(m[0] ** 2 + m[4] ** 2 + m[8] ** 2)
        b = math.sqrt(m[1] ** 2 + m[5] ** 2 + m[9] ** 2)
        c = math.sqrt(m[2] ** 2 + m[6] ** 2 + m[10] ** 2)
        p = (m[0] * dx + m[4] * dy + m[8] * dz) / a**2
        q = (m[1] * dx + m[5] * dy + m[9] * dz) / b**2
        r = (m[2] * dx + m[6] * dy + m[10] * dz) / c**2
        if m[SHAPE] == ELLIPSOID:
            level = math.sqrt(p * p + q * q + r * r)
            distance = (
                level
                * (level - 1)
                / (math.sqrt((p / a) ** 2 + (q / b) ** 2 + (r / c) ** 2) + 1e-12)
            )
        else:
            first, second, third = (abs(p) - 1) * a, (abs(q) - 1) * b, (abs(r) - 1) * c
            if m[SHAPE] == CYLINDER or m[SHAPE] == CUP:
                level, wall = math.hypot(p, q), 1 + m[TAPER] * min(max(r, -1.0), 1.0)
                first, second = level * (level - wall) / (math.hypot(p / a, q / b) + 1e-12), -1.0
            outside = math.sqrt(max(first, 0.0) ** 2 + max(second, 0.0) ** 2 + max(third, 0.0) ** 2)
            distance = outside + min(max(first, second, third), 0.0)
            if FIRST_MESH <= m[SHAPE] < FIRST_MESH + len(grids):  # A robot's link is its box.
                within = (a + b + c) * grid_value(grids, int(m[SHAPE]) - FIRST_MESH, p, q, r)
                distance = math.hypot(outside, max(within, 0.0)) if outside else within
        nearest = min(nearest, distance)
    return nearest
