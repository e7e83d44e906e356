"""Measures how well the depth bears out an object's pose. Poses are 3 x 4, as in `points`."""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import Vector, dot, minus, norm, vector_at
from ipnet_ros.log_odds import probability
from ipnet_ros.objects.points import nearest_to, placed
from ipnet_ros.objects.surface import Surface
from ipnet_ros.objects.view import View, offset_to_occluder, pixel_of, point_of

# A measured point is on the surface within so many times the view's noise: along the surface's
# normal, and along the ray.
_NORMAL_TOLERANCE, _RAY_TOLERANCE = 1.5, 4
# A measured point up to this far outside the object sticks out of it.
_OVERHANG_M = 0.015
_OVERHANG_SECTORS, _OUTLINE_SECTORS = 12, 24
# With overhang in a larger share of the directions, the object is a patch of a wall or table.
_MOST_SURROUNDED = 0.6
# The outline is seen where the depth ends within this distance of it, with a step this deep.
_OUTLINE_TOLERANCE_M, _OUTLINE_STEP_M = 0.008, 0.02
# A hole may be a dark or shiny patch, so it counts for less against a pose than free space does.
_HOLE_COST = 0.3
# From `benchmarks/object_pose.py --fit --scenes 33`.
_CUE_WEIGHTS, _BIAS = (13.47, -0.93, -0.98, 4.31), -17.82


class Cues(NamedTuple):
    """The inputs of the logistic regression that gives the confidence."""

    closeness: float  # 0 to 1
    log_share_missing: float
    log_share_sticking_out: float
    outline_seen: float  # 0 to 1


class Evidence(NamedTuple):
    """Areas are in square metres, as the camera sees them."""

    silhouette: float  # all that the object would cover
    inliers: float  # measured where the surface is, and not on a hand
    matched: float  # the same, but each part counts for less the farther off it is
    clear: float  # the part of `inliers` that is well clear of the hands
    seen_through: float  # the camera sees past the object
    holes: float  # nothing is measured there, or close by
    overhang: float  # measured just outside the object, and well clear of the hands
    # Shares of the directions about the object in the image:
    surrounded: float  # those that have some overhang
    outline_seen: float  # those in which the measured surface ends where the object does

    @property
    def score(self) -> float:
        """Ranks the poses of one object; higher is better."""
        return self.matched - self.seen_through - _HOLE_COST * self.holes - self.overhang

    @property
    def cues(self) -> Cues:
        inliers = self.inliers + 1e-5
        return Cues(
            closeness=self.matched / inliers,
            log_share_missing=math.log((self.seen_through + self.holes) / inliers + 0.02),
            log_share_sticking_out=math.log(self.overhang / inliers + 0.02),
            outline_seen=self.outline_seen,
        )

    @property
    def confidence(self) -> float:
        """The probability that the depth shows this object, and not something else."""
        if self.surrounded > _MOST_SURROUNDED:
            return 0.0
        return probability(_BIAS + float(np.dot(_CUE_WEIGHTS, self.cues)))


@kernel
def evidence(pose: np.ndarray, surface: Surface, view: View, count: int) -> Evidence:
    """Compares the first `count` points of the surface, at `pose`, with the view."""
    silhouette = inliers = matched = clear = seen_through = holes = 0.0
    is_inlier = np.zeros(count, np.bool_)
    for index in range(count):
        point, normal, facing = placed(pose, surface, index)
        if facing <= 0:
            continue
        area = surface.area / count * facing
        row, column = pixel_of(view.focal, point)
        z = view.depth[row, column]
        measured = point_of(view.focal, row, column, z)
        gap = abs(dot(minus(measured, point), normal)) / view.noise
        if z == 0:
            # Sensors leave holes along every edge.
            if not _is_beside_occluder(view, row, column, point[2] + 2 * view.noise, 2):
                holes += area
        elif gap < _NORMAL_TOLERANCE and abs(z - point[2]) < _RAY_TOLERANCE * view.noise:
            if not view.is_hand[row, column]:
                is_inlier[index] = True
                inliers += area
                matched += area * math.exp(-gap * gap)
            if not view.may_be_hand[row, column]:
                clear += area
        elif z > point[2]:
            # An edge is only good to a pixel.
            if not _is_beside_occluder(view, row, column, point[2] + view.noise, 1):
                seen_through += area
        elif _distance(pose, surface, measured) < _NORMAL_TOLERANCE * view.noise:
            continue  # Another part of the object hides this one.
        silhouette += area

    overhang, surrounded = _overhang(pose, surface, view, count)
    outline_seen = _share_of_outline_seen(pose, surface, view, is_inlier)
    return Evidence(
        silhouette, inliers, matched, clear, seen_through, holes, overhang, surrounded, outline_seen
    )


@kernel
def _overhang(pose: np.ndarray, surface: Surface, view: View, count: int) -> tuple[float, float]:
    """`Evidence.overhang` and `Evidence.surrounded`, from `count` of the measured points."""
    count = min(count, len(view.points))
    areas = np.zeros(_OVERHANG_SECTORS)
    for index in range(count):
        measured = vector_at(view.points, index)
        if view.may_be_hand[pixel_of(view.focal, measured)]:
            continue
        outside = _distance(pose, surface, measured) - _NORMAL_TOLERANCE * view.noise
        if 0 < outside < _OVERHANG_M:
            right, down = _offset_in_image(pose, measured)
            areas[_sector(right, down, _OVERHANG_SECTORS)] += view.area / count
    return areas.sum(), (areas > _OVERHANG_M**2 / 3).mean()


@kernel
def _share_of_outline_seen(
    pose: np.ndarray, surface: Surface, view: View, is_inlier: np.ndarray
) -> float:
    """The share of directions in which inliers reach the object's outline, and the depth ends.

    A patch of one object fits many others, whose remainder may hide behind the hand. It takes the
    outline to tell them apart.
    """
    outline_radii = np.zeros(_OUTLINE_SECTORS)
    inlier_radii = np.zeros(_OUTLINE_SECTORS)
    outermost = np.zeros(_OUTLINE_SECTORS, np.int64)
    for index in range(len(is_inlier)):
        right, down = _offset_in_image(pose, placed(pose, surface, index)[0])
        radius = math.sqrt(right * right + down * down)
        sector = _sector(right, down, _OUTLINE_SECTORS)
        if radius > outline_radii[sector]:
            outline_radii[sector] = radius
            outermost[sector] = index
        if is_inlier[index]:
            inlier_radii[sector] = max(inlier_radii[sector], radius)

    seen = 0
    for sector in range(_OUTLINE_SECTORS):
        radius = outline_radii[sector]
        if inlier_radii[sector] <= max(radius - _OUTLINE_TOLERANCE_M, 0.0):
            continue
        x, y, z = point = placed(pose, surface, outermost[sector])[0]
        right, down = _offset_in_image(pose, point)
        outwards = _OUTLINE_TOLERANCE_M / radius
        beyond = view.depth[pixel_of(view.focal, (x + outwards * right, y + outwards * down, z))]
        seen += beyond == 0 or beyond > z + _OUTLINE_STEP_M
    return seen / _OUTLINE_SECTORS


@kernel
def _offset_in_image(pose: np.ndarray, point: Vector) -> tuple[float, float]:
    """How far right of and below the object's centre `point` appears, in metres at its depth."""
    scale = pose[2, 3] / max(point[2], 1e-3)
    return point[0] * scale - pose[0, 3], point[1] * scale - pose[1, 3]


@kernel
def _sector(right: float, down: float, sector_count: int) -> int:
    return int((math.atan2(down, right) / math.tau + 1) * sector_count) % sector_count


@kernel
def _is_beside_occluder(view: View, row: int, column: int, z: float, pixels: int) -> bool:
    """Whether something nearer than `z` is measured within so many pixels, on one side."""
    down, right = offset_to_occluder(view, row, column, z)
    return 0 < max(abs(down), abs(right)) <= pixels


@kernel
def _distance(pose: np.ndarray, surface: Surface, point: Vector) -> float:
    """From `point` to the object's surface; infinite if that is far."""
    index = nearest_to(pose, surface, point)
    if index < 0:
        return np.inf
    return norm(minus(point, placed(pose, surface, index)[0]))
