"""Smoothing without lag, which a recording allows because the frames to come are known.

Each hand is replaced by a parabola fitted to its track's frames on both sides of it (Savitzky-Golay, on real stamps).
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.sources.recording import TrackedFrame
from ipnet_ros.tracking.hand import Hand

REACH_S = 0.2
_REACH_FRAMES = 24  # Bounds the memory, whatever the stamps.
_FRAMES_PER_TERM = 2  # With fewer, the curve would follow the noise.


def smooth_without_lag(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Yields every frame, each once those within `REACH_S` after it have been read. No hand is added or removed."""
    past: deque[tuple[float, list[Hand]]] = deque(maxlen=_REACH_FRAMES)
    waiting: deque[TrackedFrame] = deque()
    pinching: dict[int, bool] = {}

    def release() -> TrackedFrame:
        nonlocal pinching
        tracked = waiting[0]
        window = [*past, *((each.frame.stamp, list(each.hands)) for each in waiting)]
        hands = [_smoothed(hand, tracked.frame.stamp, window, pinching) for hand in tracked.hands]
        nearby = {hand.track_id for _, others in window for hand in others}
        pinching = {key: pinching[key] for key in pinching.keys() & nearby} | {
            h.track_id: h.pinching for h in hands
        }
        past.append((tracked.frame.stamp, list(waiting.popleft().hands)))
        return replace(tracked, hands=hands)

    for tracked in frames:
        stamp = tracked.frame.stamp
        if waiting and stamp <= waiting[-1].frame.stamp:
            while waiting:
                yield release()
            past.clear()
        while waiting and (
            stamp - waiting[0].frame.stamp >= REACH_S or len(waiting) > _REACH_FRAMES
        ):
            yield release()
        waiting.append(tracked)
    while waiting:
        yield release()


def _smoothed(
    hand: Hand, stamp: float, window: list[tuple[float, list[Hand]]], pinching: dict[int, bool]
) -> Hand:
    samples = [
        ((time - stamp) / REACH_S, other.state)
        for time, others in window
        for other in others
        if abs(time - stamp) < REACH_S
        and (other.track_id, other.side) == (hand.track_id, hand.side)
    ]
    terms = min(3, len(samples) // _FRAMES_PER_TERM)
    if terms < 2:
        return hand
    times, states = np.array([time for time, _ in samples]), [state for _, state in samples]
    turns = Rotation.from_matrix(
        np.array([state.rotation for state in states]) @ hand.state.rotation.T
    ).as_rotvec()
    values = np.hstack(
        [[state.position for state in states], turns, [state.angles for state in states]]
    )
    weights = np.sqrt(1 - times**2)[:, None]
    value, slope = np.linalg.lstsq(
        np.vander(times, terms, increasing=True) * weights, values * weights, rcond=None
    )[0][:2]
    state = replace(
        hand.state,
        position=value[:3],
        rotation=Rotation.from_rotvec(value[3:6]).as_matrix() @ hand.state.rotation,
        angles=np.clip(value[6:], LOWER, UPPER),
    )
    return replace(
        hand,
        state=state,
        pinching=is_pinching(pinch_distance(state), pinching.get(hand.track_id, False)),
        linear_velocity=slope[:3] / REACH_S,
        angular_velocity=slope[3:6] / REACH_S,
    )
