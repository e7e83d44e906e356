"""The hand model fitted to 21 joints: rigid bones, angles within their limits, and a plausible shape."""

import math
from functools import cache

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.rotations import align
from ipnet_ros.hand.angles import ANGLE_INDEX, ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.kinematics import Rig, carried_joints, hinge_transforms, shaped_joints
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import BONES, FINGERS, JOINT_COUNT, PALM, SIDES, Side
from ipnet_ros.hand.solver import Problem, solve
from ipnet_ros.hand.state import MIRROR, HandState

SCALE_RANGE = (0.55, 1.35)
SHAPE_LIMIT = 3.0
COLD_ITERATIONS, WARM_ITERATIONS = 20, 8
# What the model cannot express anyway, and so the least that any joint is taken to be off. Metres.
LEAST_ERROR = 0.002
MEAN_DISTANCE_PER_DEVIATION = 1.6  # Of a round Gaussian in three dimensions.

SCALE_DEVIATION = 0.15
# How well one frame tells the hand's size, as a share of it and in the first shape's standard deviations.
FRAME_SCALE_DEVIATION, FRAME_SIZE_DEVIATION = 0.02, 0.3
# Keeps what joints say little about, such as the fingers' girth, from wandering over a long track.
PULL_TO_AVERAGE_SHAPE = 0.1
# Degrees about the neutral value, for angles that joints barely show; the others are all but free.
ANGLE_DEVIATIONS = {
    "mcp_twist": 7,
    "cmc_twist": 14,
    "palm_arch": 5,
    "thumb_mcp_abduction": 10,
    "mcp_abduction": 20,
}
DIP_PER_PIP, DIP_DEVIATION = 0.6, np.radians(15)

_ANGLES = len(ANGLE_NAMES)
_COLD = -1.0  # the stiffness of a fit that starts from nothing
_ON_PALM = np.isin(np.arange(JOINT_COUNT), (*PALM, 1))
_BONE_STARTS, _BONE_ENDS = np.array(BONES).T
_FINGER_OF_ANGLE = np.array(
    [FINGERS.index(name.split("_")[0].replace("palm", "little")) for name in ANGLE_NAMES]
)


def fit_hand(
    joints: np.ndarray,
    side: Side,
    errors: np.ndarray | None = None,
    previous: HandState | None = None,
    shape_stiffness: float = 1.0,
) -> HandState:
    """Fits camera-frame `joints` (21, 3), each expected to be off by its entry of `errors` (21,), all in metres.

    The fit starts from `previous` and leans towards its shape and scale as if they came from `shape_stiffness` frames
    like this one; infinity keeps them.
    """
    problem, rotation, position, values = set_up(joints, side, errors, previous, shape_stiffness)
    iterations = COLD_ITERATIONS if previous is None else WARM_ITERATIONS
    return as_state(
        side, *solve(load_hand_model().rig, problem, rotation, position, values, iterations)
    )


def set_up(
    joints: np.ndarray,
    side: Side,
    errors: np.ndarray | None,
    previous: HandState | None,
    shape_stiffness: float,
) -> tuple[Problem, np.ndarray, np.ndarray, np.ndarray]:
    """The problem for a right hand, and the rotation, position and values to start from."""
    errors = np.zeros(JOINT_COUNT) if errors is None else np.array(errors, dtype=np.float64)
    joints = np.asarray(joints, dtype=np.float64)
    _check(joints, side, errors, shape_stiffness)
    rig, prior, targets = (
        load_hand_model().rig,
        _population_prior(),
        np.multiply(joints, MIRROR[side], order="C"),
    )
    if previous is None:
        values = prior[0].copy()
        values[-1] = np.log(
            np.clip(_length_of_bones(targets) / _length_of_bones(rig.mean_joints), *SCALE_RANGE)
        )
    else:
        values = np.concatenate([previous.angles, previous.shape, [math.log(previous.scale)]])
    problem = _problem(
        targets, errors, *prior, values, _COLD if previous is None else float(shape_stiffness)
    )
    return problem, *_placed(rig, problem, values, *_finger_samples()), values


def as_state(
    side: Side, rotation: np.ndarray, position: np.ndarray, values: np.ndarray
) -> HandState:
    mirror = MIRROR[side]
    angles, shape, scale = values[:_ANGLES], values[_ANGLES:-1], math.exp(values[-1])
    return HandState(
        side, mirror[:, None] * rotation * mirror, position * mirror, angles, shape, scale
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


def _length_of_bones(joints: np.ndarray) -> float:
    return float(np.linalg.norm(joints[_BONE_ENDS] - joints[_BONE_STARTS], axis=1).sum())


@cache
def _population_prior() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Centre, precision and bounds of the angles, the shape and the scale's logarithm."""
    ones = np.ones(load_hand_model().shape_count)
    degrees = [
        next((value for end, value in ANGLE_DEVIATIONS.items() if name.endswith(end)), 60)
        for name in ANGLE_NAMES
    ]
    precision = np.diag(np.concatenate([np.radians(degrees), ones, [SCALE_DEVIATION]]) ** -2)
    centre = np.zeros(len(precision))
    centre[:_ANGLES] = np.where(np.array(degrees) == 60, (LOWER + UPPER) / 3, 0.0)
    for finger in FINGERS[1:]:
        pair = [ANGLE_INDEX[f"{finger}_pip_flexion"], ANGLE_INDEX[f"{finger}_dip_flexion"]]
        mismatch = np.array([-DIP_PER_PIP, 1.0]) / DIP_DEVIATION
        precision[np.ix_(pair, pair)] += np.outer(mismatch, mismatch)
        centre[pair[1]] = DIP_PER_PIP * centre[pair[0]]
    lower = np.concatenate([LOWER, -SHAPE_LIMIT * ones, [np.log(SCALE_RANGE[0])]])
    upper = np.concatenate([UPPER, SHAPE_LIMIT * ones, [np.log(SCALE_RANGE[1])]])
    return centre, precision, lower, upper


@kernel
def _problem(
    targets: np.ndarray,
    errors: np.ndarray,
    centre: np.ndarray,
    precision: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    values: np.ndarray,
    stiffness: float,
) -> Problem:
    """Leans the population's prior towards the shape and scale in `values`, and brings those within bounds."""
    precisions, centre, precision = np.empty(len(errors)), centre.copy(), precision.copy()
    lower, upper = lower.copy(), upper.copy()
    for joint in range(len(errors)):
        precisions[joint] = MEAN_DISTANCE_PER_DEVIATION**2 / (errors[joint] ** 2 + LEAST_ERROR**2)
    for i in range(len(values)):
        if i >= _ANGLES and stiffness == np.inf:
            lower[i] = upper[i] = values[i]
        elif i >= _ANGLES and stiffness != _COLD:
            deviation = (
                FRAME_SIZE_DEVIATION
                if i == _ANGLES
                else FRAME_SCALE_DEVIATION
                if i == len(values) - 1
                else 1.0
            )
            remembered = stiffness / deviation**2
            precision[i, i] = remembered + PULL_TO_AVERAGE_SHAPE * precision[i, i]
            centre[i] = values[i] * remembered / precision[i, i]
        values[i] = min(max(values[i], lower[i]), upper[i])
    return Problem(targets, precisions, centre, precision, lower, upper)


@kernel
def _placed(
    rig: Rig,
    problem: Problem,
    values: np.ndarray,
    sample_angles: np.ndarray,
    sample_joints: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and position that put the palm on its targets. The fingers' `values` may change."""
    rest, scale = shaped_joints(rig, values[_ANGLES:-1]), np.exp(values[-1])
    start = carried_joints(rig, rest, hinge_transforms(rig, rest, values[:_ANGLES]))
    scaled, weights, local = np.empty_like(start), np.empty(len(start)), np.zeros((len(start), 3))
    for joint in range(len(start)):
        weights[joint] = problem.precisions[joint] * _ON_PALM[joint]
        for i in range(3):
            scaled[joint, i] = scale * start[joint, i]
    rotation, position = align(scaled, problem.targets, weights)
    for joint in range(len(start)):
        for i in range(3):
            for j in range(3):
                local[joint, i] += (
                    (problem.targets[joint, j] - position[j]) * rotation[j, i] / scale
                )
    _reseat_fingers(values, start, local, problem.precisions, sample_angles, sample_joints)
    return rotation, position


@cache
def _finger_samples() -> tuple[np.ndarray, np.ndarray]:
    """Angles all over their ranges, with the mean hand's joints for each."""
    model = load_hand_model()
    samples = np.random.default_rng(0).uniform(LOWER, UPPER, (128, _ANGLES))
    samples[:, [name.endswith(("twist", "arch")) for name in ANGLE_NAMES]] = 0.0
    return samples, np.array(
        [model.pose(angles, np.zeros(model.shape_count))[0] for angles in samples]
    )


@kernel
def _reseat_fingers(
    values: np.ndarray,
    start: np.ndarray,
    targets: np.ndarray,
    precisions: np.ndarray,
    sample_angles: np.ndarray,
    sample_joints: np.ndarray,
) -> None:
    """Gives a finger a sample's angles where those fit far better, so that it cannot stay folded the wrong way."""
    for finger in range(5):
        least = np.inf
        for sample in range(-1, len(sample_angles)):
            joints, cost = start if sample < 0 else sample_joints[sample], 0.0
            for joint in range(4 * finger + 2, 4 * finger + 5):
                for i in range(3):
                    cost += precisions[joint] * (joints[joint, i] - targets[joint, i]) ** 2
            if sample < 0:
                least = cost / 4
            elif cost < least:
                least = cost
                for angle in range(len(_FINGER_OF_ANGLE)):
                    if _FINGER_OF_ANGLE[angle] == finger:
                        values[angle] = sample_angles[sample, angle]
