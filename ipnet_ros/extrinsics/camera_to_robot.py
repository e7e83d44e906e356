"""A fixed camera's pose in a robot's frame, from a hand that pinched the tool's tip at rest."""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.extrinsics.hand_path import (
    LEAST_SPREAD_M,
    CalibrationError,
    HandPath,
    HandPaths,
    spread_of,
)
from ipnet_ros.geometry.rotations import align
from ipnet_ros.geometry.transforms import rigid_transform, transform_points
from ipnet_ros.hand.measures import PINCH_OPENS
from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP

_FEWEST_PLACES = 5
_SHORTEST_REST_S = 0.6
_LONGEST_DROPOUT_S = 0.3
_REST_RADIUS_M = 0.015
_LEAST_PLACE_DISTANCE_M = 0.04
# A place is left out if the others' fit misses it by this much, and by this many times what that
# fit misses them by: the hand was then elsewhere, or its fingertips were misread.
_OUTLIER_M, _OUTLIER_RATIO = 0.01, 4.0
_MOST_HELD_OUT_ERROR_M = 0.025


class ToolPositions(NamedTuple):
    """Where the tool's tip was, in the robot's frame."""

    positions: np.ndarray  # (n, 3) metres
    stamps: np.ndarray | None = None  # (n,) on the cameras' clock; without, one row for each pinch


class RobotFit(NamedTuple):
    robot_from_camera: np.ndarray  # 4 x 4
    places: int  # that the fit used
    places_left_out: int
    spread: float  # metres by which the places leave a straight line
    held_out_error: float  # metres by which a place is missed by the fit to the others, on average


class _Pinch(NamedTuple):
    stamps: list[float]
    points: list[np.ndarray]  # midway between the fingertips

    @property
    def place(self) -> np.ndarray:
        return np.median(self.points, axis=0)


def fit_robot(paths: HandPaths, tool: ToolPositions) -> RobotFit:
    """Fits the pose, or raises `CalibrationError` if the pinches do not determine it."""
    # The other hand may rest in view, with its fingers together.
    pinches = max(map(_pinches, paths.values()), key=len)
    seen, known = _matched(pinches, tool)
    _check_places(known)
    found = len(known)
    while (outlier := _outlier(seen, known)) is not None:
        seen, known = np.delete(seen, outlier, axis=0), np.delete(known, outlier, axis=0)
    _check_places(known)

    held_out_error = float(np.diag(_misses(seen, known)).mean())
    if held_out_error > _MOST_HELD_OUT_ERROR_M:
        raise CalibrationError(
            f"the pinches miss the tool's positions by {1000 * held_out_error:.0f} mm; check that "
            "those are in metres, and of the very point that was pinched, and that no camera moved"
        )
    return RobotFit(
        robot_from_camera=_rigid_fit(seen, known),
        places=len(known),
        places_left_out=found - len(known),
        spread=spread_of(known),
        held_out_error=held_out_error,
    )


def _pinches(path: HandPath) -> list[_Pinch]:
    """Each time that the fingertips rested together, in order. Rests at one place are joined."""
    thumbs, indices = path.joints[:, THUMB_TIP], path.joints[:, INDEX_TIP]
    is_pinching = np.linalg.norm(thumbs - indices, axis=1) < PINCH_OPENS
    rests: list[_Pinch] = []
    for stamp, point in zip(
        path.stamps[is_pinching], (thumbs + indices)[is_pinching] / 2, strict=True
    ):
        is_soon = rests and stamp - rests[-1].stamps[-1] <= _LONGEST_DROPOUT_S
        if not (is_soon and math.dist(point, rests[-1].place) < _REST_RADIUS_M):
            rests.append(_Pinch([], []))
        rests[-1].stamps.append(stamp)
        rests[-1].points.append(point)

    pinches: list[_Pinch] = []
    for rest in rests:
        if rest.stamps[-1] - rest.stamps[0] < _SHORTEST_REST_S:
            continue
        if pinches and math.dist(rest.place, pinches[-1].place) < _LEAST_PLACE_DISTANCE_M:
            pinches[-1].stamps.extend(rest.stamps)
            pinches[-1].points.extend(rest.points)
        else:
            pinches.append(rest)
    return pinches


def _matched(pinches: list[_Pinch], tool: ToolPositions) -> tuple[np.ndarray, np.ndarray]:
    """The pinches' places (n, 3) in the camera's frame, and the tool's at the same times."""
    if tool.stamps is None:
        if len(pinches) != len(tool.positions):
            times = ", ".join(f"{pinch.stamps[0]:.1f}" for pinch in pinches)
            raise CalibrationError(
                f"there are {len(tool.positions)} tool positions, but the hand pinched at "
                f"{len(pinches)} places (at the stamps {times or 'none'}); give a row for each"
            )
        return np.array([pinch.place for pinch in pinches]), tool.positions
    seen, known = [], []
    for pinch in pinches:
        during = (tool.stamps >= pinch.stamps[0]) & (tool.stamps <= pinch.stamps[-1])
        if during.any():
            seen.append(pinch.place)
            known.append(np.median(tool.positions[during], axis=0))
    if len(known) < _FEWEST_PLACES <= len(pinches):
        raise CalibrationError(
            f"the tool has a position during only {len(known)} of the {len(pinches)} pinches; "
            "its stamps must be seconds on the images' clock"
        )
    return np.array(seen), np.array(known)


def _check_places(known: np.ndarray) -> None:
    distinct = sum(
        all(math.dist(place, earlier) >= _LEAST_PLACE_DISTANCE_M for earlier in known[:number])
        for number, place in enumerate(known)
    )
    if distinct < _FEWEST_PLACES:
        raise CalibrationError(
            f"the tool was pinched at {distinct} different places, not {_FEWEST_PLACES} or more; "
            "hold each pinch still for a second or two, with the fingertips in the camera's sight"
        )
    # No single place may be all that fixes the rotation, as nothing could then check it.
    spread = min(spread_of(np.delete(known, number, axis=0)) for number in range(len(known)))
    if spread < LEAST_SPREAD_M:
        raise CalibrationError(
            "the places lie nearly on a straight line, which leaves the rotation open; "
            "spread them over 20 cm or more in each direction"
        )


def _outlier(seen: np.ndarray, known: np.ndarray) -> int | None:
    """The place without which the others fit best, if it is far from that fit and can be spared."""
    count = len(known)
    if count <= _FEWEST_PLACES:
        return None
    misses = _misses(seen, known)
    others_miss = (misses.sum(axis=1) - np.diag(misses)) / (count - 1)
    suspect = int(others_miss.argmin())
    usual_miss = np.median(np.delete(misses[suspect], suspect))
    is_outlier = misses[suspect, suspect] > max(_OUTLIER_M, _OUTLIER_RATIO * usual_miss)
    return suspect if is_outlier else None


def _misses(seen: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(n, n): row i has each place's distance under the fit that leaves place i out."""
    fits = [
        _rigid_fit(np.delete(seen, number, axis=0), np.delete(known, number, axis=0))
        for number in range(len(known))
    ]
    return np.array([np.linalg.norm(transform_points(fit, seen) - known, axis=1) for fit in fits])


def _rigid_fit(seen: np.ndarray, known: np.ndarray) -> np.ndarray:
    points, targets = (np.ascontiguousarray(each, np.float64) for each in (seen, known))
    return rigid_transform(*align(points, targets, np.ones(len(known))))
