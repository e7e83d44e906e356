"""A speed-adaptive low-pass filter over a hand's joints, after Casiez et al.'s 1 euro filter."""

import math

import numpy as np

_STILL_CUTOFF_HZ, _SPEED_CUTOFF_HZ = 1.2, 4.0
# The cutoff has doubled when a point moves this many times its expected error in a second.
_CENTRE_DOUBLING, _JOINT_DOUBLING = 2.5, 7.0


class AdaptiveFilter:
    """Smooths (n, 3) points. The cutoff grows with the square of the speed: noise barely raises it, motion does."""

    def __init__(self, points: np.ndarray) -> None:
        self._raw, self._smooth, self._velocity = points, points, np.zeros_like(points)
        self._count = 1

    def __call__(self, points: np.ndarray, doubling_speeds: np.ndarray | float, elapsed: float) -> np.ndarray:
        self._velocity += ((points - self._raw) / elapsed - self._velocity) * gain(_SPEED_CUTOFF_HZ, elapsed)
        cutoffs = _STILL_CUTOFF_HZ * (1 + (self._velocity**2).sum(axis=1) / doubling_speeds**2)
        self._raw, self._count = points, self._count + 1
        # A young filter is a running mean, so that its first, roughest input does not linger.
        shares = np.maximum(gain(cutoffs, elapsed), 2 / (self._count + 1))
        self._smooth = self._smooth + shares[:, None] * (points - self._smooth)
        return self._smooth


class JointFilter:
    """The centre is far less noisy than any joint, so it is filtered apart, and less. Unsure joints get the most."""

    def __init__(self, joints: np.ndarray) -> None:
        centre = joints.mean(axis=0, keepdims=True)
        self._centre, self._offsets = AdaptiveFilter(centre), AdaptiveFilter(joints - centre)

    def __call__(self, joints: np.ndarray, errors: np.ndarray, elapsed: float) -> np.ndarray:
        centre = joints.mean(axis=0, keepdims=True)
        offsets = self._offsets(joints - centre, _JOINT_DOUBLING * errors, elapsed)
        return self._centre(centre, _CENTRE_DOUBLING * errors.min(), elapsed) + offsets


def gain(cutoff_hz: float | np.ndarray, elapsed: float) -> float | np.ndarray:
    """The share of a new value that a first-order low-pass takes in."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * elapsed))
