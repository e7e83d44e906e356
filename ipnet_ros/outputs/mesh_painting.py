"""Paints a shaded, translucent mesh over a picture."""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import cross, dot, minus, norm, vector_at

_OPACITY = 0.8
_AMBIENT = 0.4  # The brightness of a surface that is seen edge on.


@kernel
def paint_mesh(
    window: np.ndarray,
    pixels: np.ndarray,
    vertices: np.ndarray,
    faces: np.ndarray,
    colour: np.ndarray,
) -> None:
    """Blends the mesh into `window` (H, W, 3), lit from the camera.

    `vertices` (V, 3) are in the camera's frame, and `pixels` (V, 2) are their places in the window.
    """
    height, width, _ = window.shape
    nearest = np.full((height, width), np.inf)
    light = np.zeros((height, width))
    vertex_light = _vertex_light(vertices, faces)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, bx, cx = pixels[a, 0], pixels[b, 0], pixels[c, 0]
        ay, by, cy = pixels[a, 1], pixels[b, 1], pixels[c, 1]
        area = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        if area >= 0:  # It faces away.
            continue
        left, right = max(math.ceil(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, width)
        top, bottom = max(math.ceil(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, height)
        for y in range(top, bottom):
            for x in range(left, right):
                # The pixel's barycentric coordinates.
                u = ((bx - x) * (cy - y) - (by - y) * (cx - x)) / area
                v = ((cx - x) * (ay - y) - (cy - y) * (ax - x)) / area
                w = 1 - u - v
                depth = u * vertices[a, 2] + v * vertices[b, 2] + w * vertices[c, 2]
                if min(u, v, w) >= 0 and depth < nearest[y, x]:
                    nearest[y, x] = depth
                    light[y, x] = u * vertex_light[a] + v * vertex_light[b] + w * vertex_light[c]

    for y in range(height):
        for x in range(width):
            if light[y, x]:
                for channel in range(3):
                    painted = _OPACITY * light[y, x] * colour[channel]
                    window[y, x, channel] = painted + (1 - _OPACITY) * window[y, x, channel]


@kernel
def _vertex_light(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each vertex's brightness (V,), by how squarely its normal faces the camera."""
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        first = vector_at(vertices, faces[face, 0])
        second, third = vector_at(vertices, faces[face, 1]), vector_at(vertices, faces[face, 2])
        face_normal = cross(minus(second, first), minus(third, first))
        for corner in range(3):
            for axis in range(3):
                normals[faces[face, corner], axis] += face_normal[axis]
    light = np.empty(len(vertices))
    for vertex in range(len(vertices)):
        normal, ray = vector_at(normals, vertex), vector_at(vertices, vertex)
        facing = -dot(normal, ray) / (norm(normal) * norm(ray) + 1e-30)
        light[vertex] = _AMBIENT + (1 - _AMBIENT) * max(facing, 0.0)
    return light


def compile_painting() -> None:
    """Compiles or loads the kernel now, so that the first picture does not hold up tracking."""
    window, faces = np.zeros((1, 1, 3), np.uint8), np.zeros((1, 3), np.int64)
    paint_mesh(window, np.zeros((1, 2)), np.ones((1, 3)), faces, np.zeros(3))
