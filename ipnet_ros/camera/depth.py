"""Depth images: their units, invalid values and size limit (REP-117 and REP-118)."""

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError

MAX_SIDE = 4096
# No depth camera sees a whole scene farther than this many metres; in millimetres it is at the lens.
_FARTHEST_SCENE_M = 100.0


def check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise InputError(
            f"the image is {width} x {height}; each side must be 1 to {MAX_SIDE} pixels"
        )


def to_metres(depth: np.ndarray) -> np.ndarray:
    """Float32 metres with 0 for no measurement, from uint16 millimetres or floating-point metres.

    Floats are rounded to millimetres too, far below any sensor's noise, so that every encoding gives the same hands.
    """
    if depth.dtype.kind == "u":
        millimetres = depth.astype(np.float32)
        millimetres[depth == 65535] = 0
    else:
        millimetres = np.rint(
            np.where((depth > 0) & (depth < 6e4), depth, 0).astype(np.float32) * np.float32(1000)
        )
    return millimetres * np.float32(0.001)


class DepthFrame:
    """A checked depth image. Only the pixels that are asked for are converted, so resolution costs nothing."""

    def __init__(self, depth: np.ndarray, intrinsics: Intrinsics) -> None:
        if not isinstance(intrinsics, Intrinsics):
            raise InputError(f"intrinsics must be an Intrinsics, not {type(intrinsics).__name__}")
        if not isinstance(depth, np.ndarray):
            raise InputError(f"depth must be a NumPy array, not {type(depth).__name__}")
        if depth.ndim == 3 and depth.shape[2] == 1:
            depth = depth[..., 0]
        if depth.ndim != 2:
            raise InputError(
                f"depth must have one channel, but its shape is {depth.shape}; is it a colour image?"
            )
        if depth.dtype.kind != "f" and depth.dtype.str[1:] != "u2":
            raise InputError(
                f"depth must be uint16 millimetres or floating-point metres, not {depth.dtype}"
            )
        self.height, self.width = depth.shape
        check_size(self.width, self.height)
        if (intrinsics.width or self.width, intrinsics.height or self.height) != (
            self.width,
            self.height,
        ):
            raise InputError(
                f"the image is {self.width} x {self.height}, "
                f"but its intrinsics are for {intrinsics.width} x {intrinsics.height}"
            )
        self.depth, self.intrinsics = depth, intrinsics
        if depth.dtype.kind == "f":
            self._check_is_metres()

    def _check_is_metres(self) -> None:
        sparse = to_metres(self.depth[:: self.height // 24 + 1, :: self.width // 32 + 1])
        measured = sparse[sparse > 0]
        if measured.size and (measured > _FARTHEST_SCENE_M).mean() > 0.98:
            raise InputError(
                f"floating-point depth must be in metres, but its median is {np.median(measured):g}; is it millimetres?"
            )

    def metres_at(self, flat_indices: np.ndarray) -> np.ndarray:
        """Depths at row * width + column; an index of -1 is outside the image and gives 0."""
        if self.depth.flags.c_contiguous:
            values = self.depth.take(flat_indices)
        else:
            values = self.depth[np.divmod(flat_indices, self.width)]
        values[flat_indices < 0] = 0
        return to_metres(values)
