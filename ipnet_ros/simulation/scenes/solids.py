"""Everything but hands is built from solids: unit shapes under an affine map.

A set of solids is an array (N, 15). Each row holds the map's 3 x 4 matrix in metres, and then the
shape, its taper along z, and the label that its pixels get. Unit shapes fill the box from -1 to 1,
and the map's three half axes are orthogonal.
"""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import Vector, VectorLike, dot, minus, norm, turned
from ipnet_ros.simulation.scenes.meshes import Meshes, grid_value, load_meshes

# The parts of a row, and the columns of its map.
SHAPE, TAPER, LABEL, ROW_LENGTH = 12, 13, 14, 15
X_AXIS, Y_AXIS, Z_AXIS, MIDDLE = range(4)
# Shapes. A cup is a cylinder without a lid, and `FIRST_MESH + n` is mesh n of `load_meshes`.
ELLIPSOID, BOX, CYLINDER, CUP, FIRST_MESH = range(5)
# Labels. The hand of a scene's arm n has `FIRST_HAND + n`.
NOTHING, FOREARM, SLEEVE, BODY, HELD, FURNITURE, ROBOT, FIRST_HAND = range(8)

NO_SOLIDS = np.zeros((0, ROW_LENGTH))
ORIGIN = (0.0, 0.0, 0.0)
_OBLIQUE = (0.36, 0.48, 0.8)  # a direction that no rod is likely to have


def solid(
    shape: int, centre: VectorLike, half_size: VectorLike, label: int = FURNITURE, taper: float = 0
) -> np.ndarray:
    """One upright solid (1, 15). A cylinder's top is `1 + taper` times as wide as its middle."""
    x, y, z = centre
    a, b, c = half_size
    return np.array([[a, 0, 0, x, 0, b, 0, y, 0, 0, c, z, shape, taper, label]], np.float64)


def ball(centre: np.ndarray, radius: float, label: int) -> np.ndarray:
    """One sphere (1, 15)."""
    return solid(ELLIPSOID, centre, (radius, radius, radius), label)


@kernel
def rod(
    start: np.ndarray, end: np.ndarray, start_radius: float, end_radius: float, label: int
) -> np.ndarray:
    """One tapered cylinder (1, 15) between two points."""
    along = (end - start) / 2
    across = np.cross(along, np.array(_OBLIQUE))
    third = np.cross(along, across)
    radius = (start_radius + end_radius) / 2
    solids = np.empty((1, ROW_LENGTH))
    row = solids[0]
    _set_column(row, X_AXIS, across * (radius / norm(across)))
    _set_column(row, Y_AXIS, third * (radius / norm(third)))
    _set_column(row, Z_AXIS, along)
    _set_column(row, MIDDLE, start + along)
    row[SHAPE] = CYLINDER
    row[TAPER] = (end_radius - radius) / radius
    row[LABEL] = label
    return solids


def maps_of(solids: np.ndarray) -> np.ndarray:
    """The maps (N, 3, 4): each solid's three half axes as columns, and then its centre."""
    return solids[:, :SHAPE].reshape(-1, 3, 4)


@kernel
def map_column(row: np.ndarray, column: int) -> Vector:
    """A half axis of one solid or, for `MIDDLE`, its centre."""
    return row[column], row[4 + column], row[8 + column]


@kernel
def _set_column(row: np.ndarray, column: int, vector: VectorLike) -> None:
    row[column] = vector[0]
    row[4 + column] = vector[1]
    row[8 + column] = vector[2]


@kernel
def from_unit_shape(row: np.ndarray, point: Vector) -> Vector:
    """Where a solid's map takes a point of its unit shape."""
    p, q, r = point
    return (
        row[0] * p + row[1] * q + row[2] * r + row[3],
        row[4] * p + row[5] * q + row[6] * r + row[7],
        row[8] * p + row[9] * q + row[10] * r + row[11],
    )


def moved(solids: np.ndarray, linear: np.ndarray, shift: VectorLike = ORIGIN) -> np.ndarray:
    """A copy of the solids, turned or scaled by `linear` (3, 3) and then shifted."""
    return _moved(solids, np.ascontiguousarray(linear), np.array(shift, np.float64))


@kernel
def _moved(solids: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    result = solids.copy()
    for row in result:
        for column in range(4):
            x, y, z = turned(linear, map_column(row, column))
            dx, dy, dz = (shift[0], shift[1], shift[2]) if column == MIDDLE else ORIGIN
            _set_column(row, column, (x + dx, y + dy, z + dz))
    return result


def lowest_point(solids: np.ndarray) -> float:
    """The least z of the solids, leaving taper out of account; inf if there are none."""
    return _lowest_point(solids, load_meshes())


@kernel
def _lowest_point(solids: np.ndarray, meshes: Meshes) -> float:
    lowest = np.inf
    for row in solids:
        # How far each half axis rises.
        rises = map_column(row, X_AXIS)[2], map_column(row, Y_AXIS)[2], map_column(row, Z_AXIS)[2]
        if row[SHAPE] == ELLIPSOID:
            drop = norm(rises)
        elif row[SHAPE] == BOX:
            drop = abs(rises[0]) + abs(rises[1]) + abs(rises[2])
        elif row[SHAPE] >= FIRST_MESH:
            mesh = int(row[SHAPE]) - FIRST_MESH
            drop = 0.0
            for p, q, r in meshes.vertices[meshes.starts[mesh, 0] : meshes.starts[mesh + 1, 0]]:
                drop = max(drop, -dot(rises, (p, q, r)))
        else:
            drop = math.hypot(rises[0], rises[1]) + abs(rises[2])
        lowest = min(lowest, map_column(row, MIDDLE)[2] - drop)
    return lowest


@kernel
def distance_to(solids: np.ndarray, grids: np.ndarray, x: float, y: float, z: float) -> float:
    """The signed distance from a point to the nearest solid, negative inside it.

    It is exact for boxes, and close near the surface of the other shapes. `grids` are those of
    `load_meshes`. A robot's link has no grid, and counts as its box.
    """
    nearest = np.inf
    for n in range(len(solids)):
        row = solids[n]
        offset = minus((x, y, z), map_column(row, MIDDLE))
        # (a, b, c) are the solid's half sizes, and (p, q, r) is the point in its unit shape.
        a, p = _along_half_axis(map_column(row, X_AXIS), offset)
        b, q = _along_half_axis(map_column(row, Y_AXIS), offset)
        c, r = _along_half_axis(map_column(row, Z_AXIS), offset)
        shape = row[SHAPE]
        if shape == ELLIPSOID:
            radius = norm((p, q, r))
            distance = radius * (radius - 1) / (norm((p / a, q / b, r / c)) + 1e-12)
            nearest = min(nearest, distance)
            continue

        # How far the point is beyond each pair of faces. A cylinder's wall stands for two pairs.
        beyond_x = (abs(p) - 1) * a
        beyond_y = (abs(q) - 1) * b
        beyond_z = (abs(r) - 1) * c
        if shape in (CYLINDER, CUP):
            radius = math.hypot(p, q)
            wall = 1 + row[TAPER] * min(max(r, -1.0), 1.0)
            beyond_x = radius * (radius - wall) / (math.hypot(p / a, q / b) + 1e-12)
            beyond_y = -1.0
        outside = norm((max(beyond_x, 0.0), max(beyond_y, 0.0), max(beyond_z, 0.0)))
        distance = outside + min(max(beyond_x, beyond_y, beyond_z), 0.0)
        if FIRST_MESH <= shape < FIRST_MESH + len(grids):
            within_box = (a + b + c) * grid_value(grids, int(shape) - FIRST_MESH, p, q, r)
            distance = math.hypot(outside, max(within_box, 0.0)) if outside else within_box
        nearest = min(nearest, distance)
    return nearest


@kernel
def _along_half_axis(half_axis: Vector, offset: Vector) -> tuple[float, float]:
    """The half axis's length, and the offset's coordinate along it in such lengths."""
    length = norm(half_axis)
    return length, dot(half_axis, offset) / length**2
