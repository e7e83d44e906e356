"""Mesh geometry for bake_hand_model.py."""

import numpy as np

from ipnet_ros.geometry.vectors import unit


def smoothstep(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((values - start) / (end - start), 0.0, 1.0)
    return share * share * (3.0 - 2.0 * share)


def distance_to_path(points: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Returns the distance (N,) from each point (N, 3) to a polyline (M, 3)."""
    offsets = points[:, None] - path[:-1]
    segments = np.diff(path, axis=0)
    along = (offsets * segments).sum(axis=-1) / (segments * segments).sum(axis=-1)
    to_nearest = offsets - np.clip(along, 0.0, 1.0)[..., None] * segments
    return np.linalg.norm(to_nearest, axis=-1).min(axis=1)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Returns unit normals (V, 3), with each face weighted by its area."""
    a, b, c = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
    return unit(normals)


def directed_edges(faces: np.ndarray) -> np.ndarray:
    """Returns the start and end vertex (3 F, 2) of each side of each face."""
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def relaxation(faces: np.ndarray, strength: np.ndarray, rounds: int) -> np.ndarray:
    """Returns the matrix (V, V) of Laplacian smoothing.

    In each round, a vertex moves its share `strength` (V,) of the way to its neighbours' mean.
    """
    is_neighbour = np.zeros((len(strength), len(strength)))
    starts, ends = directed_edges(faces).T
    is_neighbour[starts, ends] = 1.0
    counts = is_neighbour.sum(axis=1, keepdims=True)
    one_round = np.diag(1 - strength) + strength[:, None] * is_neighbour / counts
    return np.linalg.matrix_power(one_round, rounds)


def section_centre(
    vertices: np.ndarray, faces: np.ndarray, point: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """Returns the middle (3,) of the mesh's cross-section at `point`, normal to the frame's x."""
    local = (vertices - point) @ frame
    start, end = local[directed_edges(faces).T]
    crosses_plane = start[:, 0] * end[:, 0] < 0
    start = start[crosses_plane]
    end = end[crosses_plane]
    share = start[:, :1] / (start[:, :1] - end[:, :1])
    outline = start + (end - start) * share
    return point + frame @ (outline.min(axis=0) + outline.max(axis=0)) / 2


def rim(faces: np.ndarray) -> list[tuple[int, int]]:
    """Returns the edges round the mesh's hole, directed as those of a cap over it would be."""
    edges = set(map(tuple, directed_edges(faces).tolist()))
    return sorted((end, start) for start, end in edges if (end, start) not in edges)


def closed(faces: np.ndarray) -> np.ndarray:
    """Returns the faces, with the mesh's one hole capped by a fan of triangles."""
    edges = rim(faces)
    hub = edges[0][0]
    fan = [(hub, *edge) for edge in edges if hub not in edge]
    return np.vstack([faces, fan])
