"""Holds a recording's frames back until the frames after them are known."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.tracking.hand import Hand

_FASTEST_FPS = 120  # Bounds the memory, whatever the stamps.


class Sample(NamedTuple):
    stamp: float
    hands: Sequence[Hand]


def with_neighbours(
    frames: Iterable[TrackedFrame], reach_s: float
) -> Iterator[tuple[TrackedFrame, list[Sample]]]:
    """Yield each frame with the hands of at least `reach_s` before and after it, its own included.

    A frame without hands does not wait for later ones.
    """
    most_frames = round(reach_s * _FASTEST_FPS)
    waiting: deque[TrackedFrame] = deque()
    samples: deque[Sample] = deque(maxlen=2 * most_frames + 1)

    def is_ready(oldest: TrackedFrame, next_stamp: float) -> bool:
        return next_stamp - oldest.frame.stamp >= reach_s or len(waiting) > most_frames

    for tracked in frames:
        stamp = tracked.frame.stamp
        # If time went back, the earlier frames say nothing about the next.
        went_back = bool(samples) and stamp <= samples[-1].stamp
        while waiting and (went_back or is_ready(waiting[0], stamp)):
            yield waiting.popleft(), list(samples)
        if went_back:
            samples.clear()
        waiting.append(tracked)
        samples.append(Sample(stamp, tracked.hands))
        while waiting and not waiting[0].hands:
            yield waiting.popleft(), list(samples)
    for tracked in waiting:
        yield tracked, list(samples)


def track_around(
    hand: Hand, stamp: float, samples: Iterable[Sample], reach_s: float
) -> tuple[list[float], list[Hand]]:
    """The samples of a hand's own track and side within `reach_s`, and their times from `stamp`."""
    times, hands = [], []
    for sample in samples:
        if abs(sample.stamp - stamp) < reach_s:
            for other in sample.hands:
                if (other.track_id, other.side) == (hand.track_id, hand.side):
                    times.append(sample.stamp - stamp)
                    hands.append(other)
    return times, hands
