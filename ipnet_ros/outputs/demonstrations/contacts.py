"""Finds where a hand took a thing or left one, by what changed at its fingertips.

The pose network cannot tell whether a hand holds something while the fingers hide the thumb. A
recording can: the hand pauses, and afterwards a surface at that place has gone, or is new.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import centre_of
from ipnet_ros.outputs.demonstrations.resampling import runs_of
from ipnet_ros.outputs.demonstrations.sightings import Sighting, hands_at
from ipnet_ros.sources.source import Frame

PAUSE_SPEED = 0.08  # metres a second
_STANDSTILL_SPEED = 0.02  # above the least speed of a pause
_WATCHED_S = 1.5  # before and after a pause
_SAME_PLACE_M = 0.08  # Another pause this near may have changed the place too.
_PATCH = np.mgrid[-3:4, -3:4, 0:1].reshape(3, -1).T * 0.005  # metres across the line of sight
_HAND_CLEARANCE_M = 0.035  # A joint nearer than this to the line of sight may hide the place.
_FEWEST_FRAMES = 3
_LEAST_CHANGE_M = 0.015
# Where the thing's surface may be, along the line of sight from the point between the fingertips.
_SURFACE_RANGE_M = (-0.1, 0.015)


class Contact(NamedTuple):
    """A hand stood still from `start` to `end` seconds, and took a thing or else left one."""

    track_id: int
    start: float
    end: float
    is_pick: bool


@dataclass
class _Pause:
    track_id: int
    start: float
    end: float
    place: np.ndarray  # (3,) between the fingertips
    watched_from: float = 0.0
    watched_until: float = 0.0
    # For each clear frame, how far behind the place the patch's surfaces are.
    before: list[np.ndarray] = field(default_factory=list)
    after: list[np.ndarray] = field(default_factory=list)


def find_contacts(
    sightings: Sequence[Sighting], frames: Iterable[tuple[float, Frame]]
) -> list[Contact]:
    """`frames` are those of one camera, each with its seconds."""
    pauses = sorted(_pauses(sightings), key=lambda pause: pause.start)
    if not pauses:
        return []
    _set_watched_times(pauses)
    for seconds, frame in frames:
        for pause in pauses:
            is_before = pause.watched_from <= seconds < pause.start
            if is_before or pause.end < seconds <= pause.watched_until:
                joints = np.reshape([hand.joints for hand in hands_at(sightings, seconds)], (-1, 3))
                offsets = _surface_offsets(frame, pause.place, joints)
                if offsets is not None:
                    (pause.before if is_before else pause.after).append(offsets)
    return [contact for pause in pauses if (contact := _contact(pause))]


def _pauses(sightings: Sequence[Sighting]) -> Iterator[_Pause]:
    """Each time that a hand stops and goes on."""
    by_track = defaultdict(list)
    for sighting in sightings:
        by_track[sighting.hand.track_id].append(sighting)
    for track_id, track in by_track.items():
        if len(track) < _FEWEST_FRAMES:
            continue
        seconds = np.array([each.seconds for each in track])
        centres = np.array([centre_of(each.hand.joints) for each in track])
        speeds = np.linalg.norm(np.gradient(centres, seconds, axis=0), axis=1)
        for run in runs_of(speeds < PAUSE_SPEED):
            if run.start > 0 and run.stop < len(track):
                is_still = speeds[run] < speeds[run].min() + _STANDSTILL_SPEED
                first, last = run.start + np.flatnonzero(is_still)[[0, -1]]
                place = track[(first + last) // 2].hand.grasp_pose[:3, 3]
                yield _Pause(track_id, float(seconds[first]), float(seconds[last]), place)


def _set_watched_times(pauses: Sequence[_Pause]) -> None:
    starts, ends = np.array([(pause.start, pause.end) for pause in pauses]).T
    places = np.array([pause.place for pause in pauses])
    for pause in pauses:
        is_near = np.linalg.norm(places - pause.place, axis=1) < _SAME_PLACE_M
        earlier, later = (
            ends[is_near & (ends < pause.start)],
            starts[is_near & (starts > pause.end)],
        )
        pause.watched_from = earlier.max(initial=pause.start - _WATCHED_S)
        pause.watched_until = later.min(initial=pause.end + _WATCHED_S)


def _surface_offsets(frame: Frame, place: np.ndarray, joints: np.ndarray) -> np.ndarray | None:
    """How far behind `place` the surfaces of a patch round it are; NaN where none was measured.

    Returns None if the place is out of view, or if one of `joints` (N, 3) is in the way.
    """
    if frame.placement.camera_from_world is not None:
        place = transform_points(frame.placement.camera_from_world, place)
        joints = transform_points(frame.placement.camera_from_world, joints)
    image = frame.image
    pixels = np.rint(image.intrinsics.project(place + _PATCH))
    is_in_view = ((pixels >= 0) & (pixels < (image.width, image.height))).all()
    is_hidden = np.linalg.norm(np.cross(joints, unit(place)), axis=1) < _HAND_CLEARANCE_M
    if not is_in_view or is_hidden.any():
        return None
    columns, rows = pixels.astype(int).T
    depths = image.metres_at(rows * image.width + columns)
    return np.where(depths > 0, depths - place[2], np.nan)


def _contact(pause: _Pause) -> Contact | None:
    before, after = _background(pause.before), _background(pause.after)
    if before is None or after is None or abs(after - before) < _LEAST_CHANGE_M:
        return None
    nearest, farthest = _SURFACE_RANGE_M
    if not nearest < min(before, after) < farthest:
        return None
    return Contact(pause.track_id, pause.start, pause.end, is_pick=after > before)


def _background(offsets: Sequence[np.ndarray]) -> float | None:
    """The patch's offset when nothing passes in front of it, or None if it was hardly seen."""
    medians = [np.nanmedian(each) for each in offsets if np.isfinite(each).mean() > 0.3]
    return float(np.quantile(medians, 0.8)) if len(medians) >= _FEWEST_FRAMES else None
