"""A MuJoCo model's visible geometry as triangles, for viewers that are not MuJoCo's own."""

from itertools import product
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from ipnet_ros.geometry.rotations import quaternion_matrix

_LAST_VISIBLE_GROUP = 2  # as in MuJoCo's viewer; higher groups hold collision shapes
_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
_SPHERE = np.array(
    [(*np.cos(up) * xy, np.sin(up)) for up in np.radians(range(-85, 86, 17)) for xy in _CIRCLE]
)


class BodyMesh(NamedTuple):
    """One part of a body, in one colour."""

    body: str
    vertices: np.ndarray  # (V, 3) metres, in the body's frame
    faces: np.ndarray  # (F, 3) anticlockwise from outside
    colour: tuple[float, ...]  # red, green, blue and opacity, 0 to 1


def body_name(model: mujoco.MjModel, body: int) -> str:
    return model.body(body).name or f"body_{body}"


def visible_meshes(model: mujoco.MjModel) -> list[BodyMesh]:
    """The model's meshes and primitive shapes. Planes and height fields are left out."""
    meshes = []
    for geom in map(model.geom, range(model.ngeom)):
        triangles = _triangles(model, geom.id) if geom.group <= _LAST_VISIBLE_GROUP else None
        if triangles is None:
            continue
        vertices, faces = triangles
        vertices = vertices @ quaternion_matrix(np.roll(geom.quat, -1).tolist()).T + geom.pos
        colour = geom.rgba if geom.matid < 0 else model.mat_rgba[geom.matid.item()]
        body = body_name(model, geom.bodyid.item())
        meshes.append(BodyMesh(body, vertices, faces, tuple(colour.tolist())))
    return meshes


def _triangles(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A geom's vertices, in its own frame, and its faces."""
    size = model.geom_size[geom]
    match mujoco.mjtGeom(model.geom_type[geom]).name:
        case "mjGEOM_MESH":
            mesh = model.geom_dataid[geom]
            vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
            return vertices, faces.copy()
        case "mjGEOM_BOX":
            return _hull(size * list(product((-1, 1), repeat=3)))
        case "mjGEOM_SPHERE":
            return _hull(size[0] * _SPHERE)
        case "mjGEOM_ELLIPSOID":
            return _hull(size * _SPHERE)
        case "mjGEOM_CAPSULE":
            return _hull(size[0] * _SPHERE + np.sign(_SPHERE) * (0, 0, size[1]))
        case "mjGEOM_CYLINDER":
            return _hull(
                np.array([(*size[0] * xy, z) for z in (-size[1], size[1]) for xy in _CIRCLE])
            )
    return None


def _hull(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Triangulates a convex shape around the origin."""
    faces = ConvexHull(points).simplices
    faces_inwards = np.linalg.det(points[faces]) < 0
    faces[faces_inwards] = faces[faces_inwards, ::-1]
    return points, faces
