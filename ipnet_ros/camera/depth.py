"""Depth images: their units, invalid values, range and size limit (REP-117 and REP-118)."""

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError

MAX_SIDE = 4096
# Hands are found between these depths.
NEAREST_HAND_M, FARTHEST_HAND_M = 0.1, 1.6

# No depth camera sees a whole scene beyond this. As millimetres, it would be at the lens.
_FARTHEST_SCENE_M = 100.0
# A flat hand at the farthest depth covers about 0.3% of a wide image. Less than this is speckle.
_LEAST_SHARE_IN_RANGE = 0.001
_USUAL_MEDIANS_M = (0.25, 3.0)  # Of a scene in which someone shows their hands.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 48, 64
_SATURATED = 65535


def check_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise InputError(
            f"the image is {width} x {height}; each side must be 1 to {MAX_SIDE} pixels"
        )


def to_metres(depth: np.ndarray) -> np.ndarray:
    """Converts uint16 millimetres or floating-point metres to float32 metres; 0 is no measurement.

    Floats are rounded to millimetres, which is far below any sensor's noise, so that every
    encoding gives the same hands.
    """
    if depth.dtype.kind == "u":
        millimetres = depth.astype(np.float32)
        millimetres[depth == _SATURATED] = 0
    else:
        metres = np.where((depth > 0) & (depth < 6e4), depth, 0).astype(np.float32)
        millimetres = np.rint(metres * np.float32(1000))
    return millimetres * np.float32(0.001)


def scaled_to_metres(depth: np.ndarray, metres_per_unit: float) -> np.ndarray:
    """Converts integer or floating-point depth in any unit to float32 metres."""
    metres = depth.astype(np.float32) * np.float32(metres_per_unit)
    if depth.dtype.kind == "u":
        metres[depth == np.iinfo(depth.dtype).max] = 0  # Saturated, and so no measurement.
    return metres


def range_warning(depth: np.ndarray, scale_option: str) -> str | None:
    """Says why no hand can be found in an image, or returns None if something is within range.

    `depth` is uint16 millimetres or floating-point metres. `scale_option` is what the user calls
    the option for the depth's unit.
    """
    sample = _sample_metres(depth)
    measured = sample[sample > 0]
    in_range = (measured >= NEAREST_HAND_M) & (measured <= FARTHEST_HAND_M)
    if in_range.sum() > _LEAST_SHARE_IN_RANGE * sample.size:
        return None
    if in_range.all():
        return "The depth image holds no measurements; the camera may be covered or too close."
    return (
        f"Nothing is within {NEAREST_HAND_M:g} to {FARTHEST_HAND_M:g} m, where hands are found: "
        + _unit_advice(float(np.median(measured)), scale_option)
    )


def unit_warning(depth: np.ndarray, scale_option: str) -> str | None:
    """Says so if the scene is oddly near or far. The arguments are those of `range_warning`.

    A real scene can be so too. Use this only as long as no hand has been found.
    """
    sample = _sample_metres(depth)
    measured = sample[sample > 0]
    if not measured.size:
        return None
    median = float(np.median(measured))
    if _USUAL_MEDIANS_M[0] <= median <= _USUAL_MEDIANS_M[1]:
        return None
    return "No hand was found, and " + _unit_advice(median, scale_option)


def _unit_advice(median_m: float, scale_option: str) -> str:
    return (
        f"the median depth is {median_m:.2g} m. If the scene is not at that distance, "
        f"the depth is in another unit; set {scale_option} to its metres per unit."
    )


def _sample_metres(depth: np.ndarray) -> np.ndarray:
    """A few thousand pixels from all over the image, in metres."""
    row_step = depth.shape[0] // _SAMPLED_ROWS + 1
    column_step = depth.shape[1] // _SAMPLED_COLUMNS + 1
    return to_metres(depth[::row_step, ::column_step])


class DepthFrame:
    """A checked depth image, in uint16 millimetres or floating-point metres, and its intrinsics.

    Only the pixels that are asked for are converted, so a higher resolution costs nothing.
    """

    def __init__(self, depth: np.ndarray, intrinsics: Intrinsics) -> None:
        if not isinstance(intrinsics, Intrinsics):
            raise InputError(f"intrinsics must be an Intrinsics, not {type(intrinsics).__name__}")
        if not isinstance(depth, np.ndarray):
            raise InputError(f"depth must be a NumPy array, not {type(depth).__name__}")
        if depth.ndim == 3 and depth.shape[2] == 1:
            depth = depth[..., 0]
        if depth.ndim != 2:
            raise InputError(
                f"depth must have one channel, but its shape is {depth.shape}; "
                "is it a colour image?"
            )
        is_float = depth.dtype.kind == "f"
        is_uint16 = depth.dtype.kind == "u" and depth.dtype.itemsize == 2
        if not (is_float or is_uint16):
            raise InputError(
                f"depth must be uint16 millimetres or floating-point metres, not {depth.dtype}"
            )
        self.height, self.width = depth.shape
        check_size(self.width, self.height)
        calibrated_size = (intrinsics.width or self.width, intrinsics.height or self.height)
        if calibrated_size != (self.width, self.height):
            raise InputError(
                f"the image is {self.width} x {self.height}, "
                f"but its intrinsics are for {intrinsics.width} x {intrinsics.height}"
            )
        self.depth = depth
        self.intrinsics = intrinsics
        if is_float:
            self._check_is_metres()

    def _check_is_metres(self) -> None:
        sample = _sample_metres(self.depth)
        measured = sample[sample > 0]
        if measured.size and (measured > _FARTHEST_SCENE_M).mean() > 0.98:
            raise InputError(
                "floating-point depth must be in metres, but its median is "
                f"{np.median(measured):g}; is it millimetres? "
                "Then set --depth-scale, or the node's depth_scale, to 0.001"
            )

    def metres_at(self, flat_indices: np.ndarray) -> np.ndarray:
        """The depths at `row * width + column`. An index of -1 is outside the image and gives 0."""
        if self.depth.flags.c_contiguous:
            values = self.depth.take(flat_indices)
        else:
            values = self.depth[np.divmod(flat_indices, self.width)]
        values[flat_indices < 0] = 0
        return to_metres(values)
