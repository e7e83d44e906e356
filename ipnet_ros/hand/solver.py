"""Levenberg-Marquardt within bounds, which fits a right hand to 21 target joints.

`hand.fit` sets the problem up. A step's unknowns are, in order: a rotation vector and a
translation, both in the wrist frame, and then a change to each of `Estimate.values`.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.linear import cholesky_solve
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.geometry.vectors import cross, minus, norm, turned, vector_at
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms, shaped_joints

# Where the translation and the values begin among the unknowns.
FIRST_TRANSLATION, FIRST_VALUE = 3, 6
# A joint that is off by more than this many standard deviations pulls no harder.
OUTLIER_DEVIATIONS = 3.0
# A smaller change in cost ends the search. An error of one standard deviation costs 1.
SETTLED_COST = 0.02


class Prior(NamedTuple):
    """A Gaussian over the values, and their bounds."""

    mean: np.ndarray  # (values,)
    precision: np.ndarray  # (values, values)
    lower: np.ndarray  # (values,)
    upper: np.ndarray  # (values,)


class Problem(NamedTuple):
    targets: np.ndarray  # (21, 3) metres, in the camera frame
    precisions: np.ndarray  # (21,) one over each target's variance along an axis
    prior: Prior


class Estimate(NamedTuple):
    rotation: np.ndarray  # (3, 3) camera_from_wrist
    position: np.ndarray  # (3,) of the wrist
    values: np.ndarray  # the angles, then the shape, and last the logarithm of the scale


class Evaluation(NamedTuple):
    """An estimate's cost, and what its derivatives need."""

    transforms: np.ndarray  # from `hinge_transforms`
    joints: np.ndarray  # (21, 3) in the wrist frame, before scaling
    scale: float
    residuals: np.ndarray  # (21, 3) metres, in the wrist frame
    weights: np.ndarray  # (21,) the precisions, lowered for outliers
    prior_gradient: np.ndarray  # (values,)
    cost: float


@kernel
def solve(rig: Rig, problem: Problem, estimate: Estimate, iterations: int) -> Estimate:
    """Improves `estimate` for up to `iterations` steps. The result never fits worse."""
    current = evaluate(rig, problem, estimate)
    damping = 1e-4
    for _ in range(iterations):
        hessian, gradient = normal_equations(problem, current, joint_jacobian(rig, current))
        step = damped_step(problem.prior, estimate.values, hessian, gradient, damping)
        candidate = apply_step(problem.prior, estimate, step)
        trial = evaluate(rig, problem, candidate)
        gain = current.cost - trial.cost
        if gain > 0.0:
            estimate = candidate
            current = trial
            damping /= 4
        else:
            damping = max(10 * damping, 0.02)
        if abs(gain) < SETTLED_COST:
            break
    return estimate


@kernel
def split_values(rig: Rig, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The angles, the shape and the scale."""
    angle_count = rig.coupling.shape[2]
    return values[:angle_count], values[angle_count:-1], np.exp(values[-1])


@kernel
def evaluate(rig: Rig, problem: Problem, estimate: Estimate) -> Evaluation:
    """Poses the model. The cost is a pseudo-Huber loss on each joint, plus the prior's."""
    rotation, position, values = estimate
    angles, shape, scale = split_values(rig, values)
    rest_joints = shaped_joints(rig, shape)
    transforms = hinge_transforms(rig, rest_joints, angles)
    joints = carried_joints(rig, rest_joints, transforms)

    residuals = np.empty_like(joints)
    weights = np.empty(len(joints))
    cost = 0.0
    for joint in range(len(joints)):
        squared_error = 0.0
        for i in range(3):
            residuals[joint, i] = scale * joints[joint, i]
            for j in range(3):
                residuals[joint, i] -= rotation[j, i] * (problem.targets[joint, j] - position[j])
            squared_error += residuals[joint, i] ** 2
        softening = np.sqrt(1.0 + squared_error * problem.precisions[joint] / OUTLIER_DEVIATIONS**2)
        weights[joint] = problem.precisions[joint] / softening
        cost += 2.0 * OUTLIER_DEVIATIONS**2 * (softening - 1.0)

    prior = problem.prior
    prior_gradient = np.zeros(len(values))
    for i in range(len(values)):
        for j in range(len(values)):
            prior_gradient[i] += prior.precision[i, j] * (values[j] - prior.mean[j])
        cost += prior_gradient[i] * (values[i] - prior.mean[i])
    return Evaluation(transforms, joints, scale, residuals, weights, prior_gradient, cost)


@kernel
def joint_jacobian(rig: Rig, posed: Evaluation) -> np.ndarray:
    """How each unknown moves each joint in the wrist frame: (21, 3, unknowns)."""
    joints, scale = posed.joints, posed.scale
    angle_count = rig.coupling.shape[2]
    shape_count = len(rig.joint_shapes)
    first_shape = FIRST_VALUE + angle_count
    jacobian = np.zeros((len(joints), 3, first_shape + shape_count + 1))

    # The rotation, the translation and the scale move every joint.
    for joint in range(len(joints)):
        for i in range(3):
            jacobian[joint, (i + 1) % 3, i] = -scale * joints[joint, (i + 2) % 3]
            jacobian[joint, (i + 2) % 3, i] = scale * joints[joint, (i + 1) % 3]
            jacobian[joint, i, FIRST_TRANSLATION + i] = 1.0
            jacobian[joint, i, -1] = scale * joints[joint, i]

    for finger in range(len(rig.pivots)):
        base = 1 + 4 * finger

        # An angle swings the joints beyond each hinge that it drives.
        for hinge in range(rig.pivots.shape[1]):
            pivot = rig.pivots[finger, hinge]
            axis = turned(posed.transforms[finger, hinge], rig.axes[finger, hinge])
            for angle in range(angle_count):
                gain = scale * rig.coupling[finger, hinge, angle]
                if gain == 0.0:
                    continue
                for joint in range(max(base, pivot + 1), base + 4):
                    lever = minus(vector_at(joints, joint), vector_at(joints, pivot))
                    velocity = cross(axis, lever)
                    for i in range(3):
                        jacobian[joint, i, FIRST_VALUE + angle] += gain * velocity[i]

        # A change of shape lengthens each bone in the direction that the bone now has.
        for joint in range(base, base + 4):
            parent = 0 if joint == base else joint - 1
            carrier = 0 if joint == base else rig.carriers[parent - base]
            transform = posed.transforms[finger, carrier]
            for component in range(shape_count):
                column = first_shape + component
                end = turned(transform, rig.joint_shapes[component, joint])
                start = turned(transform, rig.joint_shapes[component, parent])
                for i in range(3):
                    growth = scale * (end[i] - start[i])
                    jacobian[joint, i, column] = jacobian[parent, i, column] + growth
    return jacobian


@kernel
def normal_equations(
    problem: Problem, posed: Evaluation, jacobian: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Newton hessian (unknowns, unknowns) and the gradient (unknowns,), both halved."""
    unknowns = jacobian.shape[2]
    hessian = np.zeros((unknowns, unknowns))
    gradient = np.zeros(unknowns)
    for i in range(unknowns - FIRST_VALUE):
        gradient[FIRST_VALUE + i] = posed.prior_gradient[i]
        for j in range(unknowns - FIRST_VALUE):
            hessian[FIRST_VALUE + i, FIRST_VALUE + j] = problem.prior.precision[i, j]
    for joint in range(len(jacobian)):
        for axis in range(3):
            for i in range(unknowns):
                weighted = posed.weights[joint] * jacobian[joint, axis, i]
                # Most entries are zero, as only its own finger's angles move a joint.
                if weighted != 0.0:
                    gradient[i] += weighted * posed.residuals[joint, axis]
                    for j in range(unknowns):
                        hessian[i, j] += weighted * jacobian[joint, axis, j]
    return hessian, gradient


@kernel
def damped_step(
    prior: Prior, values: np.ndarray, hessian: np.ndarray, gradient: np.ndarray, damping: float
) -> np.ndarray:
    """The step (unknowns,). It leaves alone each value that the gradient presses on a bound."""
    free = np.empty(len(gradient), np.int64)
    count = 0
    for i in range(len(gradient)):
        if i >= FIRST_VALUE:
            value = i - FIRST_VALUE
            bound_ahead = prior.lower[value] if gradient[i] > 0 else prior.upper[value]
            if values[value] == bound_ahead:
                continue
        free[count] = i
        count += 1

    free_hessian = np.empty((count, count))
    downhill = np.empty(count)
    for i in range(count):
        downhill[i] = -gradient[free[i]]
        for j in range(i + 1):
            free_hessian[i, j] = hessian[free[i], free[j]]
        free_hessian[i, i] *= 1.0 + damping
    free_step = cholesky_solve(free_hessian, downhill)

    step = np.zeros(len(gradient))
    for i in range(count):
        step[free[i]] = free_step[i]
    return step


@kernel
def apply_step(prior: Prior, estimate: Estimate, step: np.ndarray) -> Estimate:
    """The estimate moved by `step`, with its values clipped to their bounds."""
    angle = max(norm(step[:FIRST_TRANSLATION]), 1e-12)
    turn = np.empty((3, 3))
    turn_about(step[0] / angle, step[1] / angle, step[2] / angle, angle, turn)

    rotation = np.zeros((3, 3))
    position = estimate.position.copy()
    for i in range(3):
        for j in range(3):
            position[i] += estimate.rotation[i, j] * step[FIRST_TRANSLATION + j]
            for k in range(3):
                rotation[i, k] += estimate.rotation[i, j] * turn[j, k]

    values = estimate.values.copy()
    for i in range(len(values)):
        values[i] = min(max(values[i] + step[FIRST_VALUE + i], prior.lower[i]), prior.upper[i])
    return Estimate(rotation, position, values)
