"""Smoothing without lag, which a recording allows because the frames to come are known.

Each hand is replaced by a parabola fitted to its track's frames on both sides of it: a
Savitzky-Golay filter, on the real stamps.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.tracking.hand import Hand

REACH_S = 0.2
_REACH_FRAMES = 24  # Bounds the memory, whatever the stamps.
_FRAMES_PER_TERM = 2  # With fewer, the curve would follow the noise.


class _Sample(NamedTuple):
    stamp: float
    hands: Sequence[Hand]


def smooth_without_lag(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Yield every frame with its hands smoothed, once the `REACH_S` after it have been read.

    No hand is added or removed.
    """
    window = _Window()
    for tracked in frames:
        stamp = tracked.frame.stamp
        if window.waiting and stamp <= window.waiting[-1].frame.stamp:
            # Time went back, so the earlier frames say nothing about the next.
            yield from window.release_all()
        while window.is_ready(stamp):
            yield window.release()
        window.waiting.append(tracked)
    yield from window.release_all()


class _Window:
    """The frames that wait to be smoothed, and the hands of those just before them."""

    def __init__(self) -> None:
        self.waiting: deque[TrackedFrame] = deque()
        self._past: deque[_Sample] = deque(maxlen=_REACH_FRAMES)
        self._pinching: dict[int, bool] = {}  # By track id, for the pinch's hysteresis.

    def is_ready(self, next_stamp: float) -> bool:
        """Whether the oldest waiting frame has all the later frames that it will use."""
        if not self.waiting:
            return False
        is_out_of_reach = next_stamp - self.waiting[0].frame.stamp >= REACH_S
        return is_out_of_reach or len(self.waiting) > _REACH_FRAMES

    def release(self) -> TrackedFrame:
        """Smooth and return the oldest waiting frame."""
        tracked = self.waiting.popleft()
        stamp = tracked.frame.stamp
        current = _Sample(stamp, tracked.hands)
        later = [_Sample(each.frame.stamp, each.hands) for each in self.waiting]
        samples = [*self._past, current, *later]
        self._past.append(current)

        hands = [
            _smoothed(hand, stamp, samples, self._pinching.get(hand.track_id, False))
            for hand in tracked.hands
        ]
        nearby_ids = {hand.track_id for sample in samples for hand in sample.hands}
        self._pinching = {key: self._pinching[key] for key in self._pinching.keys() & nearby_ids}
        self._pinching.update((hand.track_id, hand.pinching) for hand in hands)
        return replace(tracked, hands=hands)

    def release_all(self) -> Iterator[TrackedFrame]:
        while self.waiting:
            yield self.release()
        self._past.clear()


def _smoothed(hand: Hand, stamp: float, samples: list[_Sample], was_pinching: bool) -> Hand:
    """The hand with the pose and velocity of a polynomial through its track's nearby samples."""
    times, states = [], []
    for sample in samples:
        for other in sample.hands:
            is_same_hand = (other.track_id, other.side) == (hand.track_id, hand.side)
            if is_same_hand and abs(sample.stamp - stamp) < REACH_S:
                times.append(sample.stamp - stamp)
                states.append(other.state)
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
