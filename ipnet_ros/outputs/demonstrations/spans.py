"""Splits a recording where the hands rest or leave, and says what spoils each stretch between."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ipnet_ros.hand.skeleton import TIPS, WRIST, Side
from ipnet_ros.outputs.demonstrations.contacts import PAUSE_SPEED
from ipnet_ros.outputs.demonstrations.gripper import closed_gripper
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.resampling import interpolated, runs_of
from ipnet_ros.outputs.demonstrations.sightings import Sighting
from ipnet_ros.outputs.demonstrations.tracks import Tracks

_LONGEST_STEP_S = 0.11  # between two sightings. At 30 Hz, two frames may be missing.
_LONGEST_DOUBT_S = 0.2
_SHORTEST_EPISODE_S = 1.0
_MOVING_SPEED = 0.04  # metres a second, of the wrist and the fingertips on average
_SPEED_WINDOW_S = 0.3
_MARGIN_S = 0.2  # of rest that an episode keeps at each end
_FINDING_S = 0.3  # The tracker may take this long to find a hand in the first frames.


class HandPath:
    """One side's hand over a recording. The arrays have a row for each of its sightings."""

    def __init__(self, tracks: Tracks, side: Side) -> None:
        sightings = list(_one_hand(tracks.sightings, side))
        self.side = side
        self.hands = [each.hand for each in sightings]
        self.seconds = np.array([each.seconds for each in sightings])
        self.is_at_edge = np.array([each.is_at_edge for each in sightings], bool)
        self.track_ids = np.array([hand.track_id for hand in self.hands])
        self.confidences = np.array([hand.confidence for hand in self.hands])
        self.speeds = self._speeds() if sightings else np.empty(0)
        is_gripping = np.array([hand.holding or hand.pinching for hand in self.hands], bool)
        contacts = [each for each in tracks.contacts if each.track_id in self.track_ids]
        self.is_closed = closed_gripper(
            self.seconds, is_gripping, self.speeds > PAUSE_SPEED, contacts
        )

    def rows(self, start: float, end: float) -> slice:
        """The rows from `start` to `end` seconds, both included."""
        first, last = (
            np.searchsorted(self.seconds, start),
            np.searchsorted(self.seconds, end, "right"),
        )
        return slice(int(first), int(last))

    def _speeds(self) -> np.ndarray:
        points = np.array([hand.joints[[WRIST, *TIPS]] for hand in self.hands])
        before = interpolated(self.seconds - _SPEED_WINDOW_S / 2, self.seconds, points)
        after = interpolated(self.seconds + _SPEED_WINDOW_S / 2, self.seconds, points)
        return np.linalg.norm(after - before, axis=-1).mean(axis=-1) / _SPEED_WINDOW_S


@dataclass(frozen=True)
class Span:
    """A stretch in which the hands are at work, in seconds since the recording's first frame."""

    start: float
    end: float
    reason: str  # why it cannot be an episode, or empty
    missing_frames: int  # in which a hand was not seen, and which resampling bridges


class _Limits(NamedTuple):
    confidence: float  # the least that is no doubt
    step: float  # the most seconds between two sightings


def longest_step(fps: float) -> float:
    """The most seconds between two sightings that are no gap."""
    return max(_LONGEST_STEP_S, 1.5 / fps)


def find_spans(
    tracks: Tracks, paths: Sequence[HandPath], options: DemonstrationOptions
) -> list[Span]:
    """The stretches between those in which every hand is open and still, or away."""
    limits = _Limits(options.min_confidence, longest_step(tracks.fps))
    grips = sorted(grip for path in paths for grip in _grips(path, tracks.seconds))
    busy = [(time, time) for path in paths for time in _busy_times(path, limits)]
    merged: list[list[float]] = []
    for start, end in sorted(grips + busy):
        if merged and start - merged[-1][1] < options.rest:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])

    spans = []
    for busy_start, busy_end in merged:
        start, end = _well_seen(paths, busy_start, busy_end, limits)
        # No part of a grip is cut off for being seen badly. That is a fault, and is named below.
        for grip_start, grip_end in grips:
            if busy_start <= grip_start <= busy_end:
                start, end = min(start, grip_start), max(end, grip_end)
        reason = next(filter(None, (_fault(path, start, end, limits) for path in paths)), "")
        if not reason and end - start < _SHORTEST_EPISODE_S:
            reason = f"too short: it lasts {end - start:.1f} s"
        steps = np.concatenate([np.diff(path.seconds[path.rows(start, end)]) for path in paths])
        missing_frames = np.maximum(np.rint(steps * tracks.fps) - 1, 0).sum()
        spans.append(Span(float(start), float(end), reason, int(missing_frames)))
    return spans


def _one_hand(sightings: Sequence[Sighting], side: Side) -> Iterator[Sighting]:
    """Of two people's hands of one side, the one that is followed already, or else the oldest."""
    followed = None
    of_this_side = (each for each in sightings if each.hand.side == side)
    for _, together in groupby(of_this_side, attrgetter("seconds")):
        chosen = min(together, key=lambda each: each.hand.track_id != followed)
        followed = chosen.hand.track_id
        yield chosen


def _busy_times(path: HandPath, limits: _Limits) -> np.ndarray:
    is_busy = (path.speeds > _MOVING_SPEED) | path.is_closed
    return path.seconds[is_busy & (path.confidences >= limits.confidence)]


def _grips(path: HandPath, recording_s: float) -> Iterator[tuple[float, float]]:
    """When each grip starts and ends. One that is lost in plain view lasts until the hand is found.

    At the image's edge, a hand may take a thing away or bring one, and is seen badly.
    """
    seconds = path.seconds
    for run in runs_of(path.is_closed & ~path.is_at_edge):
        first, last = run.start, run.stop - 1
        start = seconds[first - 1] if first else min(seconds[0], _FINDING_S)
        is_last = last + 1 == len(seconds)
        end = max(seconds[last], recording_s - _FINDING_S) if is_last else seconds[last + 1]
        yield start, end


def _well_seen(
    paths: Sequence[HandPath], start: float, end: float, limits: _Limits
) -> tuple[float, float]:
    """The stretch with some rest on both sides, but only as far as every hand is seen well.

    So it loses the time in which one hand waits for the other to come into view.
    """
    first, last = start - _MARGIN_S, end + _MARGIN_S
    for path in paths:
        rows = path.rows(start - _MARGIN_S, end + _MARGIN_S)
        clear = path.seconds[rows][path.confidences[rows] >= limits.confidence]
        if not len(clear):
            return start, end
        is_gap = np.diff(clear) > limits.step
        gap_starts, gap_ends = clear[:-1][is_gap], clear[1:][is_gap]
        first = max(first, clear[0], *gap_ends[gap_ends <= start])
        last = min(last, clear[-1], *gap_starts[gap_starts >= end])
    return (first, last) if first < last else (start, end)


def _fault(path: HandPath, start: float, end: float, limits: _Limits) -> str:
    """What is wrong with one hand from `start` to `end`, or an empty string."""
    rows = path.rows(start, end)
    seconds = path.seconds[rows]
    hand = f"the {path.side} hand"
    bounds = np.array([start, *seconds, end])
    steps = np.diff(bounds)
    if steps.max() > limits.step:
        lost_at = bounds[steps.argmax()]
        return f"gap: {hand} is not seen for {steps.max():.2f} s from {lost_at:.2f} s"
    if len(changes := np.flatnonzero(np.diff(path.track_ids[rows]))):
        return f"change of id: {hand} is another track from {seconds[changes[0] + 1]:.2f} s"
    for run in runs_of(path.confidences[rows] < limits.confidence):
        first, last = seconds[run][[0, -1]]
        if last - first >= _LONGEST_DOUBT_S:
            return (
                f"doubtful: {hand}'s confidence is under {limits.confidence:g} "
                f"from {first:.2f} to {last:.2f} s"
            )
    return ""
