"""Fits an object's pose to the depth: a grid search over shifts, and robust point-to-plane ICP.

Both keep the object out of free space, which is whatever the camera sees through. Poses are
3 x 4, as in `objects.points`, and `count` is how many of the surface's points to use.
"""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.linear import cholesky_solve
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.geometry.vectors import Vector, cross, divided, dot, minus, norm, turned, vector_at
from ipnet_ros.objects.points import nearest_to, placed, translation_of
from ipnet_ros.objects.surface import Surface
from ipnet_ros.objects.view import View, offset_to_occluder, pixel_of, point_of

# A surface that faces the camera with a smaller cosine than this is not reliably measured.
_LEAST_FACING = 0.1

# The grid: so many steps to either side across the image, and so many bins along the ray.
_SHIFT_M, _SHIFTS = 0.008, 4
_BIN_M, _BINS = 0.006, 17
# Against an area that matches: what one in the next bin earns, and one in free space costs.
_NEXT_BIN_SCORE, _FREE_SPACE_COST = 0.7, 0.7

# Rotations are solved for as the motion at this radius, so that all six unknowns are in metres.
_LEVER_M = 0.06
_DAMPING = 0.02
_FREE_SPACE_WEIGHT = 2.0
# A measured point that is this much farther from its match than from its plane lies beside it.
_BESIDE_M = 0.005
_MOST_TURNED_AWAY = -0.4  # The least cosine of a surface that a measured point may still match.


class _NormalEquations(NamedTuple):
    """Over a rotation and then a translation: `hessian @ step = right_side`."""

    hessian: np.ndarray  # (6, 6); only the lower triangle is filled in
    right_side: np.ndarray  # (6,)


@kernel
def best_shift(
    pose: np.ndarray, surface: Surface, view: View, count: int
) -> tuple[float, np.ndarray]:
    """Tries every shift on a grid. Returns the best score, and the pose that has it.

    The score rises with the area that lies on the depth, and falls with that in free space.
    """
    distance = pose[2, 3]
    step_px = max(round(_SHIFT_M * view.focal / distance), 1)
    areas, hand_areas = _gap_histograms(pose, surface, view, count, step_px)

    best_score = -np.inf
    right = down = forward = 0
    for i in range(len(areas)):
        for j in range(len(areas)):
            in_free_space = 0.0
            for k in range(_BINS - 2, 1, -1):
                in_free_space += areas[i, j, k + 2]
                score = -_FREE_SPACE_COST * in_free_space
                for near in range(k - 1, k + 2):
                    matching = areas[i, j, near] - hand_areas[i, j, near]
                    score += matching * (1.0 if near == k else _NEXT_BIN_SCORE)
                if score > best_score:
                    best_score = score
                    right, down, forward = j - _SHIFTS, i - _SHIFTS, k - _BINS // 2

    shifted = pose.copy()
    shifted[0, 3] += right * step_px * distance / view.focal
    shifted[1, 3] += down * step_px * distance / view.focal
    shifted[2, 3] += forward * _BIN_M
    return best_score, shifted


@kernel
def _gap_histograms(
    pose: np.ndarray, surface: Surface, view: View, count: int, step_px: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each shift across the image, how much area lies how far in front of the depth.

    Returns (rows, columns, bins) for all pixels, and for the hands' alone. The last bin takes
    everything beyond it.
    """
    depth, is_hand = view.depth, view.is_hand
    last = len(depth) - 1
    side = 2 * _SHIFTS + 1
    areas = np.zeros((side, side, _BINS + 1))
    hand_areas = np.zeros((side, side, _BINS + 1))
    for index in range(count):
        point, _, facing = placed(pose, surface, index)
        if facing < _LEAST_FACING:
            continue
        own_row, own_column = pixel_of(view.focal, point)
        for i in range(side):
            row = min(max(own_row + (i - _SHIFTS) * step_px, 0), last)
            for j in range(side):
                column = min(max(own_column + (j - _SHIFTS) * step_px, 0), last)
                gap = depth[row, column] - point[2]
                k = int(min(max(gap * (1 / _BIN_M) + _BINS / 2, 0), _BINS))
                areas[i, j, k] += facing
                hand_areas[i, j, k] += facing * is_hand[row, column]
    return areas, hand_areas


@kernel
def refine(
    pose: np.ndarray, surface: Surface, view: View, scales: np.ndarray, count: int
) -> np.ndarray:
    """The pose after one Gauss-Newton step of ICP for each of `scales`.

    A scale is the distance in metres at which a match has about half its weight.
    """
    pose = pose.copy()
    turn = np.empty((3, 3))
    for scale in scales:
        system = _NormalEquations(np.zeros((6, 6)), np.zeros(6))
        _match_surface_to_depth(system, pose, surface, view, scale, count)
        _match_depth_to_surface(system, pose, surface, view, scale, count)
        hessian = system.hessian
        damping = _DAMPING * (hessian[3, 3] + hessian[4, 4] + hessian[5, 5]) + 1e-9
        for i in range(6):
            hessian[i, i] += damping
        step = cholesky_solve(hessian, system.right_side)

        arc = norm((step[0], step[1], step[2])) + 1e-12
        turn_about(step[0] / arc, step[1] / arc, step[2] / arc, arc / _LEVER_M, turn)
        for j in range(3):
            pose[0, j], pose[1, j], pose[2, j] = turned(turn, (pose[0, j], pose[1, j], pose[2, j]))
            pose[j, 3] += step[3 + j]
    return pose


@kernel
def _match_surface_to_depth(
    system: _NormalEquations,
    pose: np.ndarray,
    surface: Surface,
    view: View,
    scale: float,
    count: int,
) -> None:
    """Pulls each surface point onto the depth at its pixel, and sideways out of free space."""
    area = surface.area / count
    for index in range(count):
        point, normal, facing = placed(pose, surface, index)
        if facing < _LEAST_FACING:
            continue
        row, column = pixel_of(view.focal, point)
        z = view.depth[row, column]
        free_beyond = point[2] + 2 * scale
        if z > free_beyond:
            down, right = offset_to_occluder(view, row, column, free_beyond)
            pixels = math.sqrt(down * down + right * right)
            if pixels > 0:
                gap = (pixels - 0.5) * point[2] / view.focal
                weight = _FREE_SPACE_WEIGHT * area * facing * _tukey_weight(gap, 2 * scale)
                _add_match(system, pose, point, (right / pixels, down / pixels, 0.0), gap, weight)
        if z > 0 and not view.is_hand[row, column]:
            gap = dot(minus(point_of(view.focal, row, column, z), point), normal)
            weight = area * facing * _tukey_weight(z - point[2], 1.5 * scale)
            _add_match(system, pose, point, normal, gap, weight)


@kernel
def _match_depth_to_surface(
    system: _NormalEquations,
    pose: np.ndarray,
    surface: Surface,
    view: View,
    scale: float,
    count: int,
) -> None:
    """Pulls the nearest surface onto each measured point, also one that lies beside the object."""
    count = min(count, len(view.points))
    area = view.area / max(count, 1)
    for measured_index in range(count):
        measured = vector_at(view.points, measured_index)
        index = nearest_to(pose, surface, measured)
        if index < 0:
            continue
        point, normal, facing = placed(pose, surface, index)
        offset = minus(measured, point)
        distance = norm(offset)
        gap = dot(offset, normal)
        weight = area * _tukey_weight(distance, scale)
        if distance > _BESIDE_M + abs(gap):
            _add_match(system, pose, point, divided(offset, distance), distance, weight)
        elif facing >= _MOST_TURNED_AWAY:
            _add_match(system, pose, point, normal, gap, weight)


@kernel
def _add_match(
    system: _NormalEquations,
    pose: np.ndarray,
    point: Vector,
    direction: Vector,
    gap: float,
    weight: float,
) -> None:
    """Adds the equation that `point` should move `gap` metres along the unit `direction`."""
    lever = divided(minus(point, translation_of(pose)), _LEVER_M)
    jacobian = cross(lever, direction) + direction  # Joins the tuples.
    hessian, right_side = system
    for i in range(6):
        weighted = weight * jacobian[i]
        right_side[i] += weighted * gap
        for j in range(i + 1):
            hessian[i, j] += weighted * jacobian[j]


@kernel
def _tukey_weight(gap: float, scale: float) -> float:
    return max(1 - (gap / scale) ** 2 / 3, 0.0) ** 2
