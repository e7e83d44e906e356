"""Smoothing without lag, which a recording allows because the frames to come are known.

Each hand is replaced by a parabola fitted to its track's frames on both sides of it: a
Savitzky-Golay filter, on the real stamps.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.outputs.grasp_dating import date_grasps
from ipnet_ros.outputs.look_ahead import Sample, track_around, with_neighbours
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.tracking.hand import Hand

REACH_S = 0.2
_FRAMES_PER_TERM = 2  # With fewer, the curve would follow the noise.


def smooth_without_lag(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Yield every frame with its hands smoothed, and their grasps dated to contact.

    It reads about 1.3 s ahead. No hand is added or removed.
    """
    pinching: set[int] = set()  # Track ids, for the pinch's hysteresis.
    for tracked, samples in with_neighbours(date_grasps(frames), REACH_S):
        stamp = tracked.frame.stamp
        hands = [
            _smoothed(hand, stamp, samples, hand.track_id in pinching) for hand in tracked.hands
        ]
        pinching &= {hand.track_id for sample in samples for hand in sample.hands}
        pinching -= {hand.track_id for hand in hands}
        pinching |= {hand.track_id for hand in hands if hand.pinching}
        yield replace(tracked, hands=hands)


def _smoothed(hand: Hand, stamp: float, samples: list[Sample], was_pinching: bool) -> Hand:
    """The hand with the pose and velocity of a polynomial through its track's nearby samples."""
    times, track = track_around(hand, stamp, samples, REACH_S)
    states = [other.state for other in track]
    terms = min(3, len(states) // _FRAMES_PER_TERM)
    if terms < 2:
        return hand

    rotations = np.array([state.rotation for state in states])
    turns = Rotation.from_matrix(rotations @ hand.state.rotation.T).as_rotvec()
    position, linear_velocity = _fit(times, [state.position for state in states], terms)
    turn, angular_velocity = _fit(times, turns, terms)
    angles, _ = _fit(times, [state.angles for state in states], terms)
    state = replace(
        hand.state,
        position=position,
        rotation=Rotation.from_rotvec(turn).as_matrix() @ hand.state.rotation,
        angles=np.clip(angles, LOWER, UPPER),
    )
    return replace(
        hand,
        state=state,
        pinching=is_pinching(pinch_distance(state), was_pinching),
        linear_velocity=linear_velocity,
        angular_velocity=angular_velocity,
    )


def _fit(seconds: list[float], values: ArrayLike, terms: int) -> tuple[np.ndarray, np.ndarray]:
    """The value and the rate per second, at time 0, of a polynomial fitted to (N, D) values."""
    times = np.array(seconds) / REACH_S
    weights = np.sqrt(1 - times**2)[:, None]  # Samples fade in and out at the window's ends.
    powers = np.vander(times, terms, increasing=True)
    coefficients, *_ = np.linalg.lstsq(powers * weights, np.asarray(values) * weights, rcond=None)
    return coefficients[0], coefficients[1] / REACH_S
