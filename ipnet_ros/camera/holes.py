"""Fills holes that are scattered all over a depth image, which would hide a hand from the networks.

Speckle leaves such holes, and so does depth that is registered to a larger colour image. Other
images stay as they are, because a thin hole in them is mostly the gap between two fingers.
"""

from functools import lru_cache

import numpy as np

from ipnet_ros.camera.depth import FARTHEST_HAND_M, DepthFrame, to_metres

_PROBES, _PROBE_LENGTH = 768, 4
# Holes are scattered if this share of the surfaces is interrupted by one of one or two pixels.
_SCATTERED_SHARE, _LEAST_INTERRUPTIONS = 0.04, 6


def without_scattered_holes(frame: DepthFrame) -> DepthFrame:
    """The frame itself or, if it has scattered holes, a copy in which neighbours fill them."""
    if not _has_scattered_holes(frame):
        return frame
    depth = to_metres(frame.depth)
    for lines in (depth, depth.T, depth[::-1], depth.T[::-1]):
        np.copyto(lines[1:], lines[:-1], where=lines[1:] == 0)
    return DepthFrame(depth, frame.intrinsics)


def measured_share(frame: DepthFrame) -> float:
    """About what share of the frame's pixels hold a measurement."""
    pixels = np.linspace(0, frame.width * frame.height - 1, _PROBES, dtype=np.int64)
    return np.count_nonzero(frame.metres_at(pixels)) / _PROBES


def _has_scattered_holes(frame: DepthFrame) -> bool:
    if min(frame.width, frame.height) <= _PROBE_LENGTH:
        return False
    first, second, third, fourth = frame.metres_at(_probes(frame.width, frame.height))
    on_surface = (first > 0) & (first < FARTHEST_HAND_M)
    interruptions = np.count_nonzero(on_surface & (second == 0) & (third + fourth > 0))
    expected = _SCATTERED_SHARE * np.count_nonzero(on_surface)
    return bool(interruptions >= max(expected, _LEAST_INTERRUPTIONS))


@lru_cache(maxsize=256)
def _probes(width: int, height: int) -> np.ndarray:
    """(4, probes) flat indices of short runs of pixels, half along rows and half along columns."""
    # Random places, as regular ones could keep in step with a grid of holes.
    rng = np.random.default_rng(0)
    rows = rng.integers(height - _PROBE_LENGTH, size=_PROBES)
    columns = rng.integers(width - _PROBE_LENGTH, size=_PROBES)
    steps = np.resize((1, width), _PROBES)
    return rows * width + columns + np.arange(_PROBE_LENGTH)[:, None] * steps
