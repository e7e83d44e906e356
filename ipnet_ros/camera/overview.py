"""The detector's view: the whole frame at one low angular resolution, whatever the camera's."""

import math
from functools import lru_cache

import cv2
import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.compiled import kernel

OVERVIEW_FOCAL_PX = 128.0
DETECTOR_STRIDE = 4  # pixels across one of the detector's cells
DEPTH_OFFSET_UNIT_M = 0.1

# The channels of `Overview.features`.
_MEASURED, _NEARNESS, _SLOPE_X, _SLOPE_Y = range(4)
_FIRST_PROMINENCE, _FIRST_RELIEF = 4, 6
OVERVIEW_CHANNELS = 8

_PROMINENCE_RADII_M = (0.025, 0.09)
_RELIEF_RADII_M = (0.035, 0.075)
_RELIEF_UNIT_M = 0.015
_FARTHEST_M = 2.0
_LONGEST_SIDE, _SIDE_MULTIPLE = 320, 16
_DIAGONAL = math.sqrt(0.5)


class Overview:
    """A frame resampled to a focal length of 128 pixels, and padded to multiples of 16."""

    def __init__(self, frame: DepthFrame) -> None:
        lens = frame.intrinsics
        widest_span = max(frame.width / lens.fx, frame.height / lens.fy)
        focal = min(OVERVIEW_FOCAL_PX, _LONGEST_SIDE / widest_span)
        self._intrinsics = lens
        self._step = (lens.fx / focal, lens.fy / focal)
        self.depth = frame.metres_at(_sampled_pixels(frame.width, frame.height, *self._step))
        self.depth[self.depth > _FARTHEST_M] = 0

    def features(self) -> np.ndarray:
        """The detector's input, (8, H, W), with zeros where nothing was measured.

        The channels say whether a pixel was measured, how near it is, and how its surface slopes.
        Two give its prominence, which is how far the pixels on a ring about it lie behind it. Two
        give its relief, which is its height above the plane through such a ring: only that shows a
        flat hand on a slanted table.
        """
        features = np.zeros((OVERVIEW_CHANNELS, *self.depth.shape), np.float32)
        _write_features(self.depth, features)
        return features

    def project(self, points: np.ndarray) -> np.ndarray:
        """Where camera-frame points fall among the detector's cells; cell i spans i to i + 1."""
        return (self._intrinsics.project(points) + 0.5) / self._step / DETECTOR_STRIDE

    def unproject(self, cell_coordinates: np.ndarray, z: float) -> np.ndarray:
        """The inverse of `project`, for a point at depth `z`."""
        return self._intrinsics.unproject(cell_coordinates * DETECTOR_STRIDE * self._step - 0.5, z)

    def cell_depths(self, margin: int = 0) -> np.ndarray:
        """The nearest depth in each cell, or within `margin` cells of it; inf if there is none."""
        nearest = np.where(self.depth > 0, self.depth, np.float32(np.inf))
        block = np.ones(((2 * margin + 1) * DETECTOR_STRIDE,) * 2, np.uint8)
        anchor = (margin * DETECTOR_STRIDE,) * 2
        nearest = cv2.erode(nearest, block, anchor=anchor, borderType=cv2.BORDER_REPLICATE)
        return nearest[::DETECTOR_STRIDE, ::DETECTOR_STRIDE]


@lru_cache(maxsize=8)
def _sampled_pixels(width: int, height: int, step_x: float, step_y: float) -> np.ndarray:
    """The flat index in the frame of each pixel of the overview; -1 for the padding."""

    def samples(side: int, step: float) -> np.ndarray:
        count = max(math.ceil((side / step - 0.5) / _SIDE_MULTIPLE), 1) * _SIDE_MULTIPLE
        return ((np.arange(count) + 0.5) * step).astype(np.int64)

    columns, rows = samples(width, step_x), samples(height, step_y)[:, None]
    return np.where((columns < width) & (rows < height), rows * width + columns, -1)


@kernel
def _write_features(depth: np.ndarray, features: np.ndarray) -> None:
    """Fills `features` (8, H, W), a row at a time so that most of the work is vectorised."""
    height, width = depth.shape
    ring = np.empty((8, width), np.float32)
    for row in range(height):
        here = depth[row]
        _write_surface(depth, row, features[:, row])
        for n in range(2):
            _gather_ring(depth, row, _PROMINENCE_RADII_M[n], ring)
            unit = np.float32(0.5 * _PROMINENCE_RADII_M[n])
            _write_prominence(here, ring, unit, features[_FIRST_PROMINENCE + n, row])
            _gather_ring(depth, row, _RELIEF_RADII_M[n], ring)
            _write_relief(here, ring, features[_FIRST_RELIEF + n, row])


@kernel
def _behind(other: np.float32, z: np.float32, unit: np.float32) -> np.float32:
    """How far a pixel lies behind z, squashed into -1 to 1. A hole counts as far behind."""
    return (other - z) / (abs(other - z) + unit) if other > 0 else np.float32(1)


@kernel
def _either_side(index: int, reach: int, length: int) -> tuple[np.uint32, np.uint32]:
    """The indices `reach` before and after one, clamped. Unsigned ones spare numba a check."""
    return np.uint32(max(index - reach, 0)), np.uint32(min(index + reach, length - 1))


@kernel
def _write_surface(depth: np.ndarray, row: int, channels: np.ndarray) -> None:
    height, width = depth.shape
    up, down = _either_side(row, 1, height)
    for column in range(width):
        z = depth[row, column]
        if z > 0:
            unit = max(z, np.float32(0.1)) * np.float32(2.5 / OVERVIEW_FOCAL_PX)
            left, right = _either_side(column, 1, width)
            slope_x = _behind(depth[row, right], z, unit) - _behind(depth[row, left], z, unit)
            slope_y = _behind(depth[down, column], z, unit) - _behind(depth[up, column], z, unit)
            channels[_MEASURED, column] = 1
            channels[_NEARNESS, column] = 3 / (1 + 2 * z) - 1
            channels[_SLOPE_X, column] = slope_x
            channels[_SLOPE_Y, column] = slope_y


@kernel
def _gather_ring(depth: np.ndarray, row: int, radius_m: float, ring: np.ndarray) -> None:
    """Fills `ring` (8, W) with eight depths about each pixel of a row, in opposite pairs."""
    height, width = depth.shape
    for column in range(width):
        z = depth[row, column]
        if z == 0:
            continue
        reach = np.float32(radius_m * OVERVIEW_FOCAL_PX) / max(z, np.float32(0.1))
        up, down = _either_side(row, int(reach), height)
        left, right = _either_side(column, int(reach), width)
        ring[0, column], ring[1, column] = depth[up, column], depth[down, column]
        ring[2, column], ring[3, column] = depth[row, left], depth[row, right]
        up, down = _either_side(row, int(reach * _DIAGONAL), height)
        left, right = _either_side(column, int(reach * _DIAGONAL), width)
        ring[4, column], ring[5, column] = depth[up, left], depth[down, right]
        ring[6, column], ring[7, column] = depth[up, right], depth[down, left]


@kernel
def _write_prominence(
    here: np.ndarray, ring: np.ndarray, unit: np.float32, out: np.ndarray
) -> None:
    for point in range(8):
        for column in range(len(here)):
            behind = _behind(ring[point, column], here[column], unit)
            out[column] += np.float32(0.25) * behind if here[column] > 0 else np.float32(0)


@kernel
def _write_relief(here: np.ndarray, ring: np.ndarray, out: np.ndarray) -> None:
    for point in range(0, 8, 2):
        for column in range(len(here)):
            z = here[column]
            one, other = ring[point, column], ring[point + 1, column]
            # On a plane, the depth midway between two pixels is their harmonic mean.
            height = np.float32(2) * one * other / (one + other) - z
            squashed = height / (abs(height) + np.float32(_RELIEF_UNIT_M))
            is_measured = (z > 0) & (one > 0) & (other > 0)
            out[column] += np.float32(0.5) * squashed if is_measured else np.float32(0)
