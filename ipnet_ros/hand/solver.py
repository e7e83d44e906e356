"""Damped Gauss-Newton within bounds, for a right hand. `fit` sets the problem up.

The unknowns are a turn and a shift in the wrist frame, then the `values`: angles, shape and the scale's logarithm.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms, shaped_joints

PLACEMENT = 6
# A joint further off than this many standard deviations pulls no harder.
OUTLIER_DEVIATIONS = 3.0
# Far below the 1 that a single standard deviation costs.
SETTLED_COST = 0.02


class Problem(NamedTuple):
    targets: np.ndarray  # (21, 3)
    precisions: np.ndarray  # (21,) one over each target's variance per axis
    prior_centre: np.ndarray  # (values,)
    prior_precision: np.ndarray  # (values, values)
    lower: np.ndarray  # (values,)
    upper: np.ndarray


class Posed(NamedTuple):
    rest_joints: np.ndarray
    transforms: np.ndarray
    joints: np.ndarray  # unscaled, in the wrist frame
    residuals: np.ndarray  # metres, in the wrist frame
    weights: np.ndarray
    prior_pull: np.ndarray
    cost: float


@kernel
def evaluate(
    rig: Rig, problem: Problem, rotation: np.ndarray, position: np.ndarray, values: np.ndarray
) -> Posed:
    angle_count = rig.coupling.shape[2]
    rest_joints = shaped_joints(rig, values[angle_count:-1])
    transforms = hinge_transforms(rig, rest_joints, values[:angle_count])
    joints = carried_joints(rig, rest_joints, transforms)
    residuals, weights, scale, cost = (
        np.empty_like(joints),
        np.empty(len(joints)),
        np.exp(values[-1]),
        0.0,
    )
    for joint in range(len(joints)):
        squared = 0.0
        for i in range(3):
            residuals[joint, i] = scale * joints[joint, i]
            for j in range(3):
                residuals[joint, i] -= rotation[j, i] * (problem.targets[joint, j] - position[j])
            squared += residuals[joint, i] ** 2
        softening = np.sqrt(
            1.0 + squared * problem.precisions[joint] / OUTLIER_DEVIATIONS**2
        )  # Pseudo-Huber.
        weights[joint] = problem.precisions[joint] / softening
        cost += 2.0 * OUTLIER_DEVIATIONS**2 * (softening - 1.0)
    prior_pull = np.zeros(len(values))
    for i in range(len(values)):
        for j in range(len(values)):
            prior_pull[i] += problem.prior_precision[i, j] * (values[j] - problem.prior_centre[j])
        cost += prior_pull[i] * (values[i] - problem.prior_centre[i])
    return Posed(rest_joints, transforms, joints, residuals, weights, prior_pull, cost)


@kernel
def turned(transform: np.ndarray, point: np.ndarray) -> tuple[float, float, float]:
    x, y, z = point[0], point[1], point[2]
    return (
        transform[0, 0] * x + transform[0, 1] * y + transform[0, 2] * z,
        transform[1, 0] * x + transform[1, 1] * y + transform[1, 2] * z,
        transform[2, 0] * x + transform[2, 1] * y + transform[2, 2] * z,
    )


@kernel
def jacobian(rig: Rig, posed: Posed, scale: float) -> np.ndarray:
    """(21, 3, unknowns): how each joint moves in the wrist frame."""
    joints, angle_count, shape_count = posed.joints, rig.coupling.shape[2], len(rig.joint_shapes)
    first_shape = PLACEMENT + angle_count
    slopes = np.zeros((len(joints), 3, first_shape + shape_count + 1))
    for joint in range(len(joints)):
        for i in range(3):
            slopes[joint, (i + 1) % 3, i] = -scale * joints[joint, (i + 2) % 3]
            slopes[joint, (i + 2) % 3, i] = scale * joints[joint, (i + 1) % 3]
            slopes[joint, i, 3 + i] = 1.0
            slopes[joint, i, -1] = scale * joints[joint, i]

    for finger in range(len(rig.pivots)):
        base = 1 + 4 * finger
        for hinge in range(rig.pivots.shape[1]):
            transform, pivot = posed.transforms[finger, hinge], rig.pivots[finger, hinge]
            a, b, c = turned(transform, rig.axes[finger, hinge])
            for angle in range(angle_count):
                gain = scale * rig.coupling[finger, hinge, angle]
                if gain == 0.0:
                    continue
                for joint in range(max(base, pivot + 1), base + 4):
                    x, y = joints[joint, 0] - joints[pivot, 0], joints[joint, 1] - joints[pivot, 1]
                    z = joints[joint, 2] - joints[pivot, 2]
                    slopes[joint, 0, PLACEMENT + angle] += gain * (b * z - c * y)
                    slopes[joint, 1, PLACEMENT + angle] += gain * (c * x - a * z)
                    slopes[joint, 2, PLACEMENT + angle] += gain * (a * y - b * x)

        # A change of shape lengthens each bone along the way that the bone now points.
        for joint in range(base, base + 4):
            parent = 0 if joint == base else joint - 1
            transform = posed.transforms[
                finger, 0 if joint == base else rig.carriers[parent - base]
            ]
            for shape in range(shape_count):
                end = turned(transform, rig.joint_shapes[shape, joint])
                start = turned(transform, rig.joint_shapes[shape, parent])
                for i in range(3):
                    column = first_shape + shape
                    slopes[joint, i, column] = slopes[parent, i, column] + scale * (
                        end[i] - start[i]
                    )
    return slopes


@kernel
def normal_equations(
    problem: Problem, posed: Posed, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    unknowns = slopes.shape[2]
    curvature, gradient = np.zeros((unknowns, unknowns)), np.zeros(unknowns)
    for i in range(unknowns - PLACEMENT):
        gradient[PLACEMENT + i] = posed.prior_pull[i]
        for j in range(unknowns - PLACEMENT):
            curvature[PLACEMENT + i, PLACEMENT + j] = problem.prior_precision[i, j]
    for joint in range(len(slopes)):
        for axis in range(3):
            for i in range(unknowns):
                weighted = posed.weights[joint] * slopes[joint, axis, i]
                if weighted != 0.0:  # Most are: a joint feels only its own finger's angles.
                    gradient[i] += weighted * posed.residuals[joint, axis]
                    for j in range(unknowns):
                        curvature[i, j] += weighted * slopes[joint, axis, j]
    return curvature, gradient


@kernel
def damped_step(
    problem: Problem,
    values: np.ndarray,
    curvature: np.ndarray,
    gradient: np.ndarray,
    damping: float,
) -> np.ndarray:
    """By Cholesky's method, leaving alone each value that is pressed against a bound."""
    free, count = np.empty(len(gradient), np.int64), 0
    for i in range(len(gradient)):
        value = i - PLACEMENT
        if value < 0 or values[value] != (
            problem.lower[value] if gradient[i] > 0 else problem.upper[value]
        ):
            free[count], count = i, count + 1
    factor, solution, step = np.empty((count, count)), np.empty(count), np.zeros(len(gradient))
    for i in range(count):
        solution[i] = -gradient[free[i]]
        for j in range(i + 1):
            entry = curvature[free[i], free[j]] * (1.0 + damping * (i == j))
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(entry) if i == j else entry / factor[j, j]
            solution[i] = (
                solution[i] / factor[i, i] if i == j else solution[i] - factor[i, j] * solution[j]
            )
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            solution[i] -= factor[j, i] * solution[j]
        solution[i] /= factor[i, i]
        step[free[i]] = solution[i]
    return step


@kernel
def stepped(
    problem: Problem,
    rotation: np.ndarray,
    position: np.ndarray,
    values: np.ndarray,
    step: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    angle, turn = max(np.sqrt(step[0] ** 2 + step[1] ** 2 + step[2] ** 2), 1e-12), np.empty((3, 3))
    turn_about(step[0] / angle, step[1] / angle, step[2] / angle, angle, turn)
    new_rotation, new_position, new_values = np.zeros((3, 3)), position.copy(), values.copy()
    for i in range(3):
        for j in range(3):
            new_position[i] += rotation[i, j] * step[3 + j]
            for k in range(3):
                new_rotation[i, k] += rotation[i, j] * turn[j, k]
    for i in range(len(values)):
        new_values[i] = min(
            max(values[i] + step[PLACEMENT + i], problem.lower[i]), problem.upper[i]
        )
    return new_rotation, new_position, new_values


@kernel
def solve(
    rig: Rig,
    problem: Problem,
    rotation: np.ndarray,
    position: np.ndarray,
    values: np.ndarray,
    iterations: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Never returns anything that fits worse than the start."""
    posed, damping = evaluate(rig, problem, rotation, position, values), 1e-4
    for _ in range(iterations):
        curvature, gradient = normal_equations(
            problem, posed, jacobian(rig, posed, np.exp(values[-1]))
        )
        moved = stepped(
            problem,
            rotation,
            position,
            values,
            damped_step(problem, values, curvature, gradient, damping),
        )
        trial = evaluate(rig, problem, moved[0], moved[1], moved[2])
        gain = posed.cost - trial.cost
        if gain > 0.0:
            (rotation, position, values), posed, damping = moved, trial, damping / 4
        else:
            damping = max(10 * damping, 0.02)
        if abs(gain) < SETTLED_COST:
            break
    return rotation, position, values
