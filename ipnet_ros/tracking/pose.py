"""Step 6, estimate: a track's joints are filtered, and the hand model is then fitted to them.

Fitting comes last, so that bones stay rigid whatever the filter does.
"""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.rotations import rotation_vector
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.hand.skeleton import WRIST, Side
from ipnet_ros.hand.state import HandState
from ipnet_ros.tracking.clock import SHORTEST_PERIOD_S
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.joint_filter import JointFilter, low_pass_gain

# The shape is the mean over a track's first frames. After them it counts as so many frames that a
# poor start fades, but slowly.
_FRAMES_TO_LEARN_SHAPE, _SETTLED_SHAPE_FRAMES = 28, 600


class Pose(NamedTuple):
    """A fitted hand at one time, in the world frame."""

    time: float
    state: HandState
    linear_velocity: np.ndarray  # (3,) of the wrist
    angular_velocity: np.ndarray
    pinching: bool
    joint_filter: JointFilter


def first_pose(time: float, side: Side, joints: np.ndarray, errors: np.ndarray) -> Pose:
    """Fits a new hand to joints (21, 3) with their expected errors."""
    state = fit_hand(joints, side, errors)
    pinching = is_pinching(pinch_distance(state), was_pinching=False)
    return Pose(time, state, np.zeros(3), np.zeros(3), pinching, JointFilter.start(joints))


def next_pose(
    before: Pose, time: float, joints: np.ndarray, errors: np.ndarray, smoothing: bool
) -> Pose:
    """Carries a pose on to new joints (21, 3) with their expected errors."""
    elapsed = max(time - before.time, SHORTEST_PERIOD_S)
    frames = before.joint_filter.frames
    joint_filter = before.joint_filter.step(joints, errors, elapsed)
    targets = joint_filter.joints if smoothing else joints
    shape_stiffness = frames if frames < _FRAMES_TO_LEARN_SHAPE else _SETTLED_SHAPE_FRAMES
    state = fit_hand(targets, before.state.side, errors, before.state, shape_stiffness)

    linear_gain = low_pass_gain(_velocity_cutoff(before.linear_velocity, errors[WRIST]), elapsed)
    angular_gain = low_pass_gain(CONFIG.derivative_cutoff, elapsed)
    linear = (state.position - before.state.position) / elapsed
    angular = rotation_vector(state.rotation @ before.state.rotation.T) / elapsed
    return Pose(
        time=time,
        state=state,
        linear_velocity=before.linear_velocity + linear_gain * (linear - before.linear_velocity),
        angular_velocity=before.angular_velocity
        + angular_gain * (angular - before.angular_velocity),
        pinching=is_pinching(pinch_distance(state), before.pinching),
        joint_filter=joint_filter,
    )


def _velocity_cutoff(velocity: np.ndarray, error: float) -> float:
    """In Hz. It is low while the wrist is all but still, so that noise does not read as motion."""
    doubling_speed = CONFIG.finger_doubling_speed * error
    cutoff = CONFIG.min_cutoff * (1 + (math.hypot(*velocity) / doubling_speed) ** 2)
    return min(cutoff, CONFIG.derivative_cutoff)
