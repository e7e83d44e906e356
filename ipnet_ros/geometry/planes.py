"""Planes, and the search for the largest one among measured points. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.vectors import unit

_SCORED_POINTS_PER_TRIAL, _REFITS = 10, 3
_LEAST_SHARE, _FEWEST_POINTS = 0.25, 200  # that lie on the plane


class Plane(NamedTuple):
    normal: np.ndarray  # (3,) of length 1
    offset: float  # how far along the normal the plane is from the origin

    def heights(self, points: np.ndarray) -> np.ndarray:
        """How far (...) points (..., 3) are from the plane, along its normal."""
        return points @ self.normal - self.offset

    def flipped(self) -> "Plane":
        return Plane(-self.normal, -self.offset)

    def transformed(self, target_from_source: np.ndarray) -> "Plane":
        normal = target_from_source[:3, :3] @ self.normal
        return Plane(normal, self.offset + float(normal @ target_from_source[:3, 3]))


def largest_plane(points: np.ndarray, tolerance: float, trials: int) -> Plane | None:
    """The plane with most of `points` (N, 3) within `tolerance` of it, by RANSAC.

    Returns None if no plane holds a quarter of them. The normal may point either way.
    """
    if len(points) < _FEWEST_POINTS:
        return None
    rng = np.random.default_rng(0)
    first, second, third = rng.choice(points, (3, trials))
    normals = unit(np.cross(second - first, third - first), epsilon=1e-12)
    offsets = (normals * first).sum(axis=1)
    heights = rng.choice(points, _SCORED_POINTS_PER_TRIAL * trials) @ normals.T - offsets
    # Three points in a line give no plane, but a normal of zero that every point would fit.
    votes = (np.abs(heights) < tolerance).sum(axis=0) * normals.any(axis=1)
    plane = Plane(normals[votes.argmax()], offsets[votes.argmax()])

    for _ in range(_REFITS):
        on_plane = points[np.abs(plane.heights(points)) < tolerance]
        if len(on_plane) < max(_LEAST_SHARE * len(points), _FEWEST_POINTS):
            return None
        normal = np.linalg.eigh(np.cov(on_plane.T))[1][:, 0]
        plane = Plane(normal, float(normal @ on_plane.mean(axis=0)))
    return plane
