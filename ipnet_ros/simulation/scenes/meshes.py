"""Every mesh that a solid can show: the scanned objects first, and then the robots' links.

Each is scaled into the box from -1 to 1, so that a solid's map can place and stretch it. They are
packed into flat arrays for the compiled renderer.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.hand.state import Mesh
from ipnet_ros.objects.models import load_scans
from ipnet_ros.simulation.scenes.robot_models import load_robot_models


class Meshes(NamedTuple):
    vertices: np.ndarray  # of all meshes, one after another
    faces: np.ndarray
    starts: np.ndarray  # (meshes + 1, 2) each one's first vertex and first face
    boxes: np.ndarray  # (meshes, 2, 3) the true centre and half sizes
    # The scanned objects alone have these two:
    grids: np.ndarray  # signed distances, as shares of the sum of the box's half sizes
    grips: np.ndarray  # as the scans', with centres in the unit box


@cache
def load_meshes() -> Meshes:
    scans = list(load_scans().values())
    meshes = [Mesh(scan.vertices, scan.faces) for scan in scans]
    meshes += [link for model in load_robot_models().values() for link in model.links]
    low = np.array([mesh.vertices.min(axis=0) for mesh in meshes])
    high = np.array([mesh.vertices.max(axis=0) for mesh in meshes])
    centres = (low + high) / 2
    halves = (high - low) / 2
    boxed = [(mesh.vertices - centres[n]) / halves[n] for n, mesh in enumerate(meshes)]
    counts = [(len(mesh.vertices), len(mesh.faces)) for mesh in meshes]

    grids = [scan.distances / halves[n].sum() for n, scan in enumerate(scans)]
    grips = np.array([scan.grips for scan in scans])
    grips[..., :3] -= centres[: len(scans), None]
    grips[..., :3] /= halves[: len(scans), None]
    return Meshes(
        vertices=np.vstack(boxed),
        faces=np.vstack([mesh.faces for mesh in meshes]),
        starts=np.cumsum([(0, 0), *counts], axis=0),
        boxes=np.stack([centres, halves], axis=1),
        grids=np.array(grids, np.float32),
        grips=grips,
    )


def first_link_mesh(robot: str) -> int:
    """Where a robot model's links begin among the meshes."""
    models = load_robot_models()
    earlier = list(models)[: list(models).index(robot)]
    return len(load_scans()) + sum(len(models[name].links) for name in earlier)


@kernel
def grid_value(grids: np.ndarray, mesh: int, p: float, q: float, r: float) -> float:
    """A scan's signed distance at the point of the unit box nearest to (p, q, r), interpolated."""
    cells_per_unit = (grids.shape[1] - 1.001) / 2
    x = (min(max(p, -1), 1) + 1) * cells_per_unit
    y = (min(max(q, -1), 1) + 1) * cells_per_unit
    z = (min(max(r, -1), 1) + 1) * cells_per_unit
    i, j, k = int(x), int(y), int(z)
    value = 0.0
    for a in (i, i + 1):
        for b in (j, j + 1):
            along_z = grids[mesh, a, b, k] * (k + 1 - z) + grids[mesh, a, b, k + 1] * (z - k)
            value += along_z * (1 - abs(x - a)) * (1 - abs(y - b))
    return value
