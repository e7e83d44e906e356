"""The detector's view: the whole frame at one low angular resolution, whatever the camera's."""

import math
from functools import lru_cache

import cv2
import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.compiled import kernel

OVERVIEW_CHANNELS = 6
OVERVIEW_FOCAL_PX = 128.0
DETECTOR_STRIDE = 4
DEPTH_OFFSET_UNIT_M = 0.1
FARTHEST_M = 2.0
_LONGEST_SIDE = 320
_SIDE_MULTIPLE = 16
_RING_RADII_M = (0.025, 0.09)
_DIAGONAL = math.sqrt(0.5)


class Overview:
    def __init__(self, frame: DepthFrame) -> None:
        lens = frame.intrinsics
        focal = min(
            OVERVIEW_FOCAL_PX, _LONGEST_SIDE / max(frame.width / lens.fx, frame.height / lens.fy)
        )
        self._intrinsics = lens
        self._step = (lens.fx / focal, lens.fy / focal)
        self.depth = frame.metres_at(_grid(frame.width, frame.height, *self._step))
        self.depth[self.depth > FARTHEST_M] = 0

    def features(self) -> np.ndarray:
        """(6, H, W): validity, nearness, two slopes, and how far a pixel stands out at finger and at hand size."""
        return _features(self.depth)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Overview coordinates, in which pixel i spans i to i + 1."""
        return (self._intrinsics.project(points) + 0.5) / self._step

    def unproject(self, coordinates: np.ndarray, z: float) -> np.ndarray:
        return self._intrinsics.unproject(coordinates * self._step - 0.5, z)

    def cell_depths(self) -> np.ndarray:
        """For each detector cell, the nearest surface in it or in the cells around; inf where there is none."""
        nearest = np.where(self.depth > 0, self.depth, np.float32(np.inf))
        block = np.ones((3 * DETECTOR_STRIDE,) * 2, np.uint8)
        nearest = cv2.erode(
            nearest, block, anchor=(DETECTOR_STRIDE,) * 2, borderType=cv2.BORDER_REPLICATE
        )
        return nearest[::DETECTOR_STRIDE, ::DETECTOR_STRIDE]

    def typical_depth(self, row: int, column: int) -> float:
        """Of one detector cell. Holes count as 0, so it is taken from beyond the median."""
        top, left = DETECTOR_STRIDE * row, DETECTOR_STRIDE * column
        depths = sorted(
            self.depth[top : top + DETECTOR_STRIDE, left : left + DETECTOR_STRIDE].ravel().tolist()
        )
        return depths[len(depths) * 2 // 3]


@lru_cache(maxsize=8)
def _grid(width: int, height: int, step_x: float, step_y: float) -> np.ndarray:
    def samples(side: int, step: float) -> np.ndarray:
        count = max(math.ceil((side / step - 0.5) / _SIDE_MULTIPLE), 1) * _SIDE_MULTIPLE
        return ((np.arange(count) + 0.5) * step).astype(np.int64)

    columns, rows = samples(width, step_x), samples(height, step_y)[:, None]
    return np.where((columns < width) & (rows < height), rows * width + columns, -1)


@kernel
def _behind(other: np.float32, z: np.float32, unit: np.float32) -> np.float32:
    """How far a pixel lies behind z, squashed into -1 to 1. A hole counts as far, as it mostly is."""
    return (other - z) / (abs(other - z) + unit) if other > 0 else np.float32(1)


@kernel
def _either_side(index: int, reach: int, length: int) -> tuple[np.uint32, np.uint32]:
    """Unsigned, which spares numba's check for a negative index."""
    return np.uint32(max(index - reach, 0)), np.uint32(min(index + reach, length - 1))


@kernel
def _features(depth: np.ndarray) -> np.ndarray:
    height, width = depth.shape
    features = np.zeros((OVERVIEW_CHANNELS, height, width), np.float32)
    for row in range(height):
        for column in range(width):
            z = depth[row, column]
            if z == 0:
                continue
            pixels_per_metre = OVERVIEW_FOCAL_PX / max(z, 0.1)
            unit = np.float32(2.5 / pixels_per_metre)
            (up, down), (left, right) = _either_side(row, 1, height), _either_side(column, 1, width)
            features[0, row, column] = 1
            features[1, row, column] = 3 / (1 + 2 * z) - 1
            features[2, row, column] = _behind(depth[row, right], z, unit) - _behind(
                depth[row, left], z, unit
            )
            features[3, row, column] = _behind(depth[down, column], z, unit) - _behind(
                depth[up, column], z, unit
            )
            for ring in range(2):  # of eight pixels
                reach, unit = (
                    _RING_RADII_M[ring] * pixels_per_metre,
                    np.float32(0.5 * _RING_RADII_M[ring]),
                )
                straight, diagonal, total = int(reach), int(reach * _DIAGONAL), np.float32(0)
                for other in _either_side(row, straight, height):
                    total += _behind(depth[other, column], z, unit)
                for other in _either_side(column, straight, width):
                    total += _behind(depth[row, other], z, unit)
                left, right = _either_side(column, diagonal, width)
                for other in _either_side(row, diagonal, height):
                    total += _behind(depth[other, left], z, unit) + _behind(
                        depth[other, right], z, unit
                    )
                features[4 + ring, row, column] = total / 4
    return features
