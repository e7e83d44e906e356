"""A z-buffer with a label per pixel, through a pinhole: triangles are rasterised and solids are ray-cast."""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Lens
from ipnet_ros.compiled import kernel
from ipnet_ros.simulation.scenes.meshes import Meshes, load_meshes
from ipnet_ros.simulation.scenes.solids import BOX, CUP, ELLIPSOID, FIRST_MESH, LABEL, SHAPE, TAPER

EMPTY_M = 9.0
NEAR_M = 0.03


@kernel
def draw_mesh(
    depth: np.ndarray,
    labels: np.ndarray,
    lens: Lens,
    vertices: np.ndarray,
    faces: np.ndarray,
    label: int,
) -> None:
    """Vertices are in the camera frame, and faces wound anticlockwise from outside."""
    height, width = depth.shape
    us, vs, nearness = np.empty((3, len(vertices)))
    for i in range(len(vertices)):
        nearness[i] = 1 / vertices[i, 2] if vertices[i, 2] > NEAR_M else -1.0
        us[i] = vertices[i, 0] * nearness[i] * lens[0] + lens[2]
        vs[i] = vertices[i, 1] * nearness[i] * lens[1] + lens[3]
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        area = (us[b] - us[a]) * (vs[c] - vs[a]) - (us[c] - us[a]) * (vs[b] - vs[a])
        if area >= 0 or min(nearness[a], nearness[b], nearness[c]) < 0:
            continue
        left, right = (
            max(math.ceil(min(us[a], us[b], us[c])), 0),
            min(math.floor(max(us[a], us[b], us[c])), width - 1),
        )
        top, bottom = (
            max(math.ceil(min(vs[a], vs[b], vs[c])), 0),
            min(math.floor(max(vs[a], vs[b], vs[c])), height - 1),
        )
        per_area = 1 / area
        for v in range(top, bottom + 1):
            for u in range(left, right + 1):
                at_b = ((u - us[a]) * (vs[c] - vs[a]) - (us[c] - us[a]) * (v - vs[a])) * per_area
                at_c = ((us[b] - us[a]) * (v - vs[a]) - (u - us[a]) * (vs[b] - vs[a])) * per_area
                if min(at_b, at_c, 1 - at_b - at_c) >= -1e-9:
                    z = 1 / (
                        (1 - at_b - at_c) * nearness[a] + at_b * nearness[b] + at_c * nearness[c]
                    )
                    if z < depth[v, u]:
                        depth[v, u], labels[v, u] = z, label


@kernel
def _pixel_bounds(
    row: np.ndarray, lens: Lens, width: int, height: int
) -> tuple[int, int, int, int]:
    """Left, right, top, bottom of a solid's bounding box, clipped at the near plane."""
    wide = 1 + abs(row[TAPER])
    corners = np.empty((8, 3))
    for corner in range(8):
        p, q, r = wide * (corner % 2 * 2 - 1), wide * (corner // 2 % 2 * 2 - 1), corner // 4 * 2 - 1
        for i in range(3):
            corners[corner, i] = (
                row[4 * i] * p + row[4 * i + 1] * q + row[4 * i + 2] * r + row[4 * i + 3]
            )
    left, right, top, bottom = float(width), -1.0, float(height), -1.0
    for corner in range(8):
        if corners[corner, 2] < NEAR_M:
            continue
        for other in (corner, corner ^ 1, corner ^ 2, corner ^ 4):
            behind = corners[other, 2] < NEAR_M
            share = (
                (corners[corner, 2] - NEAR_M) / (corners[corner, 2] - corners[other, 2])
                if behind
                else 0.0
            )
            z = corners[corner, 2] + share * (corners[other, 2] - corners[corner, 2])
            u = (corners[corner, 0] + share * (corners[other, 0] - corners[corner, 0])) / z * lens[
                0
            ] + lens[2]
            v = (corners[corner, 1] + share * (corners[other, 1] - corners[corner, 1])) / z * lens[
                1
            ] + lens[3]
            left, right, top, bottom = min(left, u), max(right, u), min(top, v), max(bottom, v)
    return (
        max(int(left), 0),
        min(int(right) + 1, width),
        max(int(top), 0),
        min(int(bottom) + 1, height),
    )


@kernel
def _hit_ellipsoid(ox: float, oy: float, oz: float, dx: float, dy: float, dz: float) -> float:
    a, b = dx * dx + dy * dy + dz * dz, ox * dx + oy * dy + oz * dz
    square = b * b - a * (ox * ox + oy * oy + oz * oz - 1)
    hit = (-b - math.sqrt(abs(square))) / a
    return hit if square >= 0 else EMPTY_M


@kernel
def _hit_box(ox: float, oy: float, oz: float, dx: float, dy: float, dz: float) -> float:
    px, py, pz = 1 / dx, 1 / dy, 1 / dz
    enter = max(-ox * px - abs(px), -oy * py - abs(py), -oz * pz - abs(pz))
    leave = min(-ox * px + abs(px), -oy * py + abs(py), -oz * pz + abs(pz))
    return enter if enter <= leave else EMPTY_M


@kernel
def _hit_cylinder(
    ox: float, oy: float, oz: float, dx: float, dy: float, dz: float, taper: float, cup: bool
) -> float:
    wall, growth = 1 + taper * oz, taper * dz
    a, b = dx * dx + dy * dy - growth * growth, ox * dx + oy * dy - wall * growth
    square = b * b - a * (ox * ox + oy * oy - wall * wall)
    root, per_a, per_dz = math.sqrt(abs(square)), 1 / a, 1 / dz
    one, two, base, lid = (
        (-b - root) * per_a,
        (-b + root) * per_a,
        (-1 - oz) * per_dz,
        (1 - oz) * per_dz,
    )
    one = one if (square >= 0) & (abs(oz + one * dz) <= 1) else EMPTY_M
    two = two if (square >= 0) & (abs(oz + two * dz) <= 1) else EMPTY_M
    base = base if (ox + base * dx) ** 2 + (oy + base * dy) ** 2 <= (1 - taper) ** 2 else EMPTY_M
    lid = (
        lid
        if ((ox + lid * dx) ** 2 + (oy + lid * dy) ** 2 <= (1 + taper) ** 2) & (not cup)
        else EMPTY_M
    )
    return min(one, two, base, lid)


@kernel
def _draw_scan(
    depth: np.ndarray, labels: np.ndarray, lens: Lens, row: np.ndarray, meshes: Meshes
) -> None:
    start, end = (
        meshes.starts[int(row[SHAPE]) - FIRST_MESH],
        meshes.starts[int(row[SHAPE]) - FIRST_MESH + 1],
    )
    boxed, faces = meshes.vertices[start[0] : end[0]], meshes.faces[start[1] : end[1]]
    vertices = np.empty_like(boxed)
    for n in range(len(boxed)):
        for i in range(0, 12, 4):
            vertices[n, i // 4] = (
                row[i] * boxed[n, 0]
                + row[i + 1] * boxed[n, 1]
                + row[i + 2] * boxed[n, 2]
                + row[i + 3]
            )
    mirrored = (np.cross(row[0:3], row[4:7]) * row[8:11]).sum() < 0
    draw_mesh(depth, labels, lens, vertices, faces[:, :: -1 if mirrored else 1], int(row[LABEL]))


def draw_solids(depth: np.ndarray, labels: np.ndarray, lens: Lens, solids: np.ndarray) -> None:
    """Solids are in the camera frame."""
    _draw_solids(depth, labels, lens, solids, load_meshes())


@kernel
def _draw_solids(
    depth: np.ndarray, labels: np.ndarray, lens: Lens, solids: np.ndarray, meshes: Meshes
) -> None:
    height, width = depth.shape
    slopes, hits = (np.arange(width) - lens[2]) / lens[0], np.empty(width)
    for row in solids:
        left, right, top, bottom = _pixel_bounds(row, lens, width, height)
        if left >= right or top >= bottom:
            continue
        if row[SHAPE] >= FIRST_MESH:
            _draw_scan(depth, labels, lens, row, meshes)
            continue
        # The map's columns are orthogonal, so its inverse is its transpose with each row rescaled.
        inverse = np.empty((3, 4))
        for i in range(3):
            inverse[i, :3] = row[i:12:4] / (row[i] ** 2 + row[4 + i] ** 2 + row[8 + i] ** 2)
            inverse[i, 3] = -(
                inverse[i, 0] * row[3] + inverse[i, 1] * row[7] + inverse[i, 2] * row[11]
            )
        (ax, bx, cx, ox), (ay, by, cy, oy), (az, bz, cz, oz) = inverse[0], inverse[1], inverse[2]
        shape, taper, label, span = row[SHAPE], row[TAPER], np.uint8(row[LABEL]), slopes[left:right]
        for v in range(top, bottom):
            down = (v - lens[3]) / lens[1]
            x, y, z = bx * down + cx + 1e-12, by * down + cy + 1e-12, bz * down + cz + 1e-12
            if shape == ELLIPSOID:
                for u in range(len(span)):
                    hits[u] = _hit_ellipsoid(
                        ox, oy, oz, x + ax * span[u], y + ay * span[u], z + az * span[u]
                    )
            elif shape == BOX:
                for u in range(len(span)):
                    hits[u] = _hit_box(
                        ox, oy, oz, x + ax * span[u], y + ay * span[u], z + az * span[u]
                    )
            else:
                for u in range(len(span)):
                    dx, dy, dz = x + ax * span[u], y + ay * span[u], z + az * span[u]
                    hits[u] = _hit_cylinder(ox, oy, oz, dx, dy, dz, taper, shape == CUP)
            depths, marks = depth[v, left:right], labels[v, left:right]
            for u in range(len(span)):
                nearer = (hits[u] > NEAR_M) & (hits[u] < depths[u])
                depths[u] = hits[u] if nearer else depths[u]
                marks[u] = label if nearer else marks[u]
