"""Finds the table that the hands work over, and a frame that stands on it."""

import numpy as np
from scipy.spatial import KDTree

from ipnet_ros.geometry.planes import Plane, largest_plane
from ipnet_ros.geometry.rotations import frame_along
from ipnet_ros.geometry.transforms import inverted, rigid_transform

_SEARCHED_M = 0.35  # around the hands. A wall or the floor is usually farther.
_THICKNESS_M = 0.008  # on either side of the plane
_TRIALS = 200
_DEEPEST_HAND_M = 0.02  # Most of the time, the hands are no lower than this under the table.


def find_table(scene: np.ndarray, hands: np.ndarray) -> Plane | None:
    """The largest plane near the hands, facing up, or None if there is none that they stay over.

    `scene` is measured points (N, 3), and `hands` the centres (M, 3) of the hands over time.
    """
    distances, _ = KDTree(hands).query(scene, distance_upper_bound=_SEARCHED_M)
    points = scene[np.isfinite(distances)].astype(np.float64)
    plane = largest_plane(points, _THICKNESS_M, _TRIALS)
    if plane is None:
        return None
    if np.median(plane.heights(hands)) < 0:
        plane = plane.flipped()
    return plane if np.quantile(plane.heights(hands), 0.2) > -_DEEPEST_HAND_M else None


def table_from_camera(table: Plane) -> np.ndarray:
    """The 4 x 4 into a frame on the table, which is given in the camera's optical frame.

    Its origin is under the camera, z is up, and x is the way that the camera faces.
    """
    # The optical axis alone gives no heading for a camera that looks straight down.
    ahead = np.array([0.0, -1.0, 1.0])
    level = ahead - table.normal * (ahead @ table.normal)
    return inverted(rigid_transform(frame_along(level, table.normal), table.offset * table.normal))
