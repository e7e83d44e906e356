"""Fits an object's pose to the depth: a grid of shifts, and robust point-to-plane ICP that keeps out of empty space."""

import math

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.objects.points import Vector, dot, less, nearest_to, placed, turned
from ipnet_ros.objects.surface import Surface
from ipnet_ros.objects.view import View, pixel_of, point_of, way_out

_DAMPING, _LEVER_M, _EMPTY_WEIGHT = 0.02, 0.06, 2.0
_BIN_M, _BINS, _SHIFT_M, _SHIFTS = 0.006, 17, 0.008, 4


@kernel
def best_shift(
    pose: np.ndarray, surface: Surface, view: View, count: int
) -> tuple[float, np.ndarray]:
    """Of all shifts on a grid, the pose that has most surface on the depth and least in empty space, and its merit."""
    step = max(round(_SHIFT_M * view.focal / pose[2, 3]), 1)
    depth, is_hand, last = view.depth, view.is_hand, len(view.depth) - 1
    side = 2 * _SHIFTS + 1
    # For each shift across the image, how much area lies how far before the depth; the last bin takes all beyond.
    gaps, on_hands = np.zeros((side, side, _BINS + 1)), np.zeros((side, side, _BINS + 1))
    for n in range(count):
        point, _, facing = placed(pose, surface, n)
        if facing < 0.1:
            continue
        row, column = pixel_of(view.focal, point[0], point[1], point[2])
        for i in range(side):
            r = min(max(row + (i - _SHIFTS) * step, 0), last)
            for j in range(side):
                c = min(max(column + (j - _SHIFTS) * step, 0), last)
                k = int(min(max((depth[r, c] - point[2]) * (1 / _BIN_M) + _BINS / 2, 0), _BINS))
                gaps[i, j, k] += facing
                on_hands[i, j, k] += facing * is_hand[r, c]
    best, shift = -np.inf, (0, 0, 0)
    for i in range(side):
        for j in range(side):
            empty = 0.0
            for k in range(_BINS - 2, 1, -1):
                empty += gaps[i, j, k + 2]
                merit = -0.7 * empty
                for b in range(k - 1, k + 2):
                    merit += (gaps[i, j, b] - on_hands[i, j, b]) * (1.0 if b == k else 0.7)
                if merit > best:
                    best, shift = merit, (j - _SHIFTS, i - _SHIFTS, k - _BINS // 2)
    pose = pose.copy()
    pose[0, 3] += shift[0] * step * pose[2, 3] / view.focal
    pose[1, 3] += shift[1] * step * pose[2, 3] / view.focal
    pose[2, 3] += shift[2] * _BIN_M
    return best, pose


@kernel
def refine(
    pose: np.ndarray, surface: Surface, view: View, scales: np.ndarray, count: int
) -> np.ndarray:
    """One Gauss-Newton step on `count` points for each scale, the distance at which a match counts for about half."""
    pose, turn = pose.copy(), np.empty((3, 3))
    for scale in scales:
        system = np.zeros((6, 7))
        _surface_to_depth(system, pose, surface, view, scale, count)
        _depth_to_surface(system, pose, surface, view, scale, count)
        step = _solved(system, _DAMPING * (system[3, 3] + system[4, 4] + system[5, 5]) + 1e-9)
        size = math.sqrt(step[0] ** 2 + step[1] ** 2 + step[2] ** 2) + 1e-12
        turn_about(step[0] / size, step[1] / size, step[2] / size, size / _LEVER_M, turn)
        before = pose[:, :3].T.copy()
        for j in range(3):
            pose[0, j], pose[1, j], pose[2, j] = turned(turn, before, j)
            pose[j, 3] += step[3 + j]
    return pose


@kernel
def _surface_to_depth(
    system: np.ndarray, pose: np.ndarray, surface: Surface, view: View, scale: float, count: int
) -> None:
    area = surface.area / count
    for n in range(count):
        point, normal, facing = placed(pose, surface, n)
        if facing < 0.1:
            continue
        row, column = pixel_of(view.focal, point[0], point[1], point[2])
        z = view.depth[row, column]
        if z > point[2] + 2 * scale:
            down, right = way_out(view, row, column, point[2] + 2 * scale)
            pixels = math.sqrt(down * down + right * right)
            if pixels > 0:
                gap = (pixels - 0.5) * point[2] / view.focal
                weight = _EMPTY_WEIGHT * area * facing * _robust(gap, 2 * scale)
                _pull(system, pose, point, (right / pixels, down / pixels, 0.0), gap, weight)
        if z > 0 and not view.is_hand[row, column]:
            gap = dot(less(point_of(view.focal, row, column, z), point), normal)
            _pull(
                system, pose, point, normal, gap, area * facing * _robust(z - point[2], 1.5 * scale)
            )


@kernel
def _depth_to_surface(
    system: np.ndarray, pose: np.ndarray, surface: Surface, view: View, scale: float, count: int
) -> None:
    """Draws the outline over measured points that lie beside it."""
    count = min(count, len(view.points))
    area = view.area / max(count, 1)
    for k in range(count):
        seen = (view.points[k, 0], view.points[k, 1], view.points[k, 2])
        n = nearest_to(pose, surface, seen)
        if n < 0:
            continue
        point, normal, facing = placed(pose, surface, n)
        offset = less(seen, point)
        gap, length = dot(offset, normal), math.sqrt(dot(offset, offset))
        if length > 0.005 + abs(gap):
            normal, gap = (offset[0] / length, offset[1] / length, offset[2] / length), length
        elif facing < -0.4:
            continue
        _pull(system, pose, point, normal, gap, area * _robust(length, scale))


@kernel
def _pull(
    system: np.ndarray, pose: np.ndarray, point: Vector, way: Vector, gap: float, weight: float
) -> None:
    """Asks that `point` go `gap` along the unit vector `way`."""
    x, y, z = (
        (point[0] - pose[0, 3]) / _LEVER_M,
        (point[1] - pose[1, 3]) / _LEVER_M,
        (point[2] - pose[2, 3]) / _LEVER_M,
    )
    row = (
        y * way[2] - z * way[1],
        z * way[0] - x * way[2],
        x * way[1] - y * way[0],
        way[0],
        way[1],
        way[2],
        gap,
    )
    for i in range(6):
        for j in range(i, 7):
            system[i, j] += weight * row[i] * row[j]


@kernel
def _robust(gap: float, scale: float) -> float:
    return max(1 - (gap / scale) ** 2 / 3, 0.0) ** 2


@kernel
def _solved(system: np.ndarray, damping: float) -> np.ndarray:
    """Elimination on the upper triangle; the last column is the right-hand side."""
    for i in range(6):
        system[i, i] += damping
        for j in range(i + 1, 6):
            for k in range(j, 7):
                system[j, k] -= system[i, j] / system[i, i] * system[i, k]
    step = system[:, 6].copy()
    for i in range(5, -1, -1):
        for j in range(i + 1, 6):
            step[i] -= system[i, j] * step[j]
        step[i] /= system[i, i]
    return step
