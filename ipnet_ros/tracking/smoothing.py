"""A speed-adaptive low-pass filter over a hand's joints, after Casiez et al.'s 1 euro filter."""

import math

import numpy as np

from ipnet_ros.compiled import kernel

_STILL_CUTOFF_HZ, _SPEED_CUTOFF_HZ = 1.2, 4.0
# The cutoff has doubled when a point moves this many times its expected error in a second.
_CENTRE_DOUBLING, _JOINT_DOUBLING = 2.5, 7.0
# A hidden joint flicks between guesses, so an unsure joint has a top speed about the centre. It falls with the square
# of the expected error, from none that matters to the slowest. A joint that comes back into view is let go gradually.
_SLOWEST_M_S, _SLOWEST_AT_ERROR_M, _DOUBT_MEMORY_S = 0.24, 0.015, 0.15


class JointFilter:
    """The centre is far less noisy than any joint, so it is filtered apart, and less. Unsure joints get the most."""

    def __init__(self, joints: np.ndarray) -> None:
        raw = _parts(np.array(joints, np.float64, order="C"))
        self._state, self._count = np.array([raw, raw, np.zeros_like(raw)]), 1
        self._doubts = np.zeros(len(joints))

    def __call__(self, joints: np.ndarray, errors: np.ndarray, elapsed: float) -> np.ndarray:
        self._count += 1
        # A young filter is a running mean, so that its first, roughest input does not linger.
        least_share = 2 / (self._count + 1)
        self._doubts = np.maximum(errors, self._doubts * math.exp(-elapsed / _DOUBT_MEMORY_S))
        top_speeds = _SLOWEST_M_S * np.maximum((_SLOWEST_AT_ERROR_M / self._doubts) ** 2, 1)
        joints = np.array(joints, np.float64, order="C")
        return _filtered(self._state, joints, np.array(errors), top_speeds, elapsed, least_share)


@kernel
def _parts(joints: np.ndarray) -> np.ndarray:
    """Each joint's offset from the centre, and then the centre."""
    parts = np.zeros((len(joints) + 1, 3))
    for axis in range(3):
        for joint in range(len(joints)):
            parts[-1, axis] += joints[joint, axis] / len(joints)
        for joint in range(len(joints)):
            parts[joint, axis] = joints[joint, axis] - parts[-1, axis]
    return parts


@kernel
def _filtered(
    state: np.ndarray,
    joints: np.ndarray,
    errors: np.ndarray,
    top_speeds: np.ndarray,
    elapsed: float,
    least_share: float,
) -> np.ndarray:
    """The cutoff grows with the square of the speed: noise barely raises it, motion does."""
    raw, smooth, velocity = state[0], state[1], state[2]
    parts, least_error = _parts(joints), np.inf
    for part in range(len(parts)):
        squared_speed = squared_gap = 0.0
        for axis in range(3):
            speed = (parts[part, axis] - raw[part, axis]) / elapsed
            velocity[part, axis] += (speed - velocity[part, axis]) * gain(_SPEED_CUTOFF_HZ, elapsed)
            squared_speed += velocity[part, axis] ** 2
            squared_gap += (parts[part, axis] - smooth[part, axis]) ** 2
        if part < len(joints):
            doubling_speed, least_error = (
                _JOINT_DOUBLING * errors[part],
                min(least_error, errors[part]),
            )
        else:
            doubling_speed = _CENTRE_DOUBLING * least_error
        share = max(
            gain(_STILL_CUTOFF_HZ * (1 + squared_speed / doubling_speed**2), elapsed), least_share
        )
        if part < len(joints):
            share = min(share, top_speeds[part] * elapsed / (math.sqrt(squared_gap) + 1e-12))
        for axis in range(3):
            raw[part, axis] = parts[part, axis]
            smooth[part, axis] += share * (parts[part, axis] - smooth[part, axis])
    filtered = np.empty_like(joints)
    for joint in range(len(joints)):
        for axis in range(3):
            filtered[joint, axis] = smooth[joint, axis] + smooth[-1, axis]
    return filtered


@kernel
def gain(cutoff_hz: float, elapsed: float) -> float:
    """The share of a new value that a first-order low-pass takes in."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * elapsed))
