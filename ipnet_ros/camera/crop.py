"""The crop: a cube about a hand, seen through a virtual camera that looks straight at it.

A network then need not learn perspective, lens distortion, resolution, roll or the hand's side.
Cube space has the virtual camera's axes, its origin at the cube's centre, and the cube's faces at
-1 and 1.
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

_CENTRAL_M = 0.025
_UPRIGHT_COSINE = math.cos(math.radians(35))


@dataclass(frozen=True, eq=False)
class Crop:
    """Where a cube is, and how it is turned."""

    centre: np.ndarray  # (3,) metres, in the camera frame
    up: np.ndarray  # (3,) from the wrist to the middle knuckle, in the camera frame
    mirrored: bool = False  # for a left hand, so that it looks like a right one
    half_m: float = CUBE_HALF_M  # half the cube's side

    @cached_property
    def camera_from_cube(self) -> np.ndarray:
        """The virtual camera's axes as columns (3, 3); a reflection when mirrored."""
        axes = look_along(np.array(self.centre, np.float64), np.array(self.up, np.float64))
        return axes * (-1.0, 1.0, 1.0) if self.mirrored else axes

    def to_cube(self, points: np.ndarray) -> np.ndarray:
        """Maps points (..., 3) from the camera frame to cube space."""
        return (points - self.centre) @ self.camera_from_cube / self.half_m

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        """Maps points (..., 3) from cube space to the camera frame."""
        return points @ self.camera_from_cube.T * self.half_m + self.centre

    def frames_well(self, centre: np.ndarray, up: np.ndarray) -> bool:
        """Whether a hand with this centre and direction is central and upright enough in it."""
        x, y, _ = (up @ self.camera_from_cube).tolist()
        across = math.hypot(x, y)
        # A hand that points along the line of sight has no direction in the image.
        is_end_on = across < 0.45 * math.hypot(*up)
        is_upright = is_end_on or -y > _UPRIGHT_COSINE * across
        return is_upright and math.dist(centre, self.centre) < _CENTRAL_M

    def outline(self) -> np.ndarray:
        """The four corners (4, 3) of the crop's window, in the camera frame."""
        return self.to_camera(np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]))

    def cut(self, frame: DepthFrame, size: int) -> np.ndarray:
        """A network's input (4, size, size): x, y, z in cube space, and a foreground mask.

        What is nearer than the cube is pressed onto its near face. Holes, and what is farther,
        lie on the far face and are masked out.
        """
        # The cube fills the view, so its distance in cube space is also the focal length.
        distance = math.hypot(*self.centre) / self.half_m
        indices, z_ratios = source_pixels(
            frame.intrinsics.lens, frame.width, frame.height, self.camera_from_cube, distance, size
        )
        return _to_cube_points(frame.metres_at(indices), z_ratios, distance, self.half_m)


@kernel
def source_pixels(
    lens: Lens, width: int, height: int, axes: np.ndarray, focal: float, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Maps the pixels of a virtual camera to those of the real one, with which it shares a centre.

    The virtual camera has `axes` (3, 3) as columns, `size` pixels a side, and a focal length of
    `focal` times half its side. Returns two arrays (size, size): the index for
    `DepthFrame.metres_at`, and the real camera's z divided by the virtual camera's.
    """
    indices = np.empty((size, size), np.int64)
    z_ratios = np.empty((size, size))
    # As scalars they stay in registers.
    (r00, r01, r02), (r10, r11, r12), (r20, r21, r22) = axes[0], axes[1], axes[2]
    tangents = _ray_tangents(size, focal)
    for row in range(size):
        down = tangents[row]
        for column in range(size):
            right = tangents[column]
            x = r00 * right + r01 * down + r02
            y = r10 * right + r11 * down + r12
            z = max(r20 * right + r21 * down + r22, 1e-3)
            u, v = project_point(lens, x, y, z)
            inside = (u >= -0.5) & (u < width - 0.5) & (v >= -0.5) & (v < height - 0.5)
            indices[row, column] = int(v + 0.5) * width + int(u + 0.5) if inside else -1
            z_ratios[row, column] = z
    return indices, z_ratios


@kernel
def _ray_tangents(size: int, focal: float) -> np.ndarray:
    """x / z of the ray through each column of a virtual camera, and y / z through each row."""
    return ((2 * np.arange(size) + 1) / size - 1) / focal


@kernel
def _to_cube_points(
    depth: np.ndarray, z_ratios: np.ndarray, distance: float, half_m: float
) -> np.ndarray:
    """Turns resampled depth in metres into the crop's channels. `distance` is in cube space."""
    size = len(depth)
    crop = np.empty((CROP_CHANNELS, size, size), np.float32)
    tangents = _ray_tangents(size, distance)
    near, far = distance - 1, distance + 1
    for row in range(size):
        down = tangents[row]
        for column in range(size):
            z = depth[row, column] / (half_m * z_ratios[row, column])
            is_foreground = 0 < z < far
            z = max(z, near) if is_foreground else far
            crop[0, row, column] = tangents[column] * z
            crop[1, row, column] = down * z
            crop[2, row, column] = z - distance
            crop[3, row, column] = is_foreground
    return crop
