"""The scanned objects, each squeezed into the box from -1 to 1, so that a solid's map can place and stretch it."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.objects.models import load_scans


class Meshes(NamedTuple):
    vertices: np.ndarray  # of all meshes, one after another
    faces: np.ndarray
    starts: np.ndarray  # (meshes + 1, 2) each one's first vertex and first face
    grids: np.ndarray  # signed distances, as shares of the sum of the box's half sizes
    boxes: np.ndarray  # (meshes, 2, 3) the true centre and half sizes
    grips: np.ndarray  # as the scans', with centres in the unit box


@cache
def load_meshes() -> Meshes:
    scans = load_scans().values()
    low, high = np.array(
        [(scan.vertices.min(axis=0), scan.vertices.max(axis=0)) for scan in scans]
    ).swapaxes(0, 1)
    centres, halves = (low + high) / 2, (high - low) / 2
    grips = np.array([scan.grips for scan in scans])
    grips[..., :3] = (grips[..., :3] - centres[:, None]) / halves[:, None]
    return Meshes(
        np.vstack(
            [
                (scan.vertices - centre) / half
                for scan, centre, half in zip(scans, centres, halves, strict=True)
            ]
        ),
        np.vstack([scan.faces for scan in scans]),
        np.cumsum([(0, 0), *((len(scan.vertices), len(scan.faces)) for scan in scans)], axis=0),
        np.array(
            [scan.distances / half.sum() for scan, half in zip(scans, halves, strict=True)],
            np.float32,
        ),
        np.stack([centres, halves], axis=1),
        grips,
    )


@kernel
def grid_value(grids: np.ndarray, mesh: int, p: float, q: float, r: float) -> float:
    """Interpolated, at the nearest point of the unit box."""
    half = (grids.shape[1] - 1.001) / 2
    x, y, z = (
        (min(max(p, -1), 1) + 1) * half,
        (min(max(q, -1), 1) + 1) * half,
        (min(max(r, -1), 1) + 1) * half,
    )
    i, j, k, value = int(x), int(y), int(z), 0.0
    for a in (i, i + 1):
        for b in (j, j + 1):
            along_z = grids[mesh, a, b, k] * (k + 1 - z) + grids[mesh, a, b, k + 1] * (z - k)
            value += along_z * (1 - abs(x - a)) * (1 - abs(y - b))
    return value
