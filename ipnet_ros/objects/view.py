"""The depth about an object, through a virtual camera that looks at it, with the hands marked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.crop import source_pixels
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.geometry.vectors import Vector, minus, norm, vector_at
from ipnet_ros.hand.skeleton import BONES, JOINT_COUNT, JOINT_NAMES, WRIST, wrist_to_knuckle
from ipnet_ros.hand.state import HandState

_SIDE = 96  # pixels
_MOST_POINTS = 1200
_NOISE_M = 0.003  # at the lens; twice that at 1 m
_HAND_ERROR_M = 0.014  # how far a tracked hand may be from the real one
_FINGER_RADIUS_M, _PALM_RADIUS_M, _FOREARM_RADIUS_M = 0.0125, 0.019, 0.036
_UP = np.array([0.0, -1.0, 0.0])
_DIRECTIONS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_SEARCH_RADII = np.array([1, 2, 3, 5, 8, 12])  # pixels
_GOLDEN_FRACTION = 0.6180339887


class View(NamedTuple):
    """Images are (side, side). Lengths are metres in the virtual camera's frame."""

    depth: np.ndarray  # 0 where there is no measurement
    is_hand: np.ndarray
    may_be_hand: np.ndarray  # is a hand if the hand's pose is somewhat off
    focal: float  # pixels
    points: np.ndarray  # (n, 3) a sample of the measured points that are near and not on a hand
    area: float  # that `points` stand for, square to the ray
    noise: float  # how far from a surface its measured points may lie


def _hand_spheres() -> tuple[np.ndarray, np.ndarray]:
    """Spheres that cover a hand and forearm: centres as weights (n, 21) on the joints; radii."""
    one_hot = np.eye(JOINT_COUNT)
    weights, radii = [], []
    for parent, child in BONES:
        is_in_palm = parent == WRIST or JOINT_NAMES[child] == "thumb_mcp"
        for share in (0.25, 0.5, 0.75, 1.0) if parent == WRIST else (0.4, 0.85):
            weights.append(one_hot[parent] + share * (one_hot[child] - one_hot[parent]))
            radii.append(_PALM_RADIUS_M if is_in_palm else _FINGER_RADIUS_M)
    for share in (0.0, 0.3, 0.6):
        weights.append(one_hot[WRIST] - share * wrist_to_knuckle(one_hot))
        radii.append(_FOREARM_RADIUS_M)
    return np.array(weights), np.array(radii)


_SPHERE_WEIGHTS, _SPHERE_RADII = _hand_spheres()


def view_of(
    frame: DepthFrame, centre: np.ndarray, reach: float, hands: Sequence[HandState]
) -> tuple[View, np.ndarray]:
    """The view of the ball of radius `reach` about `centre`, and its camera's axes as columns."""
    axes = look_along(np.array(centre), _UP)
    distance = math.hypot(*centre)
    # The ball's outline just fits, unless the camera is nearly inside it.
    relative_focal = math.sqrt(max(distance**2 - reach**2, reach**2 / 2)) / reach
    focal = _SIDE / 2 * relative_focal
    indices, z_ratios = source_pixels(
        frame.intrinsics.lens, frame.width, frame.height, axes, relative_focal, _SIDE
    )
    depth = frame.metres_at(indices) / z_ratios

    hand_distances = np.full(depth.shape, np.inf)
    for hand in hands:
        sphere_centres = _SPHERE_WEIGHTS @ hand.joints @ axes
        _lower_to_spheres(hand_distances, depth, focal, sphere_centres, _SPHERE_RADII)
    is_hand = hand_distances < 0

    points = _points_near(depth, is_hand, focal, distance, reach)
    # In golden-ratio order, the first few points cover the view evenly, however many are taken.
    shares = np.arange(min(len(points), _MOST_POINTS)) * _GOLDEN_FRACTION % 1
    view = View(
        depth=depth,
        is_hand=is_hand,
        may_be_hand=hand_distances < _HAND_ERROR_M,
        focal=focal,
        points=points[(shares * len(points)).astype(int)],
        area=(distance / focal) ** 2 * len(points),
        noise=_NOISE_M * (1 + distance**2),
    )
    return view, axes


@kernel
def pixel_of(focal: float, point: Vector) -> tuple[int, int]:
    """The row and column that show `point`, or the nearest ones on the view's edge."""
    x, y, z = point
    scale = focal / max(z, 1e-3)
    row = int(min(max(y * scale + _SIDE / 2, 0), _SIDE - 1))
    column = int(min(max(x * scale + _SIDE / 2, 0), _SIDE - 1))
    return row, column


@kernel
def point_of(focal: float, row: int, column: int, z: float) -> Vector:
    """The point at depth `z` that a pixel shows."""
    return (column + 0.5 - _SIDE / 2) / focal * z, (row + 0.5 - _SIDE / 2) / focal * z, z


@kernel
def offset_to_occluder(view: View, row: int, column: int, z: float) -> tuple[float, float]:
    """The mean rows and columns to the nearest pixels that measure less than `z`; else (0, 0)."""
    last = len(view.depth) - 1
    for radius in _SEARCH_RADII:
        down = right = found = 0
        for k in range(len(_DIRECTIONS)):
            other_row = min(max(row + radius * _DIRECTIONS[k, 0], 0), last)
            other_column = min(max(column + radius * _DIRECTIONS[k, 1], 0), last)
            if 0 < view.depth[other_row, other_column] < z:
                down += other_row - row
                right += other_column - column
                found += 1
        if found:
            return down / found, right / found
    return 0.0, 0.0


@kernel
def _lower_to_spheres(
    distances: np.ndarray, depth: np.ndarray, focal: float, centres: np.ndarray, radii: np.ndarray
) -> None:
    """Lowers `distances` near each sphere to the signed distance of the pixel's point from it."""
    for sphere in range(len(radii)):
        x, y, z = centre = vector_at(centres, sphere)
        reach = radii[sphere] + _HAND_ERROR_M
        top, left = pixel_of(focal, (x - reach, y - reach, z))
        bottom, right = pixel_of(focal, (x + reach, y + reach, z))
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                point = point_of(focal, row, column, depth[row, column])
                distance = norm(minus(point, centre)) - radii[sphere]
                distances[row, column] = min(distances[row, column], distance)


@kernel
def _points_near(
    depth: np.ndarray, is_hand: np.ndarray, focal: float, distance: float, reach: float
) -> np.ndarray:
    """The measured points (n, 3) within `reach` of (0, 0, `distance`) that are not on a hand."""
    points = np.empty((depth.size, 3))
    count = 0
    for row in range(_SIDE):
        for column in range(_SIDE):
            x, y, z = point_of(focal, row, column, depth[row, column])
            is_near = x * x + y * y + (z - distance) ** 2 < reach**2
            if z > 0 and is_near and not is_hand[row, column]:
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                count += 1
    return points[:count]
