"""The hand model fitted to depth points as well as to 21 joints.

Each point is matched to the nearest vertex that faces the camera, and pulls the skin there along its normal.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError
from ipnet_ros.hand.fit import as_state, set_up
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import FIRST_HINGE_BONE, Surface, load_hand_model, skinned
from ipnet_ros.hand.solver import (
    PLACEMENT,
    Posed,
    Problem,
    damped_step,
    evaluate,
    jacobian,
    normal_equations,
    stepped,
    turned,
)
from ipnet_ros.hand.state import MIRROR, HandState

# A point farther than this from the skin belongs to something else. Metres.
REACH = 0.014
# A point farther off than this pulls ever less.
OUTLIER_DISTANCE = 0.004
_DAMPING = 0.01


class Cloud(NamedTuple):
    points: np.ndarray  # (N, 3) in the camera frame
    deviation: (
        float  # of each, in metres: well above the sensor's noise, as neighbours err together
    )


def fit_to_depth(
    start: HandState,
    joints: np.ndarray,
    errors: np.ndarray,
    cloud: Cloud,
    shape_stiffness: float = np.inf,
    iterations: int = 4,
) -> HandState:
    """Refines `start`, a fit to `joints` alone. The other arguments are those of `fit_hand`."""
    points = np.asarray(cloud.points, np.float64)
    if (
        points.ndim != 2
        or points.shape[1] != 3
        or not np.isfinite(points).all()
        or not cloud.deviation > 0
    ):
        raise InputError("a fit to depth takes finite points (N, 3) and a deviation above 0")
    model, mirror = load_hand_model(), MIRROR[start.side]
    problem, _, _, values = set_up(joints, start.side, errors, start, shape_stiffness)
    fitted = mirror[:, None] * start.rotation * mirror, start.position * mirror, values
    mirrored = Cloud(np.ascontiguousarray(points * mirror), float(cloud.deviation))
    for _ in range(iterations):
        fitted = _improved(model.rig, model.surface, model.faces, problem, mirrored, *fitted)
    return as_state(start.side, *fitted)


@kernel
def _improved(
    rig: Rig,
    surface: Surface,
    faces: np.ndarray,
    problem: Problem,
    cloud: Cloud,
    rotation: np.ndarray,
    position: np.ndarray,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One Gauss-Newton step on fresh matches. It works in the wrist frame, before scaling."""
    angle_count, scale = rig.coupling.shape[2], np.exp(values[-1])
    posed, shape = evaluate(rig, problem, rotation, position, values), values[angle_count:-1]
    joint_slopes = jacobian(rig, posed, scale)
    curvature, gradient = normal_equations(problem, posed, joint_slopes)

    vertices = skinned(rig, surface, values[:angle_count], shape, np.eye(3))
    normals = vertex_normals(vertices, faces)
    camera = _in_model(np.zeros((1, 3)), rotation, position, scale)[0]
    weights, pulls = _matched(
        vertices, normals, camera, _in_model(cloud.points, rotation, position, scale), scale
    )
    row = np.empty(len(gradient))
    for vertex in range(len(vertices)):
        if weights[vertex] == 0.0:
            continue
        skin_slopes(
            rig,
            surface,
            posed,
            joint_slopes,
            shape,
            scale,
            vertex,
            vertices[vertex],
            normals[vertex],
            row,
        )
        for i in range(len(row)):
            if row[i] != 0.0:
                weighted = row[i] / cloud.deviation**2
                gradient[i] += weighted * pulls[vertex]
                weighted *= weights[vertex]
                for j in range(len(row)):
                    curvature[i, j] += weighted * row[j]
    return stepped(
        problem,
        rotation,
        position,
        values,
        damped_step(problem, values, curvature, gradient, _DAMPING),
    )


@kernel
def _in_model(
    points: np.ndarray, rotation: np.ndarray, position: np.ndarray, scale: float
) -> np.ndarray:
    local = np.zeros(points.shape, np.float32)
    for point in range(len(points)):
        for i in range(3):
            for j in range(3):
                local[point, i] += rotation[j, i] * (points[point, j] - position[j]) / scale
    return local


@kernel
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit and outward; zero for a vertex in none of the faces."""
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (vertices[b, j] - vertices[a, j]) * (vertices[c, k] - vertices[a, k])
            area -= (vertices[b, k] - vertices[a, k]) * (vertices[c, j] - vertices[a, j])
            normals[a, i] += area
            normals[b, i] += area
            normals[c, i] += area
    for vertex in range(len(normals)):
        length = np.sqrt(
            normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2
        )
        for i in range(3):
            normals[vertex, i] /= max(length, 1e-18)
    return normals


@kernel
def _matched(
    vertices: np.ndarray, normals: np.ndarray, camera: np.ndarray, points: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, the summed weights of its points, and the weighted sum of its heights above them in metres."""
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    limit = np.float32((REACH / scale) ** 2)
    least, nearest = np.full(len(points), limit), np.full(len(points), -1, np.int32)
    for vertex in range(len(vertices)):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        a, b, c = normals[vertex, 0], normals[vertex, 1], normals[vertex, 2]
        if a * (camera[0] - x) + b * (camera[1] - y) + c * (camera[2] - z) > 0:
            for point in range(
                len(points)
            ):  # Without branches, so that it runs on many points at once.
                dx, dy, dz = xs[point] - x, ys[point] - y, zs[point] - z
                squared = dx * dx + dy * dy + dz * dz
                nearest[point] = np.int32(vertex) if squared < least[point] else nearest[point]
                least[point] = min(squared, least[point])

    weights, pulls = np.zeros(len(vertices)), np.zeros(len(vertices))
    for point in range(len(points)):
        vertex = int(nearest[point])
        if vertex >= 0:
            height = 0.0
            for i in range(3):
                height += scale * normals[vertex, i] * (vertices[vertex, i] - points[point, i])
            weight = (1 - least[point] / limit) / (1 + (height / OUTLIER_DISTANCE) ** 2)
            weights[vertex] += weight
            pulls[vertex] += weight * height
    return weights, pulls


@kernel
def skin_slopes(
    rig: Rig,
    surface: Surface,
    posed: Posed,
    joint_slopes: np.ndarray,
    shape: np.ndarray,
    scale: float,
    vertex: int,
    place: np.ndarray,
    normal: np.ndarray,
    row: np.ndarray,
) -> None:
    """Writes how far each unknown moves a vertex, now at `place`, along `normal`."""
    angle_count, hinges = rig.coupling.shape[2], rig.pivots.shape[1]
    first_shape = PLACEMENT + angle_count
    row[:] = 0.0
    rest = surface.mean_vertices[vertex].astype(np.float64)
    for i in range(3):
        row[i] = scale * (
            place[(i + 1) % 3] * normal[(i + 2) % 3] - place[(i + 2) % 3] * normal[(i + 1) % 3]
        )
        row[3 + i] = normal[i]
        row[-1] += scale * place[i] * normal[i]
        for component in range(len(shape)):
            rest[i] += shape[component] * surface.vertex_shapes[component, vertex, i]

    for influence in range(surface.weights.shape[1]):
        share, bone = surface.weights[vertex, influence], surface.bones[vertex, influence]
        if share == 0.0:
            break
        finger, last = divmod(bone - FIRST_HINGE_BONE, hinges)
        if finger < 0:
            for component in range(len(shape)):
                for i in range(3):
                    row[first_shape + component] += (
                        share * scale * normal[i] * surface.vertex_shapes[component, vertex, i]
                    )
            continue
        transform, pivot = posed.transforms[finger, last], rig.pivots[finger, last]
        carried = turned(transform, rest)
        for hinge in range(last + 1):
            axis, speed = turned(posed.transforms[finger, hinge], rig.axes[finger, hinge]), 0.0
            for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
                arm = carried[i] + transform[i, 3] - posed.joints[rig.pivots[finger, hinge], i]
                speed += arm * (normal[j] * axis[k] - normal[k] * axis[j])
            for angle in range(angle_count):
                row[PLACEMENT + angle] += share * scale * speed * rig.coupling[finger, hinge, angle]
        # A change of shape moves the bone's pivot, and the skin about the pivot.
        for component in range(len(shape)):
            skin = turned(transform, surface.vertex_shapes[component, vertex])
            joint = turned(transform, rig.joint_shapes[component, pivot])
            for i in range(3):
                moved = joint_slopes[pivot, i, first_shape + component] + scale * (
                    skin[i] - joint[i]
                )
                row[first_shape + component] += share * normal[i] * moved
