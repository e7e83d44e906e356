"""A low-pass filter whose cutoff rises with speed: Casiez et al.'s one euro filter, for a hand.

The hand's rigid motion and the fingers' motion within it are filtered apart. A fast turn of the
wrist therefore cannot bend the fingers, and the rigid motion, which is less noisy, lags less.
"""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import align, rotation_vector, turn_about
from ipnet_ros.hand.skeleton import JOINT_COUNT, PALM, centre_of
from ipnet_ros.tracking.config import CONFIG

# The palm is rigid, so it decides the rotation. The other joints only keep that well defined.
_ROTATION_WEIGHTS = np.where(np.isin(np.arange(JOINT_COUNT), PALM), 1.0, 0.02)
# A typical joint's distance from the centre, by which an angle counts as a length.
_LEVER_M = 0.05
_CENTRE_LAG = 0.4  # at most, as a share of the smallest expected error


class _Signal(NamedTuple):
    """The state of one filter for each of N points, each (N, 3)."""

    measured: np.ndarray
    filtered: np.ndarray
    velocity: np.ndarray

    @staticmethod
    def at(points: np.ndarray) -> "_Signal":
        return _Signal(points, points, np.zeros_like(points))

    def step(
        self, measured: np.ndarray, doubling_speeds: np.ndarray, elapsed: float, least_gain: float
    ) -> "_Signal":
        """The next state. At its doubling speed, a point's cutoff is twice the lowest."""
        cutoffs = (CONFIG.min_cutoff, CONFIG.derivative_cutoff)
        filtered, velocity = _step(*self, measured, doubling_speeds, elapsed, least_gain, *cutoffs)
        return _Signal(measured, filtered, velocity)


class JointFilter(NamedTuple):
    """The filter's state after a frame. `step` returns the next state, and leaves this one be."""

    joints: np.ndarray  # (21, 3) the output
    frames: int
    centre: _Signal
    rotation: np.ndarray  # (3, 3) world_from_hand, filtered; the identity in the first frame
    turn: _Signal  # the measured rotation from that one, as a rotation vector times the lever
    fingers: _Signal  # the joints about the centre, in the hand's axes

    @staticmethod
    def start(joints: np.ndarray) -> "JointFilter":
        centre = centre_of(joints)[None]
        return JointFilter(
            joints=joints,
            frames=1,
            centre=_Signal.at(centre),
            rotation=np.eye(3),
            turn=_Signal.at(np.zeros((1, 3))),
            fingers=_Signal.at(joints - centre),
        )

    def step(self, joints: np.ndarray, errors: np.ndarray, elapsed: float) -> "JointFilter":
        """Takes in joints (21, 3) with their expected errors. Unsure ones are filtered most."""
        # A young filter is a running mean, so that its first, roughest input does not linger.
        least_gain = 2 / (self.frames + 2)

        rigid_speed = CONFIG.rigid_doubling_speed * errors.min(keepdims=True)
        centre = self.centre.step(centre_of(joints)[None], rigid_speed, elapsed, least_gain)
        # Where the hand reverses, its filtered speed passes zero, and the filter would hold on.
        most_lag = _CENTRE_LAG * errors.min()
        centre = centre._replace(filtered=_within(most_lag, centre.filtered, centre.measured))

        offsets = joints - centre.measured
        measured_rotation, _ = align(self.fingers.filtered, offsets, _ROTATION_WEIGHTS)
        measured_turn = _LEVER_M * rotation_vector(measured_rotation @ self.rotation.T)
        turn = self.turn.step(measured_turn[None], 2 * rigid_speed, elapsed, least_gain)
        rotation = _rotation_matrix(turn.filtered[0] / _LEVER_M) @ self.rotation
        # The next turn counts from the new filtered rotation.
        turn = _Signal(turn.measured - turn.filtered, np.zeros((1, 3)), turn.velocity)

        finger_speeds = CONFIG.finger_doubling_speed * errors
        fingers = self.fingers.step(offsets @ measured_rotation, finger_speeds, elapsed, least_gain)

        filtered = fingers.filtered @ rotation.T + centre.filtered
        output = _within(CONFIG.max_filter_lag, filtered, joints)
        return JointFilter(output, self.frames + 1, centre, rotation, turn, fingers)


@kernel
def _within(distance: float, points: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Each of the points (N, 3), pulled in until it is at most `distance` from its anchor."""
    lags = points - anchors
    for lag in lags:
        lag *= min(distance / math.sqrt(lag[0] ** 2 + lag[1] ** 2 + lag[2] ** 2 + 1e-30), 1.0)
    return anchors + lags


@kernel
def low_pass_gain(cutoff_hz: float, elapsed: float) -> float:
    """The share of a new value that a first-order low-pass filter takes in."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * elapsed))


@kernel
def _rotation_matrix(vector: np.ndarray) -> np.ndarray:
    angle = math.sqrt(vector[0] ** 2 + vector[1] ** 2 + vector[2] ** 2) + 1e-30
    matrix = np.empty((3, 3))
    turn_about(vector[0] / angle, vector[1] / angle, vector[2] / angle, angle, matrix)
    return matrix


@kernel
def _step(
    last_measured: np.ndarray,
    last_filtered: np.ndarray,
    last_velocity: np.ndarray,
    measured: np.ndarray,
    doubling_speeds: np.ndarray,
    elapsed: float,
    least_gain: float,
    min_cutoff: float,
    derivative_cutoff: float,
) -> tuple[np.ndarray, np.ndarray]:
    """One step of the one euro filter for each point. Returns the points and their velocities."""
    filtered, velocity = last_filtered.copy(), last_velocity.copy()
    velocity_gain = low_pass_gain(derivative_cutoff, elapsed)
    for point in range(len(measured)):
        squared_speed = 0.0
        for axis in range(3):
            new_velocity = (measured[point, axis] - last_measured[point, axis]) / elapsed
            velocity[point, axis] += velocity_gain * (new_velocity - velocity[point, axis])
            squared_speed += velocity[point, axis] ** 2
        # The cutoff grows with the cube of the speed: noise barely raises it, and motion does.
        cutoff = min_cutoff * (1 + (math.sqrt(squared_speed) / doubling_speeds[point]) ** 3)
        gain = max(low_pass_gain(cutoff, elapsed), least_gain)
        for axis in range(3):
            filtered[point, axis] += gain * (measured[point, axis] - filtered[point, axis])
    return filtered, velocity
