"""What happens to a depth image besides the sensor's noise: cloth, dark surfaces, masks, drivers.

Images are float32 metres with 0 for no measurement, and are changed in place.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.compiled import kernel
from ipnet_ros.hand.skeleton import JOINT_COUNT, TIPS
from ipnet_ros.simulation.scenes.raster import NEAR_M
from ipnet_ros.simulation.scenes.scene import Rendering
from ipnet_ros.simulation.scenes.solids import (
    BODY,
    FIRST_HAND,
    FOREARM,
    FURNITURE,
    HELD,
    ROBOT,
    SLEEVE,
)
from ipnet_ros.simulation.sensors.models import Sensor

_FROM_THE_LEFT, _FROM_THE_NEAREST, _FROM_THE_FARTHEST = range(3)  # how a driver fills holes
# Filling from the nearest is drawn most, as it alone swells the fingers and joins them.
_FILLS_DRAWN = (_FROM_THE_LEFT, _FROM_THE_NEAREST, _FROM_THE_NEAREST, _FROM_THE_FARTHEST)


class _View(NamedTuple):
    """What a fault needs to know of the image."""

    labels: np.ndarray
    low: np.ndarray  # the top left corner of the subject's box, in pixels
    high: np.ndarray
    pixels_per_metre: float  # at the subject's distance


def observe_augmented(
    rng: np.random.Generator,
    rendering: Rendering,
    sensor: Sensor,
    camera: Intrinsics,
    subject: np.ndarray,
) -> np.ndarray:
    """The sensor's image of a rendering, with random faults.

    `subject` holds a hand's joints, or a few points about something else, in the camera frame.
    """
    subject = np.maximum(subject, (-np.inf, -np.inf, NEAR_M))
    pixels = camera.project(subject)
    pixels_per_metre = camera.fx / max(subject[:, 2].mean(), 0.15)
    view = _View(rendering.labels, pixels.min(axis=0), pixels.max(axis=0), pixels_per_metre)

    depth = sensor.observe(_with_folds(rng, rendering.depth, view), camera.fx, rng)
    if rng.random() < 0.3:
        _darken(rng, depth, view, rendering.labels == ROBOT, least_kept=0.5)
    fault = _choose_fault(rng)
    if fault:
        fault(rng, depth, view)
    if len(subject) == JOINT_COUNT and rng.random() < (0.45 if fault is _mask_hands else 0.08):
        _lose_fingertips(rng, depth, pixels[list(TIPS)], subject[list(TIPS), 2], camera.fx)

    driver = rng.random()
    if driver < 0.14:
        reach = rng.uniform(0.005, 0.05) if rng.random() < 0.5 else 1.0
        fill_holes(depth, int(rng.choice(_FILLS_DRAWN)), math.ceil(reach * camera.fx))
    elif driver < 0.16:
        lose_scattered_pixels(rng, depth)
    return depth


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Noise of about unit variance, whose bumps are `grain` pixels across."""
    height, width = shape
    grain = max(grain, 1.5)
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return cv2.resize(1.5 * coarse, (width, height), interpolation=cv2.INTER_LINEAR)


def _with_folds(rng: np.random.Generator, clean: np.ndarray, view: _View) -> np.ndarray:
    """A copy in which clothes have gentle bumps, or ridges about as wide as fingers."""
    noise = _smooth_noise(rng, clean.shape, rng.uniform(0.025, 0.08) * view.pixels_per_metre)
    if rng.random() < 0.4:
        folds = (np.minimum(np.abs(noise), 1) - 0.7) * np.float32(rng.uniform(0.004, 0.02))
    else:
        folds = noise * np.float32(rng.uniform(0, 0.004))
    return clean + folds * ((view.labels == SLEEVE) | (view.labels == BODY))


def _darken(
    rng: np.random.Generator, depth: np.ndarray, view: _View, where: np.ndarray, least_kept: float
) -> None:
    """Loses patches of a surface. At least about `least_kept` of it, from 0 to 1, stays."""
    if where.any():
        noise = _smooth_noise(rng, depth.shape, rng.uniform(0.008, 0.06) * view.pixels_per_metre)
        depth[where & (noise > rng.uniform(5 * least_kept - 2.5, 1.5))] = 0


def _mask_hands(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    """A segmentation mask that keeps the hands, more or less, or else whatever it took for one."""
    first_kept = FIRST_HAND if view.labels.max() >= FIRST_HAND else FURNITURE
    mask = (view.labels >= first_kept).astype(np.uint8)
    widened = cv2.dilate(mask, np.ones(rng.integers(1, 3, 2), np.uint8))
    depth *= np.roll(widened, rng.integers(-1, 2, 2), (0, 1))


def _black_sleeves(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    """The whole arm is lost, or a part of it, which leaves fragments about as large as a hand."""
    arm = (view.labels == SLEEVE) | (view.labels == FOREARM)
    kind = rng.random()
    if kind < 0.3:
        depth[arm] = 0
    elif kind < 0.65:
        rows, columns = np.ogrid[: depth.shape[0], : depth.shape[1]]
        centre_column, centre_row = (view.low + view.high) / 2
        squared_distances = (rows - centre_row) ** 2 + (columns - centre_column) ** 2
        near, far = rng.uniform((-0.1, 0.15), (0.15, 0.45)).clip(0) * view.pixels_per_metre
        depth[arm & (squared_distances >= near**2) & (squared_distances < far**2)] = 0
    else:
        _darken(rng, depth, view, arm, least_kept=0.2)


def _dark_things(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    """Black, shiny or glass objects, furniture or clothes."""
    label = (HELD, HELD, FURNITURE, BODY)[rng.integers(4)]
    _darken(rng, depth, view, view.labels == label, least_kept=0.0)


def _patchy_returns(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    """Holes all over, as from stereo whose emitter is off, or holes in the skin alone."""
    is_skin = (view.labels >= FIRST_HAND) | (view.labels == FOREARM)
    _darken(rng, depth, view, is_skin | (rng.random() < 0.5), least_kept=0.5)


def _region_of_interest(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    margins = rng.uniform(-0.02, 0.3, (2, 2)) * (view.high - view.low).max()
    left, top = np.maximum(view.low - margins[0], 0).astype(int)
    right, bottom = np.maximum(view.high + margins[1], 0).astype(int)
    depth[:top] = depth[bottom:] = depth[:, :left] = depth[:, right:] = 0


def _image_border(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    """The image ends near the subject, or runs through it."""
    axis = int(rng.integers(2))
    lines = depth.T if axis == 0 else depth
    inwards = rng.uniform(-0.3, 0.6) * (view.high[axis] - view.low[axis])
    if rng.random() < 0.5:
        lines[: max(int(view.low[axis] + inwards), 0)] = 0
    else:
        lines[max(int(view.high[axis] - inwards), 0) :] = 0


def _dark_panel(rng: np.random.Generator, depth: np.ndarray, view: _View) -> None:
    corner = rng.uniform(view.low, view.high)
    opposite_corner = corner + rng.normal(0, 0.1 * view.pixels_per_metre, 2)
    cv2.rectangle(depth, corner.astype(int).tolist(), opposite_corner.astype(int).tolist(), 0, -1)


_Fault = Callable[[np.random.Generator, np.ndarray, _View], None]
_FAULT_SHARES: dict[_Fault, float] = {
    _mask_hands: 0.05,
    _black_sleeves: 0.07,
    _dark_things: 0.05,
    _patchy_returns: 0.04,
    _region_of_interest: 0.05,
    _image_border: 0.12,
    _dark_panel: 0.02,
}


def _choose_fault(rng: np.random.Generator) -> _Fault | None:
    draw = rng.random()
    for fault, share in _FAULT_SHARES.items():
        draw -= share
        if draw < 0:
            return fault
    return None


def _lose_fingertips(
    rng: np.random.Generator,
    depth: np.ndarray,
    pixels: np.ndarray,
    tip_depths: np.ndarray,
    focal: float,
) -> None:
    """Thin or fast fingers give no return, and masks leave out those that touch something."""
    reaches = rng.uniform(0.012, 0.04) * rng.uniform(0.7, (1.6, 1.2, 1.2, 1.2, 1.2))
    lost = rng.random(len(pixels)) < rng.uniform(0.3, 1.2)
    for pixel, z, reach in zip(pixels[lost], tip_depths[lost], reaches[lost], strict=True):
        disc = np.zeros(depth.shape, np.uint8)
        cv2.circle(disc, pixel.astype(int).tolist(), int(reach * focal / z), 1, -1)
        depth[(disc > 0) & (np.abs(depth - z) < reach)] = 0


def lose_scattered_pixels(rng: np.random.Generator, depth: np.ndarray) -> None:
    """Speckle, or the grid of holes that is left when depth is registered to a larger image."""
    if rng.random() < 0.5:
        depth *= rng.random(depth.shape, np.float32) > rng.uniform(0.02, 0.55)
    else:
        measured_share = rng.uniform(0.5, 0.97)
        for lines in (depth, depth.T):
            lines[np.arange(len(lines)) * measured_share % 1 >= measured_share] = 0


@kernel
def fill_holes(depth: np.ndarray, mode: int, reach: int) -> None:
    """Fills holes as drivers' filters do, in one scan that smears values up to `reach` pixels."""
    height, width = depth.shape
    for row in range(1, height - 1):
        filled = 0
        for column in range(1, width):
            filled = 0 if depth[row, column] > 0 else filled + 1
            if not 0 < filled <= reach:
                continue
            value = depth[row, column - 1]
            if mode != _FROM_THE_LEFT:
                for other_row in (row - 1, row + 1):
                    for other in (depth[other_row, column - 1], depth[other_row, column]):
                        is_better = other < value if mode == _FROM_THE_NEAREST else other > value
                        if other > 0 and (value == 0 or is_better):
                            value = other
            depth[row, column] = value
