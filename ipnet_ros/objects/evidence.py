"""How well the depth bears out an object's pose."""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.vectors import Vector, dot, minus, norm
from ipnet_ros.log_odds import probability
from ipnet_ros.objects.points import nearest_to, placed
from ipnet_ros.objects.surface import Surface
from ipnet_ros.objects.view import View, offset_to_occluder, pixel_of, point_of

_OVERHANG_M, _SECTORS, _MOST_SURROUNDED = 0.015, 12, 0.6
# From `benchmarks/object_pose.py --fit`.
_CUE_WEIGHTS, _BIAS = (1.64, 14.47, -1.07, -1.91), -16.94


class Evidence(NamedTuple):
    """Areas in square metres, as the camera sees them."""

    outline: float  # all that the object would cover
    near: float  # measured where the surface is, and not on a hand
    matched: float  # the same, but each part counts the less, the farther off it is
    clear: float  # the part of `near` that is well clear of the hands
    empty: float  # the camera sees through the object
    void: float  # nothing is measured there, or close by
    overhang: float  # measured just outside the object, and well clear of the hands
    surrounded: float  # not an area: the share of directions in the image that have some overhang

    @property
    def merit(self) -> float:
        """Ranks the poses of one object."""
        return self.matched - self.empty - 0.3 * self.void - self.overhang

    @property
    def cues(self) -> tuple[float, float, float, float]:
        """How much is seen, how well that fits, how much is missing, and how much sticks out."""
        near = self.near + 1e-5
        shares = (
            self.clear / (self.outline + 1e-5),
            (self.empty + self.void) / near,
            self.overhang / near,
        )
        seen, missing, sticking_out = (math.log(share + 0.02) for share in shares)
        return seen, self.matched / near, missing, sticking_out

    @property
    def confidence(self) -> float:
        if self.surrounded > _MOST_SURROUNDED:  # A box's side fits any wall or table.
            return 0.0
        return probability(
            _BIAS + sum(weight * cue for weight, cue in zip(_CUE_WEIGHTS, self.cues, strict=True))
        )


@kernel
def evidence(pose: np.ndarray, surface: Surface, view: View, count: int) -> Evidence:
    outline = near = matched = clear = empty = void = 0.0
    for n in range(count):
        point, normal, facing = placed(pose, surface, n)
        if facing <= 0:
            continue
        row, column = pixel_of(view.focal, point)
        z, area = view.depth[row, column], surface.area / count * facing
        seen = point_of(view.focal, row, column, z)
        gap = abs(dot(minus(seen, point), normal)) / view.noise
        if z == 0:
            down, right = offset_to_occluder(view, row, column, point[2] + 2 * view.noise)
            void += area * (not 0 < max(abs(down), abs(right)) <= 2)
        elif gap < 1.5 and abs(z - point[2]) < 4 * view.noise:
            near += area * (not view.is_hand[row, column])
            matched += area * (not view.is_hand[row, column]) * math.exp(-gap * gap)
            clear += area * (not view.may_be_hand[row, column])
        elif z > point[2]:
            down, right = offset_to_occluder(view, row, column, point[2] + view.noise)
            empty += area * (
                not 0 < max(abs(down), abs(right)) <= 1
            )  # An outline is only good to a pixel.
        elif _distance(pose, surface, seen) < 1.5 * view.noise:
            continue  # Behind another part of the object.
        outline += area
    count, sectors = min(count, len(view.points)), np.zeros(_SECTORS)
    for k in range(count):
        x, y, z = view.points[k, 0], view.points[k, 1], view.points[k, 2]
        if view.may_be_hand[pixel_of(view.focal, (x, y, z))]:
            continue
        if 0 < _distance(pose, surface, (x, y, z)) - 1.5 * view.noise < _OVERHANG_M:
            bearing = math.atan2(y / z - pose[1, 3] / pose[2, 3], x / z - pose[0, 3] / pose[2, 3])
            sectors[int((bearing / math.tau + 1) * _SECTORS) % _SECTORS] += view.area / count
    return Evidence(
        outline,
        near,
        matched,
        clear,
        empty,
        void,
        sectors.sum(),
        (sectors > _OVERHANG_M**2 / 3).mean(),
    )


@kernel
def _distance(pose: np.ndarray, surface: Surface, seen: Vector) -> float:
    n = nearest_to(pose, surface, seen)
    if n < 0:
        return np.inf
    offset = minus(seen, placed(pose, surface, n)[0])
    return norm(offset)
