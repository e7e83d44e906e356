"""Turns a camera's raw image into the depth that the tracker takes."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.depth import DepthFrame, scaled_to_metres, to_metres
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.sources.options import ReadOptions

MILLIMETRE = 0.001
_P2 = 3  # Its place among the distortion coefficients.


def corrected(
    raw: np.ndarray, intrinsics: Intrinsics, options: ReadOptions, unit: float | None = None
) -> DepthFrame:
    """Apply the depth's unit, and undo radial depth and mirroring where `options` say so.

    `raw` is (height, width), of any integer or floating-point type, and `intrinsics` describe it
    as it is. `unit` is the source's own metres per unit, which `options.depth_scale` overrides.
    Without either, integers are millimetres and floats are metres.
    """
    frame = DepthFrame(_in_tracker_units(raw, options.depth_scale or unit), intrinsics)
    if options.radial:
        cosines = _ray_cosines(intrinsics, frame.width, frame.height)
        frame = DepthFrame(to_metres(frame.depth) * cosines, intrinsics)
    if options.mirrored:
        flipped = np.ascontiguousarray(frame.depth[:, ::-1])
        frame = DepthFrame(flipped, _mirrored(intrinsics, frame.width))
    return frame


def _in_tracker_units(raw: np.ndarray, unit: float | None) -> np.ndarray:
    """uint16 millimetres or floating-point metres."""
    if unit is None and raw.dtype.kind == "f":
        return raw
    unit = unit or MILLIMETRE
    # Devices state their unit as a float32, which is not exactly a millimetre.
    if raw.dtype == np.uint16 and np.float32(unit) == np.float32(MILLIMETRE):
        return raw
    return scaled_to_metres(raw, unit)


@lru_cache(maxsize=4)
def _ray_cosines(intrinsics: Intrinsics, width: int, height: int) -> np.ndarray:
    """(height, width): each pixel's depth along the optical axis, per metre along its ray."""
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=-1)
    rays = intrinsics.unproject(pixels, 1.0)
    return (1 / np.linalg.norm(rays, axis=-1)).astype(np.float32)


def _mirrored(intrinsics: Intrinsics, width: int) -> Intrinsics:
    """The intrinsics of the image flipped left to right."""
    distortion = list(intrinsics.distortion)
    if not intrinsics.is_fisheye and len(distortion) > _P2:
        distortion[_P2] = -distortion[_P2]  # The only term that is not symmetric in x.
    return replace(intrinsics, cx=width - 1 - intrinsics.cx, distortion=tuple(distortion))
