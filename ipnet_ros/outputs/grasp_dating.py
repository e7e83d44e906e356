"""Moves the start of each grasp to first contact, and its end to last contact.

The live decision needs a few frames of evidence, and cannot tell fingers that touch a thing from
fingers that nearly do. Their motion can: they close until they touch, and then stand still.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ipnet_ros.outputs.look_ahead import Sample, track_around, with_neighbours
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.tracking.hand import Hand

_REACH_S = 0.55  # Contact is looked for this far on both sides of a change of `holding`.
# The closing motions that are tried, as columns: when each ends, and how long it takes.
_ENDS_S, _DURATIONS_S = np.mgrid[-0.45:0.46:0.015, 0.1:0.65:0.1].reshape(2, -1, 1)
# A motion that fits worse, is smaller, or rests on fewer frames may be noise.
_LEAST_CORRELATION = 0.7
_LEAST_TRAVEL_M = 0.005
_FEWEST_FRAMES = 6
_SQUEEZE_M = 0.003  # Flesh gives, so the fingers touch this far before they stop.


def date_grasps(frames: Iterable[TrackedFrame]) -> Iterator[TrackedFrame]:
    """Yield every frame with each hand's `holding` true from first contact to last contact.

    Where the fingers show no clear motion, the live decision stands.
    """
    for tracked, samples in with_neighbours(frames, 2 * _REACH_S):
        hands = [_dated(hand, tracked.frame.stamp, samples) for hand in tracked.hands]
        yield replace(tracked, hands=hands)


def _dated(hand: Hand, stamp: float, samples: list[Sample]) -> Hand:
    seconds, track = track_around(hand, stamp, samples, 2 * _REACH_S)
    if all(other.holding == hand.holding for other in track):
        return hand
    times = np.array(seconds)
    holding = np.array([other.holding for other in track])
    widths = np.array([other.grip_width for other in track])
    is_misdated = _is_misdated(times, holding, widths)
    # A release is a grasp with time reversed.
    is_misdated |= _is_misdated(-times[::-1], holding[::-1], widths[::-1])
    return replace(hand, holding=not hand.holding) if is_misdated else hand


def _is_misdated(times: np.ndarray, holding: np.ndarray, widths: np.ndarray) -> bool:
    """Whether time 0 lies between the start of a grasp and its first contact. Arrays are (N,)."""
    is_holding_now = holding[np.abs(times).argmin()]
    for start in times[1:][holding[1:] & ~holding[:-1]]:
        if abs(start) < _REACH_S and is_holding_now == (start <= 0):
            near = np.abs(times - start) < _REACH_S
            contact = start + _first_contact(times[near] - start, widths[near])
            if is_holding_now != (contact <= 0):
                return True
    return False


def _first_contact(times: np.ndarray, widths: np.ndarray) -> float:
    """When the fingers touch, by the ramp that fits `widths` best, or 0 if none fits."""
    if len(times) < _FEWEST_FRAMES:
        return 0.0
    ramps = np.clip((_ENDS_S - times) / _DURATIONS_S, 0, 1)
    ramps -= ramps.mean(axis=1, keepdims=True)
    changes = widths - widths.mean()
    ramp_norms = np.linalg.norm(ramps, axis=1) + 1e-9
    explained = ramps @ changes / ramp_norms
    best = explained.argmax()
    fits = explained[best] > _LEAST_CORRELATION * np.linalg.norm(changes)
    travel = explained[best] / ramp_norms[best] * np.ptp(ramps[best])
    if not fits or travel < _LEAST_TRAVEL_M:
        return 0.0
    return float(_ENDS_S[best, 0] - _DURATIONS_S[best, 0] * _SQUEEZE_M / travel)
