"""The crop: a cube about a hand, seen through a virtual camera that looks straight at it.

That takes perspective, lens distortion, resolution, roll and the hand's side out of what a network must learn.
Cube space has the virtual camera's axes, its origin at the centre, and the cube's faces at -1 and 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Lens, project_point
from ipnet_ros.compiled import kernel
from ipnet_ros.geometry.rotations import look_along

CUBE_HALF_M = 0.125
CROP_CHANNELS = 4
CROP_CONVENTION = "look-at, fingers up, right hand, 250 mm, xyz and mask"


@dataclass(frozen=True, eq=False)
class Crop:
    """`centre` and `up` (wrist to middle knuckle) are in the camera frame; left hands are `mirrored`."""

    centre: np.ndarray
    up: np.ndarray
    mirrored: bool = False
    half_m: float = CUBE_HALF_M

    @cached_property
    def camera_from_cube(self) -> np.ndarray:
        """The virtual camera's axes as columns; a reflection when mirrored."""
        axes = look_along(np.array(self.centre, np.float64), np.array(self.up, np.float64))
        return axes * (-1.0, 1.0, 1.0) if self.mirrored else axes

    def to_cube(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ self.camera_from_cube / self.half_m

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return points @ self.camera_from_cube.T * self.half_m + self.centre

    def outline(self) -> np.ndarray:
        """The window's four corners in the camera frame."""
        return self.to_camera(np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]))

    def cut(self, frame: DepthFrame, size: int) -> np.ndarray:
        """(4, size, size): x, y, z in cube space and a foreground mask.

        Nearer things are pressed onto the near face. Farther things and holes lie on the far face, masked out.
        """
        axes, distance = self.camera_from_cube, math.hypot(*self.centre) / self.half_m
        indices = _source_pixels(
            frame.intrinsics.lens, frame.width, frame.height, axes, distance, size
        )
        return _lift(frame.metres_at(indices), axes, distance, self.half_m)


@kernel
def _slopes(size: int, distance: float) -> np.ndarray:
    """Here and below, `distance` is in cube space."""
    return ((2 * np.arange(size) + 1) / size - 1) / distance


@kernel
def _source_pixels(
    lens: Lens, width: int, height: int, axes: np.ndarray, distance: float, size: int
) -> np.ndarray:
    indices = np.empty((size, size), np.int64)
    (xa, xb, xc), (ya, yb, yc), (za, zb, zc) = axes[0], axes[1], axes[2]
    slopes = _slopes(size, distance)
    for row in range(size):
        b = slopes[row]
        for column in range(size):
            a = slopes[column]
            u, v = project_point(
                lens, xa * a + xb * b + xc, ya * a + yb * b + yc, max(za * a + zb * b + zc, 1e-3)
            )
            inside = (u >= -0.5) & (u < width - 0.5) & (v >= -0.5) & (v < height - 0.5)
            indices[row, column] = int(v + 0.5) * width + int(u + 0.5) if inside else -1
    return indices


@kernel
def _lift(depth: np.ndarray, axes: np.ndarray, distance: float, half_m: float) -> np.ndarray:
    size = len(depth)
    crop = np.empty((CROP_CHANNELS, size, size), np.float32)
    slopes = _slopes(size, distance)
    near, far = distance - 1, distance + 1
    for row in range(size):
        b = slopes[row]
        for column in range(size):
            a = slopes[column]
            along = depth[row, column] / (
                half_m * max(axes[2, 0] * a + axes[2, 1] * b + axes[2, 2], 1e-3)
            )
            foreground = 0 < along < far
            along = max(along, near) if foreground else far
            crop[0, row, column] = a * along
            crop[1, row, column] = b * along
            crop[2, row, column] = along - distance
            crop[3, row, column] = foreground
    return crop
