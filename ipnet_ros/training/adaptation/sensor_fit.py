"""Fits the simulator's sensor model to a recording, by differential evolution.

Each candidate sensor observes renderings of the labelled hands. Its images are compared with the
recorded ones by histograms of small pixel patterns. A comparison pixel by pixel would take the
labels' own errors for noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import differential_evolution

from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.camera.depth import to_metres
from ipnet_ros.compiled import kernel
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import wound_for
from ipnet_ros.simulation.scenes.raster import EMPTY_M
from ipnet_ros.simulation.sensors.models import Noise, Sensor
from ipnet_ros.training.adaptation.hand_samples import HandSample, subsample

GENERATIONS = 50
_POPULATION = 60
_SAMPLES = 24  # of the recording, which every candidate is compared on
_SENSORS_KEPT = 12


class Range(NamedTuple):
    """The values that the search may give to one parameter."""

    start: float
    end: float
    power: int = 1  # 2 for a parameter that spans decades, so that steps are finest near `start`

    def at(self, level: float) -> float:
        """Returns the value at a level from 0 to 1."""
        return float(self.start + (self.end - self.start) * level**self.power)


# Each spans from no artefact to several times the worst in training. Names and units are those of
# `FittedSensor`, `Sensor` and `Noise`.
RANGES = {
    "mixing": Range(0.0, 0.012, power=2),
    "nearness_power": Range(1.0, 8.0),
    "slant_noise": Range(0.0, 0.03, power=2),
    "closing": Range(0.0, 0.016, power=2),
    "opening": Range(0.0, 0.01, power=2),
    "fattening": Range(-0.008, 0.01),
    "blur": Range(0.0, 0.02, power=2),
    "merging": Range(0.0, 0.6),
    "baseline": Range(-0.1, 0.1),
    "grain": Range(0.004, 0.04),
    "ragged": Range(0.0, 0.006, power=2),
    "wobble_grain": Range(0.006, 0.08, power=2),
    "wobble": Range(0.0, 0.03, power=2),
    "speckle": Range(0.0, 0.04, power=2),
    "step": Range(0.0, 0.03, power=2),
    "steepest": Range(40.0, 1.0),
    "edge_loss": Range(0.0, 1.1),
    "rim_loss": Range(0.0, 1.1),
    "flying": Range(0.0, 1.1),
    "holes": Range(4.5, 0.5),
}

_LEAST_MIXING_PIXELS = 0.2
# Slant noise stops growing at this slope of the surface, and at this depth.
_STEEPEST_SLOPE = 4.0
_NOISIEST_DEPTH_M = 1.5

_MARGIN_M = 0.015  # Pixels this near to the hand's outline are compared.
# A pixel is compared with its neighbours at these multiples of about _LAG_UNIT_M.
_LAGS = (1, 2, 4, 8)
_LAG_UNIT_M = 0.0025
# The histogram bin of each depth difference from -65 to 65 mm. A hole has a bin of its own.
_LARGEST_STEP_MM = 65
_BIN_EDGES_MM = (-64, -24, -12, -6, -3, -1, 0, 1, 2, 4, 7, 13, 25, 65)
_BIN_OF_STEP = np.searchsorted(
    _BIN_EDGES_MM, np.arange(-_LARGEST_STEP_MM, _LARGEST_STEP_MM + 1), "right"
)
_HOLE_BIN = int(_BIN_OF_STEP.max()) + 1
# A binary code for each 3 x 3 patch of the hand's mask tells smooth outlines from ragged ones.
_PATCH_BITS = 2.0 ** np.arange(9).reshape(3, 3)
_OUTLINE_WEIGHT = 8


@dataclass(frozen=True)
class FittedSensor(Sensor):
    """A `Sensor` with two more artefacts: mixed pixels across any edge, and noise on slopes."""

    mixing: float = 0.0  # the width over which surfaces blend, in radians
    nearness_power: float = 1.0  # the higher, the more the nearer surface prevails in a blend
    slant_noise: float = 0.0  # more speckle where a surface turns away, and so returns less light

    def observe(self, clean: np.ndarray, focal: float, rng: np.random.Generator) -> np.ndarray:
        mixing_pixels = self.mixing * focal
        if mixing_pixels > _LEAST_MIXING_PIXELS:
            nearness = cv2.GaussianBlur(clean**-self.nearness_power, (0, 0), mixing_pixels)
            clean = nearness ** (-1 / self.nearness_power)
        depth = super().observe(clean, focal, rng)
        noise = rng.standard_normal(depth.shape, np.float32)
        _add_slant_noise(depth, clean, focal, self.slant_noise, noise)
        return depth


@kernel
def _add_slant_noise(
    depth: np.ndarray, clean: np.ndarray, focal: float, strength: float, noise: np.ndarray
) -> None:
    """Adds unit `noise` to `depth` in place, scaled by the clean slope and the depth squared."""
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            across = clean[v, u + 1] - clean[v, u - 1]
            down = clean[v + 1, u] - clean[v - 1, u]
            slope = np.sqrt(across * across + down * down) * focal / (2 * clean[v, u])
            distance = min(depth[v, u], _NOISIEST_DEPTH_M)
            depth[v, u] += strength * min(slope, _STEEPEST_SLOPE) * distance**2 * noise[v, u]


class _View(NamedTuple):
    """One recorded hand beside its rendering. Images are (H, W), and depths in metres."""

    clean: np.ndarray  # the fitted mesh in front of a flat background
    measured: np.ndarray
    compared: np.ndarray  # the mask of the pixels that count
    hand_limit: float  # a deeper pixel is not of the hand
    crop_limit: float  # a deeper pixel is behind the crop, and so a hole to the network
    focal: float  # pixels
    lags: np.ndarray  # pixels


def fit_sensors(samples: list[HandSample], advance: Callable[[float], None]) -> list[Sensor]:
    """Returns the best few sensors for labelled samples, best first.

    They differ where the recording leaves a parameter in doubt. `advance` is told the share of the
    search that is done.
    """
    views = [_make_view(sample) for sample in subsample(samples, _SAMPLES)]
    target = _histograms(views, [view.measured for view in views])
    focal = max(view.focal for view in views)
    generations = count(1)

    def cost(levels: np.ndarray) -> float:
        sensor = _sensor_at(levels, focal)
        rng = np.random.default_rng(0)  # Every candidate gets the same noise.
        images = [sensor.observe(view.clean, view.focal, rng) for view in views]
        difference = _histograms(views, images) - target
        return float((difference**2).sum() / (target**2).sum())

    search = differential_evolution(
        cost,
        [(0, 1)] * len(RANGES),
        strategy="currenttobest1bin",
        maxiter=GENERATIONS,
        init=np.random.default_rng(0).random((_POPULATION, len(RANGES))),
        mutation=(0.4, 0.9),
        polish=False,
        seed=0,
        callback=lambda *_, **__: advance(next(generations) / GENERATIONS),
    )
    best = np.argsort(search.population_energies)[:_SENSORS_KEPT]
    return [_sensor_at(levels, focal) for levels in search.population[best]]


def _sensor_at(levels: np.ndarray, focal: float) -> Sensor:
    """Makes the sensor for one level, from 0 to 1, of each of RANGES."""
    values = {name: RANGES[name].at(level) for name, level in zip(RANGES, levels, strict=True)}
    noise = Noise(**{name: values.pop(name) for name in Noise._fields if name in values})
    baseline = values.pop("baseline")
    return FittedSensor(focal, baselines=(baseline,), noise=noise, **values)


def _make_view(sample: HandSample) -> _View:
    model = load_hand_model()
    hand = sample.hand
    focal = sample.window.intrinsics.fx
    metres_per_pixel = sample.crop.centre[2] / focal
    hand_limit = hand.joints[:, 2].max() + _MARGIN_M
    measured = to_metres(sample.window.depth)

    def metres_to(mask: np.ndarray) -> np.ndarray:
        pixels = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        return metres_per_pixel * pixels

    arm_vertices = hand.to_camera(model.skin(hand.angles, hand.shape))
    arm_depth = sample.render(arm_vertices, wound_for(hand.side, model.arm_faces))
    is_hand = sample.render(hand.vertices, hand.faces) < EMPTY_M
    is_forearm = (arm_depth < EMPTY_M) & ~is_hand
    to_hand = metres_to(is_hand)
    # The wrist's bend and the sleeve are unknown, so pixels nearer to the forearm are left out.
    compared = (to_hand < _MARGIN_M) & (to_hand < metres_to(is_forearm))

    # The background is flat, at the median depth of a ring round the hand. Holes count as far.
    ring = measured[(to_hand > _MARGIN_M) & (to_hand < 3 * _MARGIN_M)]
    ring = np.append(np.where(ring > 0, ring, EMPTY_M), EMPTY_M)
    background = max(np.quantile(ring, 0.5, method="lower"), hand_limit + _MARGIN_M)
    clean = np.minimum(arm_depth, np.float32(background))

    left, top, width, height = cv2.boundingRect((to_hand < 2 * _MARGIN_M).astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    return _View(
        clean=clean[box].copy(),
        measured=measured[box].copy(),
        compared=compared[box].copy(),
        hand_limit=hand_limit,
        crop_limit=sample.crop.centre[2] + CUBE_HALF_M,
        focal=focal,
        lags=np.array(_LAGS) * max(round(_LAG_UNIT_M / metres_per_pixel), 1),
    )


def _histograms(views: list[_View], images: list[np.ndarray]) -> np.ndarray:
    """Returns one vector that describes the noise and outlines of depth images of the views.

    It holds the square roots of the counts, so that rare patterns such as edges weigh too.
    """
    steps = np.zeros((len(_LAGS), 2, _HOLE_BIN + 1, _HOLE_BIN + 1))
    outlines = np.zeros(2**_PATCH_BITS.size)
    for view, image in zip(views, images, strict=True):
        millimetres = np.rint(1000 * image * (image < view.crop_limit)).astype(np.int32)
        _count_steps(millimetres, view.compared, 1000 * view.hand_limit, view.lags, steps)
        is_hand = (image > 0) & (image < view.hand_limit)
        patch_codes = cv2.filter2D(is_hand.astype(np.uint8), cv2.CV_16S, _PATCH_BITS)
        outlines += np.bincount(patch_codes[view.compared], minlength=len(outlines))
    # Code 0 is a patch with no hand in it.
    return np.sqrt(np.append(steps, _OUTLINE_WEIGHT * outlines[1:]))


@kernel
def _count_steps(
    millimetres: np.ndarray,
    compared: np.ndarray,
    hand_limit_mm: float,
    lags: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Adds each pixel of the hand to `counts`, by the depth steps to its opposite neighbours.

    The axes of `counts` are the lag, across or down, the bin before, and the bin after.
    """
    height, width = millimetres.shape

    def step_bin(v: int, u: int, z: int) -> int:
        neighbour = millimetres[min(max(v, 0), height - 1), min(max(u, 0), width - 1)]
        if neighbour == 0:
            return _HOLE_BIN
        step = min(max(neighbour - z, -_LARGEST_STEP_MM), _LARGEST_STEP_MM)
        return _BIN_OF_STEP[step + _LARGEST_STEP_MM]

    for v in range(height):
        for u in range(width):
            z = millimetres[v, u]
            if compared[v, u] and 0 < z < hand_limit_mm:
                for level, lag in enumerate(lags):
                    counts[level, 0, step_bin(v, u - lag, z), step_bin(v, u + lag, z)] += 1
                    counts[level, 1, step_bin(v - lag, u, z), step_bin(v + lag, u, z)] += 1
