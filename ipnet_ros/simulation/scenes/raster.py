"""Draws into a z-buffer through a pinhole: meshes are rasterised, and other solids are ray-cast.

`depth` is a float32 image in metres, and `labels` a uint8 image of what each pixel shows. Both are
changed in place. All geometry is in the camera frame.
"""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Lens
from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import Vector, cross, divided, dot, vector_at
from ipnet_ros.simulation.scenes.meshes import Meshes, load_meshes
from ipnet_ros.simulation.scenes.solids import (
    BOX,
    CUP,
    ELLIPSOID,
    FIRST_MESH,
    LABEL,
    MIDDLE,
    SHAPE,
    TAPER,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    from_unit_shape,
    map_column,
)

EMPTY_M = 9.0  # the depth of a pixel that shows nothing
NEAR_M = 0.03  # the near plane


def blank_images(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The depth and the labels of an empty scene."""
    return np.full((height, width), EMPTY_M, np.float32), np.zeros((height, width), np.uint8)


@kernel
def draw_mesh(
    depth: np.ndarray,
    labels: np.ndarray,
    lens: Lens,
    vertices: np.ndarray,
    faces: np.ndarray,
    label: int,
) -> None:
    """Draws the triangles that face the camera. `faces` are wound anticlockwise from outside."""
    height, width = depth.shape
    us, vs, inverse_z = np.empty((3, len(vertices)))
    for i in range(len(vertices)):
        x, y, z = vector_at(vertices, i)
        inverse_z[i] = 1 / z if z > NEAR_M else -1.0
        us[i] = x * inverse_z[i] * lens.fx + lens.cx
        vs[i] = y * inverse_z[i] * lens.fy + lens.cy

    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        area = (us[b] - us[a]) * (vs[c] - vs[a]) - (us[c] - us[a]) * (vs[b] - vs[a])
        faces_away = area >= 0
        if faces_away or min(inverse_z[a], inverse_z[b], inverse_z[c]) < 0:
            continue
        left = max(math.ceil(min(us[a], us[b], us[c])), 0)
        right = min(math.floor(max(us[a], us[b], us[c])), width - 1)
        top = max(math.ceil(min(vs[a], vs[b], vs[c])), 0)
        bottom = min(math.floor(max(vs[a], vs[b], vs[c])), height - 1)
        per_area = 1 / area
        for v in range(top, bottom + 1):
            for u in range(left, right + 1):
                # The pixel's barycentric coordinates.
                of_b = ((u - us[a]) * (vs[c] - vs[a]) - (us[c] - us[a]) * (v - vs[a])) * per_area
                of_c = ((us[b] - us[a]) * (v - vs[a]) - (u - us[a]) * (vs[b] - vs[a])) * per_area
                of_a = 1 - of_b - of_c
                if min(of_b, of_c, of_a) >= -1e-9:
                    z = 1 / (of_a * inverse_z[a] + of_b * inverse_z[b] + of_c * inverse_z[c])
                    if z < depth[v, u]:
                        depth[v, u] = z
                        labels[v, u] = label


def draw_solids(depth: np.ndarray, labels: np.ndarray, lens: Lens, solids: np.ndarray) -> None:
    """Draws each solid with its own label."""
    _draw_solids(depth, labels, lens, solids, load_meshes())


@kernel
def _draw_solids(
    depth: np.ndarray, labels: np.ndarray, lens: Lens, solids: np.ndarray, meshes: Meshes
) -> None:
    height, width = depth.shape
    tangents = (np.arange(width) - lens.cx) / lens.fx  # x / z of the ray through each column
    hits = np.empty(width)
    for row in solids:
        left, right, top, bottom = _pixel_bounds(row, lens, width, height)
        if left >= right or top >= bottom:
            continue
        if row[SHAPE] >= FIRST_MESH:
            _draw_mesh_solid(depth, labels, lens, row, meshes)
            continue

        # Rays are cast in the space of the unit shape.
        camera_x, camera_y, camera_z, origin = _camera_in_unit_shape(row)
        shape = row[SHAPE]
        taper = row[TAPER]
        label = np.uint8(row[LABEL])
        span = tangents[left:right]
        for v in range(top, bottom):
            x, y, z = _plus_times(camera_z, camera_y, (v - lens.cy) / lens.fy)
            ahead = (x + 1e-12, y + 1e-12, z + 1e-12)  # No ray may be parallel to a face.
            # These loops have no branch in them, and so run in vector instructions.
            if shape == ELLIPSOID:
                for u in range(len(span)):
                    hits[u] = _hit_sphere(origin, _plus_times(ahead, camera_x, span[u]))
            elif shape == BOX:
                for u in range(len(span)):
                    hits[u] = _hit_cube(origin, _plus_times(ahead, camera_x, span[u]))
            else:
                for u in range(len(span)):
                    direction = _plus_times(ahead, camera_x, span[u])
                    hits[u] = _hit_cylinder(origin, direction, taper, shape != CUP)
            line_depths = depth[v, left:right]
            line_labels = labels[v, left:right]
            for u in range(len(span)):
                is_nearer = (hits[u] > NEAR_M) & (hits[u] < line_depths[u])
                line_depths[u] = hits[u] if is_nearer else line_depths[u]
                line_labels[u] = label if is_nearer else line_labels[u]


@kernel
def _draw_mesh_solid(
    depth: np.ndarray, labels: np.ndarray, lens: Lens, row: np.ndarray, meshes: Meshes
) -> None:
    mesh = int(row[SHAPE]) - FIRST_MESH
    first_vertex, first_face = meshes.starts[mesh]
    end_vertex, end_face = meshes.starts[mesh + 1]
    unit_vertices = meshes.vertices[first_vertex:end_vertex]
    vertices = np.empty_like(unit_vertices)
    for n in range(len(vertices)):
        vertex = from_unit_shape(row, vector_at(unit_vertices, n))
        vertices[n, 0], vertices[n, 1], vertices[n, 2] = vertex
    normal = cross(map_column(row, X_AXIS), map_column(row, Y_AXIS))
    winding = -1 if dot(normal, map_column(row, Z_AXIS)) < 0 else 1  # A mirror reverses it.
    faces = meshes.faces[first_face:end_face, ::winding]
    draw_mesh(depth, labels, lens, vertices, faces, int(row[LABEL]))


@kernel
def _pixel_bounds(
    row: np.ndarray, lens: Lens, width: int, height: int
) -> tuple[int, int, int, int]:
    """The left, right, top and bottom of a solid's box in the image. The ends are exclusive."""
    # A corner's three bits say on which side of each axis it lies.
    widest = 1 + abs(row[TAPER])
    corners = np.empty((8, 3))
    for n in range(8):
        p = widest if n & 1 else -widest
        q = widest if n & 2 else -widest
        r = 1.0 if n & 4 else -1.0
        corners[n, 0], corners[n, 1], corners[n, 2] = from_unit_shape(row, (p, q, r))

    left, right = float(width), -1.0
    top, bottom = float(height), -1.0
    for n in range(8):
        x, y, z = vector_at(corners, n)
        if z < NEAR_M:
            continue
        # The corner counts, and so does each point where one of its edges meets the near plane.
        for neighbour in (n, n ^ 1, n ^ 2, n ^ 4):
            end_x, end_y, end_z = vector_at(corners, neighbour)
            share = (z - NEAR_M) / (z - end_z) if end_z < NEAR_M else 0.0
            point = _plus_times((x, y, z), (end_x - x, end_y - y, end_z - z), share)
            u = point[0] / point[2] * lens.fx + lens.cx
            v = point[1] / point[2] * lens.fy + lens.cy
            left, right = min(left, u), max(right, u)
            top, bottom = min(top, v), max(bottom, v)
    return (
        max(int(left), 0),
        min(int(right) + 1, width),
        max(int(top), 0),
        min(int(bottom) + 1, height),
    )


@kernel
def _camera_in_unit_shape(row: np.ndarray) -> tuple[Vector, Vector, Vector, Vector]:
    """The camera's x, y and z axes and its position, under the inverse of a solid's map."""
    # The half axes are orthogonal, so each one over its squared length is a row of the inverse.
    x_axis = map_column(row, X_AXIS)
    y_axis = map_column(row, Y_AXIS)
    z_axis = map_column(row, Z_AXIS)
    p = divided(x_axis, dot(x_axis, x_axis))
    q = divided(y_axis, dot(y_axis, y_axis))
    r = divided(z_axis, dot(z_axis, z_axis))
    centre = map_column(row, MIDDLE)
    position = (-dot(p, centre), -dot(q, centre), -dot(r, centre))
    return (p[0], q[0], r[0]), (p[1], q[1], r[1]), (p[2], q[2], r[2]), position


@kernel
def _plus_times(start: Vector, step: Vector, times: float) -> Vector:
    return start[0] + step[0] * times, start[1] + step[1] * times, start[2] + step[2] * times


# Each of these gives the t at which the ray `origin + t * direction` first meets a unit shape, or
# EMPTY_M. A direction has a z of 1 in the camera frame, so t is the depth.


@kernel
def _hit_sphere(origin: Vector, direction: Vector) -> float:
    a = dot(direction, direction)
    half_b = dot(origin, direction)
    discriminant = half_b * half_b - a * (dot(origin, origin) - 1)
    hit = (-half_b - math.sqrt(abs(discriminant))) / a
    return hit if discriminant >= 0 else EMPTY_M


@kernel
def _hit_cube(origin: Vector, direction: Vector) -> float:
    ox, oy, oz = origin
    per_x, per_y, per_z = 1 / direction[0], 1 / direction[1], 1 / direction[2]
    enter = max(-ox * per_x - abs(per_x), -oy * per_y - abs(per_y), -oz * per_z - abs(per_z))
    leave = min(-ox * per_x + abs(per_x), -oy * per_y + abs(per_y), -oz * per_z + abs(per_z))
    return enter if enter <= leave else EMPTY_M


@kernel
def _hit_cylinder(origin: Vector, direction: Vector, taper: float, has_lid: bool) -> float:
    ox, oy, oz = origin
    dx, dy, dz = direction
    # The wall's radius at the origin's height, and how fast it grows along the ray.
    radius = 1 + taper * oz
    growth = taper * dz
    a = dx * dx + dy * dy - growth * growth
    half_b = ox * dx + oy * dy - radius * growth
    discriminant = half_b * half_b - a * (ox * ox + oy * oy - radius * radius)
    root = math.sqrt(abs(discriminant))
    per_a = 1 / a
    near_wall = (-half_b - root) * per_a
    far_wall = (-half_b + root) * per_a
    hits_near_wall = (discriminant >= 0) & (abs(oz + near_wall * dz) <= 1)
    hits_far_wall = (discriminant >= 0) & (abs(oz + far_wall * dz) <= 1)

    per_z = 1 / dz
    base = (-1 - oz) * per_z
    lid = (1 - oz) * per_z
    hits_base = (ox + base * dx) ** 2 + (oy + base * dy) ** 2 <= (1 - taper) ** 2
    hits_lid = ((ox + lid * dx) ** 2 + (oy + lid * dy) ** 2 <= (1 + taper) ** 2) & has_lid
    return min(
        near_wall if hits_near_wall else EMPTY_M,
        far_wall if hits_far_wall else EMPTY_M,
        base if hits_base else EMPTY_M,
        lid if hits_lid else EMPTY_M,
    )
