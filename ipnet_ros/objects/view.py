"""The depth about an object, through a virtual camera that looks at it, with the hands marked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Lens, project_point
from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.hand.skeleton import BONES, WRIST, wrist_to_knuckle
from ipnet_ros.hand.state import HandState

_SIDE = 96
_MOST_POINTS = 1200
_NOISE_M = 0.003  # at the lens; twice that at 1 m
_HAND_ERROR_M = 0.014
_UP = np.array([0.0, -1.0, 0.0])
_AROUND = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_STEPS_OUT = np.array([1, 2, 3, 5, 8, 12])


def _flesh() -> tuple[np.ndarray, np.ndarray]:
    """Spheres along the bones and the forearm, as weights on the joints, and radii that allow for a pose's error."""
    joint = np.eye(len(BONES) + 1)
    spheres = [
        (
            joint[parent] + share * (joint[child] - joint[parent]),
            0.019 if parent == WRIST or child < 3 else 0.0125,
        )
        for parent, child in BONES
        for share in ((0.25, 0.5, 0.75, 1.0) if parent == WRIST else (0.4, 0.85))
    ]
    spheres += [
        (joint[WRIST] - share * wrist_to_knuckle(joint), 0.036) for share in (0.0, 0.3, 0.6)
    ]
    return np.array([weights for weights, _ in spheres]), np.array(
        [radius for _, radius in spheres]
    )


_FLESH_WEIGHTS, _FLESH_RADII = _flesh()


class View(NamedTuple):
    depth: np.ndarray  # (side, side); 0 where there is no measurement
    is_hand: np.ndarray
    may_be_hand: np.ndarray  # if its pose is somewhat off
    focal: float
    points: np.ndarray  # an even choice of the measured points that are near and not on a hand
    area: float  # what they stand for, square to the ray
    noise: float  # how far off a surface its points may lie


def view_of(
    frame: DepthFrame, centre: np.ndarray, reach: float, hands: Sequence[HandState]
) -> tuple[View, np.ndarray]:
    """Of the ball of radius `reach` about `centre`; and the virtual camera's axes as columns."""
    axes, distance = look_along(np.array(centre), _UP), math.hypot(*centre)
    focal = _SIDE / 2 * math.sqrt(max(distance**2 - reach**2, reach**2 / 2)) / reach
    indices, forward = _source_pixels(frame.intrinsics.lens, frame.width, frame.height, axes, focal)
    depth = frame.metres_at(indices) / forward
    off_the_hands = np.full(depth.shape, np.inf)
    for hand in hands:
        _lower_to_spheres(
            off_the_hands, depth, focal, _FLESH_WEIGHTS @ hand.joints @ axes, _FLESH_RADII
        )
    is_hand, may_be_hand = off_the_hands < 0, off_the_hands < _HAND_ERROR_M
    points = _points_near(depth, is_hand, focal, distance, reach)
    count = min(len(points), _MOST_POINTS)
    # In this order, every run from the first covers the view evenly.
    chosen = (np.arange(count) * 0.6180339887 % 1 * len(points)).astype(int)
    area = (distance / focal) ** 2 * len(points)
    return View(
        depth, is_hand, may_be_hand, focal, points[chosen], area, _NOISE_M * (1 + distance**2)
    ), axes


@kernel
def pixel_of(focal: float, x: float, y: float, z: float) -> tuple[int, int]:
    """Row and column; beyond the view, those of its edge."""
    scale = focal / max(z, 1e-3)
    return int(min(max(y * scale + _SIDE / 2, 0), _SIDE - 1)), int(
        min(max(x * scale + _SIDE / 2, 0), _SIDE - 1)
    )


@kernel
def point_of(focal: float, row: int, column: int, z: float) -> tuple[float, float, float]:
    return (column + 0.5 - _SIDE / 2) / focal * z, (row + 0.5 - _SIDE / 2) / focal * z, z


@kernel
def way_out(view: View, row: int, column: int, z: float) -> tuple[float, float]:
    """Rows and columns to the nearest pixels that do not see past depth z."""
    last = len(view.depth) - 1
    for step in _STEPS_OUT:
        down = right = found = 0
        for k in range(len(_AROUND)):
            r, c = (
                min(max(row + step * _AROUND[k, 0], 0), last),
                min(max(column + step * _AROUND[k, 1], 0), last),
            )
            if 0 < view.depth[r, c] < z:
                down, right, found = down + r - row, right + c - column, found + 1
        if found:
            return down / found, right / found
    return 0.0, 0.0


@kernel
def _source_pixels(
    lens: Lens, width: int, height: int, axes: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's index in the image, and the real camera's z per unit of the virtual one's."""
    indices, forward = np.empty((_SIDE, _SIDE), np.int64), np.empty((_SIDE, _SIDE))
    for row in range(_SIDE):
        for column in range(_SIDE):
            a, b, _ = point_of(focal, row, column, 1.0)
            z = forward[row, column] = max(axes[2, 0] * a + axes[2, 1] * b + axes[2, 2], 1e-3)
            x, y = (
                axes[0, 0] * a + axes[0, 1] * b + axes[0, 2],
                axes[1, 0] * a + axes[1, 1] * b + axes[1, 2],
            )
            u, v = project_point(lens, x, y, z)
            inside = (u >= -0.5) & (u < width - 0.5) & (v >= -0.5) & (v < height - 0.5)
            indices[row, column] = int(v + 0.5) * width + int(u + 0.5) if inside else -1
    return indices, forward


@kernel
def _lower_to_spheres(
    distances: np.ndarray, depth: np.ndarray, focal: float, centres: np.ndarray, radii: np.ndarray
) -> None:
    for n in range(len(radii)):
        x, y, z, radius = centres[n, 0], centres[n, 1], centres[n, 2], radii[n] + _HAND_ERROR_M
        top, left = pixel_of(focal, x - radius, y - radius, z)
        bottom, right = pixel_of(focal, x + radius, y + radius, z)
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                a, b, c = point_of(focal, row, column, depth[row, column])
                distance = math.sqrt((a - x) ** 2 + (b - y) ** 2 + (c - z) ** 2) - radii[n]
                distances[row, column] = min(distances[row, column], distance)


@kernel
def _points_near(
    depth: np.ndarray, is_hand: np.ndarray, focal: float, distance: float, reach: float
) -> np.ndarray:
    points, count = np.empty((depth.size, 3)), 0
    for row in range(_SIDE):
        for column in range(_SIDE):
            x, y, z = point_of(focal, row, column, depth[row, column])
            if (
                z > 0
                and not is_hand[row, column]
                and x * x + y * y + (z - distance) ** 2 < reach**2
            ):
                points[count, 0], points[count, 1], points[count, 2] = x, y, z
                count += 1
    return points[:count]
