"""Fits the hand model to 21 joints: rigid bones, angles within their limits, a plausible shape.

This file sets the problem up and finds a start; `hand.solver` does the rest. Both work on a right
hand, so a left one is mirrored on the way in and out.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.rotations import align
from ipnet_ros.hand.angles import ANGLE_INDEX, ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms, shaped_joints
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import (
    BONES,
    FINGERS,
    JOINT_COUNT,
    JOINT_NAMES,
    PALM,
    SIDES,
    Side,
    length_of_bones,
)
from ipnet_ros.hand.solver import Estimate, Prior, Problem, solve, split_values
from ipnet_ros.hand.state import MIRROR, HandState

SCALE_RANGE = (0.55, 1.35)
SHAPE_LIMIT = 3.0  # standard deviations
# Without a previous hand to start from, and with one.
COLD_ITERATIONS, WARM_ITERATIONS = 20, 8
# Every joint is taken to be at least this many metres off, as the model is no more exact.
LEAST_ERROR = 0.002
MEAN_DISTANCE_PER_DEVIATION = 1.6  # of a round Gaussian in three dimensions

# The standard deviation of the scale's logarithm among people.
SCALE_DEVIATION = 0.15
# How well one frame tells the scale, and the first shape component, which is the hand's size.
FRAME_SCALE_DEVIATION, FRAME_SIZE_DEVIATION = 0.02, 0.3
# Keeps what joints say little about, such as the fingers' girth, from drifting over a long track.
PULL_TO_AVERAGE_SHAPE = 0.1
# Standard deviations in degrees about zero, for the angles that joints barely show.
ANGLE_DEVIATIONS = {
    "mcp_twist": 7,
    "cmc_twist": 14,
    "palm_arch": 5,
    "thumb_mcp_abduction": 10,
    "mcp_abduction": 20,
}
FREE_ANGLE_DEVIATION = 60  # for all other angles
# A finger's last joint tends to bend with its middle one.
DIP_PER_PIP, DIP_DEVIATION = 0.6, np.radians(15)

_ANGLE_COUNT = len(ANGLE_NAMES)
_IS_ON_PALM = np.isin(np.arange(JOINT_COUNT), (*PALM, JOINT_NAMES.index("thumb_cmc")))
_BONE_STARTS, _BONE_ENDS = np.array(BONES).T
_FINGER_OF_ANGLE = np.array(
    [FINGERS.index(name.split("_")[0].replace("palm", "little")) for name in ANGLE_NAMES]
)
_SAMPLE_COUNT = 128
# A finger starts from a sample only if that costs less than this share of its present angles.
_RESTART_COST_RATIO = 0.25


class _PoseSamples(NamedTuple):
    angles: np.ndarray  # (samples, angles)
    joints: np.ndarray  # (samples, 21, 3) of the mean hand, in the wrist frame


def fit_hand(
    joints: np.ndarray,
    side: Side,
    errors: np.ndarray | None = None,
    previous: HandState | None = None,
    shape_stiffness: float = 1.0,
) -> HandState:
    """Fits the model to `joints` (21, 3), whose expected `errors` are (21,), all in metres.

    The fit starts from `previous`, and trusts its shape and scale as if they came from
    `shape_stiffness` frames like this one. Infinity keeps them as they are.
    """
    problem, start = set_up(joints, side, errors, previous, shape_stiffness)
    iterations = COLD_ITERATIONS if previous is None else WARM_ITERATIONS
    return as_state(side, solve(load_hand_model().rig, problem, start, iterations))


def set_up(
    joints: np.ndarray,
    side: Side,
    errors: np.ndarray | None,
    previous: HandState | None,
    shape_stiffness: float,
) -> tuple[Problem, Estimate]:
    """The problem for a right hand, and where to start. The arguments are `fit_hand`'s."""
    errors = np.zeros(JOINT_COUNT) if errors is None else np.array(errors, dtype=np.float64)
    joints = np.asarray(joints, dtype=np.float64)
    _check(joints, side, errors, shape_stiffness)
    rig = load_hand_model().rig
    targets = np.multiply(joints, MIRROR[side], order="C")
    prior = _population_prior()
    if previous is None:
        scale = length_of_bones(targets) / length_of_bones(rig.mean_joints)
        values = prior.mean.copy()
        values[-1] = np.log(np.clip(scale, *SCALE_RANGE))
    else:
        values = np.concatenate([previous.angles, previous.shape, [math.log(previous.scale)]])
        prior = _prior_about_shape(prior, values, float(shape_stiffness))
    precisions = MEAN_DISTANCE_PER_DEVIATION**2 / (errors**2 + LEAST_ERROR**2)
    problem = Problem(targets, precisions, prior)
    return problem, _starting_estimate(rig, problem, values, _pose_samples())


def as_state(side: Side, estimate: Estimate) -> HandState:
    """The hand of `side` that the solver's right hand stands for."""
    mirror = MIRROR[side]
    return HandState(
        side,
        rotation=mirror[:, None] * estimate.rotation * mirror,
        position=estimate.position * mirror,
        angles=estimate.values[:_ANGLE_COUNT],
        shape=estimate.values[_ANGLE_COUNT:-1],
        scale=math.exp(estimate.values[-1]),
    )


def _check(joints: np.ndarray, side: Side, errors: np.ndarray, shape_stiffness: float) -> None:
    if joints.shape != (JOINT_COUNT, 3) or errors.shape != (JOINT_COUNT,):
        raise InputError(
            f"a fit takes joints (21, 3) and errors (21,), not {joints.shape} and {errors.shape}"
        )
    if not math.isfinite(joints.sum() + errors.sum()):
        raise InputError(
            "a fit takes finite joints and errors; give an unknown joint a large error"
        )
    if side not in SIDES:
        raise InputError(f"side must be 'left' or 'right', not {side!r}")
    if not shape_stiffness >= 0:
        raise InputError(f"shape_stiffness must be 0 or more, not {shape_stiffness}")


@cache
def _population_prior() -> Prior:
    """What is known of any hand's values before it is seen."""
    shape_deviations = np.ones(load_hand_model().shape_count)
    degrees = np.array([_angle_deviation(name) for name in ANGLE_NAMES])
    deviations = np.concatenate([np.radians(degrees), shape_deviations, [SCALE_DEVIATION]])
    precision = np.diag(deviations**-2)
    mean = np.zeros(len(deviations))
    mean[:_ANGLE_COUNT] = np.where(degrees == FREE_ANGLE_DEVIATION, (LOWER + UPPER) / 3, 0.0)

    mismatch = np.array([-DIP_PER_PIP, 1.0]) / DIP_DEVIATION
    for finger in FINGERS[1:]:
        pip = ANGLE_INDEX[f"{finger}_pip_flexion"]
        dip = ANGLE_INDEX[f"{finger}_dip_flexion"]
        precision[np.ix_([pip, dip], [pip, dip])] += np.outer(mismatch, mismatch)
        mean[dip] = DIP_PER_PIP * mean[pip]

    lower = np.concatenate([LOWER, -SHAPE_LIMIT * shape_deviations, [np.log(SCALE_RANGE[0])]])
    upper = np.concatenate([UPPER, SHAPE_LIMIT * shape_deviations, [np.log(SCALE_RANGE[1])]])
    return Prior(mean, precision, lower, upper)


def _angle_deviation(name: str) -> float:
    for ending, degrees in ANGLE_DEVIATIONS.items():
        if name.endswith(ending):
            return degrees
    return FREE_ANGLE_DEVIATION


@kernel
def _prior_about_shape(population: Prior, values: np.ndarray, stiffness: float) -> Prior:
    """The prior after `stiffness` frames have shown the shape and scale that are in `values`."""
    mean, precision = population.mean.copy(), population.precision.copy()
    lower, upper = population.lower.copy(), population.upper.copy()
    for i in range(_ANGLE_COUNT, len(values)):
        if stiffness == np.inf:
            lower[i] = upper[i] = values[i]
            continue
        frame_deviation = 1.0
        if i == _ANGLE_COUNT:
            frame_deviation = FRAME_SIZE_DEVIATION
        elif i == len(values) - 1:
            frame_deviation = FRAME_SCALE_DEVIATION
        seen_precision = stiffness / frame_deviation**2
        precision[i, i] = seen_precision + PULL_TO_AVERAGE_SHAPE * precision[i, i]
        mean[i] = values[i] * seen_precision / precision[i, i]
    return Prior(mean, precision, lower, upper)


@kernel
def _starting_estimate(
    rig: Rig, problem: Problem, values: np.ndarray, samples: _PoseSamples
) -> Estimate:
    """Brings `values` within their bounds, in place, and puts the palm on its targets."""
    for i in range(len(values)):
        values[i] = min(max(values[i], problem.prior.lower[i]), problem.prior.upper[i])
    angles, shape, scale = split_values(rig, values)
    rest_joints = shaped_joints(rig, shape)
    joints = carried_joints(rig, rest_joints, hinge_transforms(rig, rest_joints, angles))

    scaled_joints = np.empty_like(joints)
    palm_weights = np.empty(len(joints))
    for joint in range(len(joints)):
        palm_weights[joint] = problem.precisions[joint] * _IS_ON_PALM[joint]
        for i in range(3):
            scaled_joints[joint, i] = scale * joints[joint, i]
    rotation, position = align(scaled_joints, problem.targets, palm_weights)

    local_targets = np.zeros((len(joints), 3))
    for joint in range(len(joints)):
        for j in range(3):
            offset = problem.targets[joint, j] - position[j]
            for i in range(3):
                local_targets[joint, i] += offset * rotation[j, i] / scale
    _restart_fingers(angles, joints, local_targets, problem.precisions, samples)
    return Estimate(rotation, position, values)


@cache
def _pose_samples() -> _PoseSamples:
    """Poses from all over the angles' ranges."""
    model = load_hand_model()
    angles = np.random.default_rng(0).uniform(LOWER, UPPER, (_SAMPLE_COUNT, _ANGLE_COUNT))
    angles[:, [name.endswith(("twist", "arch")) for name in ANGLE_NAMES]] = 0.0
    mean_shape = np.zeros(model.shape_count)
    return _PoseSamples(angles, np.array([model.pose(each, mean_shape)[0] for each in angles]))


@kernel
def _restart_fingers(
    angles: np.ndarray,
    joints: np.ndarray,
    targets: np.ndarray,
    precisions: np.ndarray,
    samples: _PoseSamples,
) -> None:
    """Overwrites a finger's `angles` with a sample's where those fit far better.

    Without this, a finger that starts folded the wrong way stays in that local minimum.
    """
    for finger in range(len(FINGERS)):
        least_cost = _RESTART_COST_RATIO * _finger_cost(finger, joints, targets, precisions)
        for sample in range(len(samples.angles)):
            cost = _finger_cost(finger, samples.joints[sample], targets, precisions)
            if cost < least_cost:
                least_cost = cost
                for angle in range(len(angles)):
                    if _FINGER_OF_ANGLE[angle] == finger:
                        angles[angle] = samples.angles[sample, angle]


@kernel
def _finger_cost(
    finger: int, joints: np.ndarray, targets: np.ndarray, precisions: np.ndarray
) -> float:
    """The weighted squared error of the three joints beyond a finger's base."""
    cost = 0.0
    for joint in range(4 * finger + 2, 4 * finger + 5):
        for i in range(3):
            cost += precisions[joint] * (joints[joint, i] - targets[joint, i]) ** 2
    return cost
