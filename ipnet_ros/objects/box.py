"""An oriented box, and the fit of one around points."""

import math
from dataclasses import dataclass

import numpy as np

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.transforms import rigid_transform, transform_points

_UNIT_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T - 0.5
_ROUNDS, _POINTS_TRIED = 2, 160
_TURNS = np.array([turn(2, angle) for angle in np.radians(range(-45, 45, 3))])


@dataclass(frozen=True, eq=False)
class Box:
    pose: np.ndarray  # 4 x 4 world_from_box, at its centre
    size: np.ndarray  # (3,) metres along its x, y and z, longest first

    @property
    def centre(self) -> np.ndarray:
        return self.pose[:3, 3]

    @property
    def corners(self) -> np.ndarray:
        """(8, 3), in the order that `BOX_EDGES` joins."""
        return transform_points(self.pose, _UNIT_CORNERS * self.size)

    def transformed(self, target_from_source: np.ndarray) -> "Box":
        return Box(target_from_source @ self.pose, self.size)


def box_around(points: np.ndarray, towards: np.ndarray) -> Box:
    """A tight box around `points` (N, 3).

    A box is the same after a half turn, so its x and y are those that lean `towards` (3,).
    """
    middle = points.mean(axis=0)
    offsets = points - middle
    _, axes = np.linalg.eigh(offsets.T @ offsets)
    sample = offsets[:: math.ceil(len(points) / _POINTS_TRIED)]
    # The principal axes of the side that a camera sees are tilted, so they are only a start.
    for _ in range(3 * _ROUNDS):
        axes = np.roll(axes, -1, axis=1)
        axes = axes @ _best_turn(sample @ axes)

    x, y, _ = axes.T[np.argsort(-np.ptp(offsets @ axes, axis=0))]
    x, y = (axis if axis @ towards >= 0 else -axis for axis in (x, y))
    axes = np.column_stack([x, y, np.cross(x, y)])
    along = offsets @ axes
    low, high = along.min(axis=0), along.max(axis=0)
    return Box(rigid_transform(axes, middle + axes @ (low + high) / 2), high - low)


def _best_turn(points: np.ndarray) -> np.ndarray:
    """The turn (3, 3) about z after which `points` (N, 3) lie nearest to their box's faces.

    The least volume would not do: two faces of a box fit as small a one along their diagonal.
    """
    along = _TURNS.swapaxes(1, 2) @ points.T  # (turns, 3, N)
    low, high = along.min(axis=2, keepdims=True), along.max(axis=2, keepdims=True)
    to_nearest_face = np.minimum(along - low, high - along).min(axis=1)
    return _TURNS[to_nearest_face.sum(axis=1).argmin()]
