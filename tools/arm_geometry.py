"""Small mesh and vector helpers of the bake."""

import numpy as np

from ipnet_ros.geometry.vectors import unit


def smoothstep(values: np.ndarray, start: float, end: float) -> np.ndarray:
    share = np.clip((values - start) / (end - start), 0.0, 1.0)
    return share * share * (3.0 - 2.0 * share)


def distance_to_path(points: np.ndarray, path: np.ndarray) -> np.ndarray:
    offsets, steps = points[:, None] - path[:-1], np.diff(path, axis=0)
    shares = np.clip((offsets * steps).sum(axis=-1) / (steps * steps).sum(axis=-1), 0.0, 1.0)
    return np.linalg.norm(offsets - shares[..., None] * steps, axis=-1).min(axis=1)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
    return unit(normals)


def directed_edges(faces: np.ndarray) -> np.ndarray:
    return faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def relaxation(faces: np.ndarray, strength: np.ndarray, rounds: int) -> np.ndarray:
    """The matrix that moves each vertex, `rounds` times, a share `strength` of the way to its neighbours' mean."""
    neighbours = np.zeros((len(strength), len(strength)))
    neighbours[tuple(directed_edges(faces).T)] = 1.0
    once = np.diag(1 - strength) + strength[:, None] * neighbours / neighbours.sum(
        axis=1, keepdims=True
    )
    return np.linalg.matrix_power(once, rounds)


def section_centre(
    vertices: np.ndarray, faces: np.ndarray, point: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """The middle of the outline that the plane through `point`, square to the frame's x, cuts from `faces`."""
    start, end = ((vertices - point) @ frame)[directed_edges(faces).T]
    crossing = start[:, 0] * end[:, 0] < 0
    start, end = start[crossing], end[crossing]
    outline = start + (end - start) * (start[:, :1] / (start[:, :1] - end[:, :1]))
    return point + frame @ (outline.min(axis=0) + outline.max(axis=0)) / 2


def rim(faces: np.ndarray) -> list[tuple[int, int]]:
    """The edges that a cap over the mesh's hole would have."""
    edges = set(map(tuple, directed_edges(faces).tolist()))
    return sorted((end, start) for start, end in edges if (end, start) not in edges)


def closed(faces: np.ndarray) -> np.ndarray:
    edges = rim(faces)
    hub = edges[0][0]
    return np.vstack([faces, [(hub, *edge) for edge in edges if hub not in edge]])
