"""A speed-adaptive low-pass filter (Casiez et al.'s 1 euro filter) over a hand's joints."""

import math

import numpy as np

_SPEED_CUTOFF_HZ = 2.5


class AdaptiveFilter:
    """Smooths (n, 3) points. The cutoff rises from `still_hz` by `hz_per_speed` for each m/s that a point moves."""

    def __init__(self, points: np.ndarray, still_hz: float, hz_per_speed: float) -> None:
        self._still_hz, self._hz_per_speed = still_hz, hz_per_speed
        self._raw, self._smooth, self._velocity = points, points, np.zeros_like(points)
        self._count = 1

    def __call__(self, points: np.ndarray, elapsed: float) -> np.ndarray:
        self._velocity += ((points - self._raw) / elapsed - self._velocity) * gain(_SPEED_CUTOFF_HZ, elapsed)
        speed = np.sqrt((self._velocity**2).sum(axis=1, keepdims=True))
        self._raw, self._count = points, self._count + 1
        # A young filter is a running mean, so that its first, roughest input does not linger.
        share = np.maximum(gain(self._still_hz + self._hz_per_speed * speed, elapsed), 2 / (self._count + 1))
        self._smooth = self._smooth + share * (points - self._smooth)
        return self._smooth


class JointFilter:
    """The centre is far less noisy than any joint, so it is filtered apart, and less."""

    def __init__(self, joints: np.ndarray) -> None:
        centre = joints.mean(axis=0, keepdims=True)
        self._centre = AdaptiveFilter(centre, still_hz=0.6, hz_per_speed=60)
        self._offsets = AdaptiveFilter(joints - centre, still_hz=0.5, hz_per_speed=25)

    def __call__(self, joints: np.ndarray, elapsed: float) -> np.ndarray:
        centre = joints.mean(axis=0, keepdims=True)
        return self._centre(centre, elapsed) + self._offsets(joints - centre, elapsed)


def gain(cutoff_hz: float | np.ndarray, elapsed: float) -> float | np.ndarray:
    """The share of a new value that a first-order low-pass takes in."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * elapsed))
