"""Finds the table that the hands work over, and a frame that stands on it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ipnet_ros.geometry.rotations import frame_along
from ipnet_ros.geometry.transforms import inverted, rigid_transform
from ipnet_ros.geometry.vectors import unit

_SEARCHED_M = 0.35  # around the hands. A wall or the floor is usually farther.
_THICKNESS_M = 0.008  # on either side of the plane
_TRIALS, _SCORED_POINTS, _REFITS = 200, 2000, 3
_LEAST_SHARE, _FEWEST_POINTS = 0.25, 200  # of the searched points that lie on the table
_DEEPEST_HAND_M = 0.02  # Most of the time, the hands are no lower than this under the table.


class Plane(NamedTuple):
    normal: np.ndarray  # (3,) upwards, of length 1
    offset: float  # how far along the normal the plane is from the origin

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Metres (...) of points (..., 3) above the plane."""
        return points @ self.normal - self.offset

    def transformed(self, target_from_source: np.ndarray) -> "Plane":
        normal = target_from_source[:3, :3] @ self.normal
        return Plane(normal, self.offset + float(normal @ target_from_source[:3, 3]))


def find_table(scene: np.ndarray, hands: np.ndarray) -> Plane | None:
    """The largest plane near the hands, by RANSAC, or None if there is none that they stay over.

    `scene` is measured points (N, 3), and `hands` the centres (M, 3) of the hands over time.
    """
    distances, _ = KDTree(hands).query(scene, distance_upper_bound=_SEARCHED_M)
    points = scene[np.isfinite(distances)].astype(np.float64)
    if len(points) < _FEWEST_POINTS:
        return None
    rng = np.random.default_rng(0)
    first, second, third = rng.choice(points, (3, _TRIALS))
    normals = unit(np.cross(second - first, third - first), epsilon=1e-12)
    offsets = (normals * first).sum(axis=1)
    heights = rng.choice(points, _SCORED_POINTS) @ normals.T - offsets
    # Three points in a line give no plane, but a normal of zero that every point would fit.
    votes = (np.abs(heights) < _THICKNESS_M).sum(axis=0) * normals.any(axis=1)
    plane = Plane(normals[votes.argmax()], offsets[votes.argmax()])

    for _ in range(_REFITS):
        on_plane = points[np.abs(plane.heights(points)) < _THICKNESS_M]
        if len(on_plane) < max(_LEAST_SHARE * len(points), _FEWEST_POINTS):
            return None
        centre = on_plane.mean(axis=0)
        normal = np.linalg.eigh(np.cov(on_plane.T)).eigenvectors[:, 0]
        normal *= np.copysign(1.0, np.median((hands - centre) @ normal))
        plane = Plane(normal, float(normal @ centre))
    return plane if np.quantile(plane.heights(hands), 0.2) > -_DEEPEST_HAND_M else None


def table_from_camera(table: Plane) -> np.ndarray:
    """The 4 x 4 into a frame on the table, which is given in the camera's optical frame.

    Its origin is under the camera, z is up, and x is the way that the camera faces.
    """
    # The optical axis alone gives no heading for a camera that looks straight down.
    ahead = np.array([0.0, -1.0, 1.0])
    level = ahead - table.normal * (ahead @ table.normal)
    return inverted(rigid_transform(frame_along(level, table.normal), table.offset * table.normal))
