"""Fits the hand model to depth points as well as to 21 joints, by point-to-plane ICP.

Each point is matched to the nearest vertex that faces the camera, and pulls the skin there along
its normal. The kernels work in model space: the wrist frame, before scaling.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.vectors import cross, norm, turned, vector_at
from ipnet_ros.hand.fit import as_state, set_up
from ipnet_ros.hand.kinematics import Rig
from ipnet_ros.hand.model import FIRST_HINGE_BONE, Surface, load_hand_model, skinned
from ipnet_ros.hand.solver import (
    FIRST_TRANSLATION,
    FIRST_VALUE,
    Estimate,
    Evaluation,
    Problem,
    apply_step,
    damped_step,
    evaluate,
    joint_jacobian,
    normal_equations,
    split_values,
)
from ipnet_ros.hand.state import MIRROR, HandState

# A point that is more than this many metres from the skin belongs to something else.
REACH = 0.014
# Beyond this many metres from the skin, a point pulls less the farther it is.
OUTLIER_DISTANCE = 0.004
_DAMPING = 0.01


class Cloud(NamedTuple):
    points: np.ndarray  # (N, 3) metres, in the camera frame
    # Each point's error in metres. Set it well above the sensor's noise: neighbours err together.
    deviation: float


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
    are_points = points.ndim == 2 and points.shape[1] == 3 and np.isfinite(points).all()
    if not (are_points and cloud.deviation > 0):
        raise InputError("a fit to depth takes finite points (N, 3) and a deviation above 0")
    model = load_hand_model()
    mirror = MIRROR[start.side]
    problem, estimate = set_up(joints, start.side, errors, start, shape_stiffness)
    estimate = estimate._replace(
        rotation=mirror[:, None] * start.rotation * mirror, position=start.position * mirror
    )
    mirrored = Cloud(np.ascontiguousarray(points * mirror), float(cloud.deviation))
    for _ in range(iterations):
        estimate = _icp_step(model.rig, model.surface, model.faces, problem, mirrored, estimate)
    return as_state(start.side, estimate)


@kernel
def _icp_step(
    rig: Rig,
    surface: Surface,
    faces: np.ndarray,
    problem: Problem,
    cloud: Cloud,
    estimate: Estimate,
) -> Estimate:
    """Matches the points to the skin, and takes one Gauss-Newton step."""
    angles, shape, scale = split_values(rig, estimate.values)
    posed = evaluate(rig, problem, estimate)
    jacobian = joint_jacobian(rig, posed)
    hessian, gradient = normal_equations(problem, posed, jacobian)

    vertices = skinned(rig, surface, angles, shape, np.eye(3))
    normals = vertex_normals(vertices, faces)
    camera = _to_model_space(np.zeros((1, 3)), estimate, scale)[0]
    points = _to_model_space(cloud.points, estimate, scale)
    weights, weighted_residuals = _match_points(vertices, normals, camera, points, scale)

    row = np.empty(len(gradient))
    for vertex in range(len(vertices)):
        if weights[vertex] == 0.0:
            continue
        position, normal = vertices[vertex], normals[vertex]
        skin_jacobian(rig, surface, posed, jacobian, shape, vertex, position, normal, row)
        for i in range(len(row)):
            if row[i] != 0.0:
                weighted = row[i] / cloud.deviation**2
                gradient[i] += weighted * weighted_residuals[vertex]
                weighted *= weights[vertex]
                for j in range(len(row)):
                    hessian[i, j] += weighted * row[j]
    step = damped_step(problem.prior, estimate.values, hessian, gradient, _DAMPING)
    return apply_step(problem.prior, estimate, step)


@kernel
def _to_model_space(points: np.ndarray, estimate: Estimate, scale: float) -> np.ndarray:
    rotation, position, _ = estimate
    local = np.zeros(points.shape, np.float32)
    for point in range(len(points)):
        for i in range(3):
            for j in range(3):
                local[point, i] += rotation[j, i] * (points[point, j] - position[j]) / scale
    return local


@kernel
def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Outward unit normals (V, 3), weighted by area. A vertex in none of the faces gets zero."""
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
        length = norm(vector_at(normals, vertex))
        for i in range(3):
            normals[vertex, i] /= max(length, 1e-18)
    return normals


@kernel
def _match_points(
    vertices: np.ndarray, normals: np.ndarray, camera: np.ndarray, points: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex: the sum of its points' weights, and of their weighted residuals.

    A residual is the vertex's height above the point along the normal, in metres.
    """
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    squared_reach = np.float32((REACH / scale) ** 2)
    least_squared = np.full(len(points), squared_reach)
    nearest = np.full(len(points), -1, np.int32)
    for vertex in range(len(vertices)):
        x, y, z = vector_at(vertices, vertex)
        nx, ny, nz = vector_at(normals, vertex)
        faces_camera = nx * (camera[0] - x) + ny * (camera[1] - y) + nz * (camera[2] - z) > 0
        if not faces_camera:
            continue
        # This loop has no branch, so that the compiler can vectorise it.
        for point in range(len(points)):
            dx, dy, dz = xs[point] - x, ys[point] - y, zs[point] - z
            squared = dx * dx + dy * dy + dz * dz
            nearest[point] = np.int32(vertex) if squared < least_squared[point] else nearest[point]
            least_squared[point] = min(squared, least_squared[point])

    weights = np.zeros(len(vertices))
    weighted_residuals = np.zeros(len(vertices))
    for point in range(len(points)):
        vertex = int(nearest[point])
        if vertex < 0:
            continue
        residual = 0.0
        for i in range(3):
            residual += scale * normals[vertex, i] * (vertices[vertex, i] - points[point, i])
        nearness = 1 - least_squared[point] / squared_reach
        weight = nearness / (1 + (residual / OUTLIER_DISTANCE) ** 2)
        weights[vertex] += weight
        weighted_residuals[vertex] += weight * residual
    return weights, weighted_residuals


@kernel
def skin_jacobian(
    rig: Rig,
    surface: Surface,
    posed: Evaluation,
    jacobian: np.ndarray,
    shape: np.ndarray,
    vertex: int,
    position: np.ndarray,
    normal: np.ndarray,
    row: np.ndarray,
) -> None:
    """Writes into `row` how far each unknown moves a vertex, now at `position`, along `normal`.

    `jacobian` is that of the joints.
    """
    scale = posed.scale
    angle_count = rig.coupling.shape[2]
    hinge_count = rig.pivots.shape[1]
    first_shape = FIRST_VALUE + angle_count

    # The rotation, the translation and the scale.
    row[:] = 0.0
    moment = cross(position, normal)
    for i in range(3):
        row[i] = scale * moment[i]
        row[FIRST_TRANSLATION + i] = normal[i]
        row[-1] += scale * position[i] * normal[i]

    rest = surface.mean_vertices[vertex].astype(np.float64)
    for i in range(3):
        for component in range(len(shape)):
            rest[i] += shape[component] * surface.vertex_shapes[component, vertex, i]

    for influence in range(surface.weights.shape[1]):
        weight = surface.weights[vertex, influence]
        if weight == 0.0:
            break
        bone = surface.bones[vertex, influence]
        if bone < FIRST_HINGE_BONE:  # No angle moves the palm or the forearm.
            for component in range(len(shape)):
                for i in range(3):
                    change = surface.vertex_shapes[component, vertex, i]
                    row[first_shape + component] += weight * scale * normal[i] * change
            continue

        # An angle swings the vertex about each hinge between the palm and this bone.
        finger, last_hinge = divmod(bone - FIRST_HINGE_BONE, hinge_count)
        transform = posed.transforms[finger, last_hinge]
        rotated = turned(transform, rest)
        for hinge in range(last_hinge + 1):
            axis = turned(posed.transforms[finger, hinge], rig.axes[finger, hinge])
            sideways = cross(normal, axis)
            speed = 0.0
            for i in range(3):
                lever = rotated[i] + transform[i, 3] - posed.joints[rig.pivots[finger, hinge], i]
                speed += lever * sideways[i]
            for angle in range(angle_count):
                coupling = rig.coupling[finger, hinge, angle]
                row[FIRST_VALUE + angle] += weight * scale * speed * coupling

        # A change of shape moves the bone's pivot, and the skin about the pivot.
        pivot = rig.pivots[finger, last_hinge]
        for component in range(len(shape)):
            column = first_shape + component
            skin_change = turned(transform, surface.vertex_shapes[component, vertex])
            pivot_change = turned(transform, rig.joint_shapes[component, pivot])
            for i in range(3):
                motion = jacobian[pivot, i, column] + scale * (skin_change[i] - pivot_change[i])
                row[column] += weight * normal[i] * motion
