"""Simulated sensors whose images look like the recording's.

The fitted meshes are rendered and passed through a candidate sensor. Pixels are not compared one by one, as the fits'
own errors would pass for noise. What is compared is how often each small pattern of pixels occurs on the hand.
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
from ipnet_ros.training.adaptation.hand_samples import Sighting, evenly

GENERATIONS = 50
# From no fault at all to several times the worst in training, in the units of `Lookalike` and `Noise`.
RANGES = {
    "mixing": (0.0, 0.012),
    "nearness_power": (1.0, 8.0),
    "slant_noise": (0.0, 0.03),
    "closing": (0.0, 0.016),
    "opening": (0.0, 0.01),
    "fattening": (-0.008, 0.01),
    "blur": (0.0, 0.02),
    "merging": (0.0, 0.6),
    "baseline": (-0.1, 0.1),
    "grain": (0.004, 0.04),
    "ragged": (0.0, 0.006),
    "wobble_grain": (0.006, 0.08),
    "wobble": (0.0, 0.03),
    "speckle": (0.0, 0.04),
    "step": (0.0, 0.03),
    "steepest": (40.0, 1.0),
    "edge_loss": (0.0, 1.1),
    "rim_loss": (0.0, 1.1),
    "flying": (0.0, 1.1),
    "holes": (4.5, 0.5),
}
# These span decades, so the search is finest near zero.
_SQUARED = (
    "mixing",
    "slant_noise",
    "closing",
    "opening",
    "blur",
    "ragged",
    "wobble_grain",
    "wobble",
    "speckle",
    "step",
)
_SIGHTINGS, _POPULATION, _SENSORS = 24, 60, 12
_MARGIN_M, _SPACING_M = 0.015, 0.0025
_LEAST_MIXING_PIXELS = 0.2
_STEEPEST_SLANT = 4.0
_LAGS = (1, 2, 4, 8)
_STEP_CLASSES = np.searchsorted(
    [-64, -24, -12, -6, -3, -1, 0, 1, 2, 4, 7, 13, 25, 65], np.arange(-65, 66), "right"
)
_HOLE = int(_STEP_CLASSES.max()) + 1
# Each arrangement of hand and not hand in 3 x 3 pixels gets a number, which tells smooth outlines from ragged ones.
_NEIGHBOUR_BITS = 2.0 ** np.arange(9).reshape(3, 3)
_OUTLINE_WEIGHT = 8


@dataclass(frozen=True)
class Lookalike(Sensor):
    """Unlike training's sensors, it may blend surfaces across any jump, as large pixels and plain filters do."""

    mixing: float = 0.0  # the blend's width, in radians
    nearness_power: float = 1.0  # the higher, the more the nearer surface prevails
    slant_noise: float = 0.0  # more speckle where a surface turns away, and so returns less light

    def observe(self, clean: np.ndarray, focal: float, rng: np.random.Generator) -> np.ndarray:
        if self.mixing * focal > _LEAST_MIXING_PIXELS:
            nearness = cv2.GaussianBlur(clean**-self.nearness_power, (0, 0), self.mixing * focal)
            clean = nearness ** (-1 / self.nearness_power)
        depth = super().observe(clean, focal, rng)
        _roughen_slopes(
            depth, clean, focal, self.slant_noise, rng.standard_normal(depth.shape, np.float32)
        )
        return depth


@kernel
def _roughen_slopes(
    depth: np.ndarray, clean: np.ndarray, focal: float, strength: float, noise: np.ndarray
) -> None:
    for v in range(1, depth.shape[0] - 1):
        for u in range(1, depth.shape[1] - 1):
            across, down = clean[v, u + 1] - clean[v, u - 1], clean[v + 1, u] - clean[v - 1, u]
            slope = np.sqrt(across * across + down * down) * focal / (2 * clean[v, u])
            depth[v, u] += (
                strength * min(slope, _STEEPEST_SLANT) * min(depth[v, u], 1.5) ** 2 * noise[v, u]
            )


class _View(NamedTuple):
    clean: np.ndarray  # the mesh before a flat background, in metres
    measured: np.ndarray
    about_hand: np.ndarray
    farthest: float  # a deeper pixel is not of the hand
    far_face: float  # of the crop; to the network, anything deeper is a hole
    focal: float
    lags: np.ndarray


def find_lookalikes(sightings: list[Sighting], advance: Callable[[float], None]) -> list[Sensor]:
    """The best few, which differ where the recording leaves a fault in doubt."""
    views = [_view(each) for each in evenly(sightings, _SIGHTINGS)]
    wanted = _patterns(views, [view.measured for view in views])
    focal, generations = max(view.focal for view in views), count(1)

    def mismatch(levels: np.ndarray) -> float:
        sensor, rng = _sensor(levels, focal), np.random.default_rng(0)
        images = [sensor.observe(view.clean, view.focal, rng) for view in views]
        return float(((_patterns(views, images) - wanted) ** 2).sum() / (wanted**2).sum())

    search = differential_evolution(
        mismatch,
        [(0, 1)] * len(RANGES),
        strategy="currenttobest1bin",
        maxiter=GENERATIONS,
        init=np.random.default_rng(0).random((_POPULATION, len(RANGES))),
        mutation=(0.4, 0.9),
        polish=False,
        seed=0,
        callback=lambda *_, **__: advance(next(generations) / GENERATIONS),
    )
    return [
        _sensor(search.population[best], focal)
        for best in np.argsort(search.population_energies)[:_SENSORS]
    ]


def _sensor(levels: np.ndarray, focal: float) -> Sensor:
    faults = {
        name: float(least + (most - least) * level ** (2 if name in _SQUARED else 1))
        for (name, (least, most)), level in zip(RANGES.items(), levels, strict=True)
    }
    noise = Noise(**{name: faults.pop(name) for name in Noise._fields if name in faults})
    return Lookalike(focal, baselines=(faults.pop("baseline"),), noise=noise, **faults)


def _view(sighting: Sighting) -> _View:
    model, hand, focal = load_hand_model(), sighting.hand, sighting.window.intrinsics.fx
    arm = hand.to_camera(model.skin(hand.angles, hand.shape))
    with_forearm = sighting.render(arm, wound_for(hand.side, model.arm_faces))
    is_hand = sighting.render(hand.vertices, hand.faces) < EMPTY_M
    pixel_m, farthest = sighting.crop.centre[2] / focal, hand.joints[:, 2].max() + _MARGIN_M

    def metres_to(mask: np.ndarray) -> np.ndarray:
        return pixel_m * cv2.distanceTransform(
            (~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5
        )

    to_hand, measured = metres_to(is_hand), to_metres(sighting.window.depth)
    # The wrist's bend and the sleeve are unknown, so their surroundings are left out.
    about_hand = (to_hand < _MARGIN_M) & (to_hand < metres_to((with_forearm < EMPTY_M) & ~is_hand))
    around = measured[(to_hand > _MARGIN_M) & (to_hand < 3 * _MARGIN_M)]
    background = np.quantile(
        np.append(np.where(around > 0, around, EMPTY_M), EMPTY_M), 0.5, method="lower"
    )
    clean = np.minimum(with_forearm, np.float32(max(background, farthest + _MARGIN_M)))
    left, top, width, height = cv2.boundingRect((to_hand < 2 * _MARGIN_M).astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    lags = np.array(_LAGS) * max(round(_SPACING_M / pixel_m), 1)
    far_face = sighting.crop.centre[2] + CUBE_HALF_M
    return _View(
        clean[box].copy(),
        measured[box].copy(),
        about_hand[box].copy(),
        farthest,
        far_face,
        focal,
        lags,
    )


def _patterns(views: list[_View], images: list[np.ndarray]) -> np.ndarray:
    """Square roots of counts, so that rare patterns such as edges weigh too."""
    steps, outlines = (
        np.zeros((len(_LAGS), 2, _HOLE + 1, _HOLE + 1)),
        np.zeros(2**_NEIGHBOUR_BITS.size),
    )
    for view, image in zip(views, images, strict=True):
        millimetres = np.rint(1000 * image * (image < view.far_face)).astype(np.int32)
        _count(millimetres, view.about_hand, 1000 * view.farthest, view.lags, steps)
        codes = cv2.filter2D(
            ((image > 0) & (image < view.farthest)).astype(np.uint8), cv2.CV_16S, _NEIGHBOUR_BITS
        )
        outlines += np.bincount(codes[view.about_hand], minlength=len(outlines))
    return np.sqrt(np.append(steps, _OUTLINE_WEIGHT * outlines[1:]))


@kernel
def _count(
    millimetres: np.ndarray,
    where: np.ndarray,
    farthest: float,
    lags: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Sorts each pixel by the steps to its two neighbours, at each lag, across and down."""
    height, width = millimetres.shape
    reach = len(_STEP_CLASSES) // 2

    def step(v: int, u: int, z: int) -> int:
        other = millimetres[min(max(v, 0), height - 1), min(max(u, 0), width - 1)]
        return _STEP_CLASSES[min(max(other - z, -reach), reach) + reach] if other else _HOLE

    for v in range(height):
        for u in range(width):
            z = millimetres[v, u]
            if where[v, u] and 0 < z < farthest:
                for level, lag in enumerate(lags):
                    counts[level, 0, step(v, u - lag, z), step(v, u + lag, z)] += 1
                    counts[level, 1, step(v - lag, u, z), step(v + lag, u, z)] += 1
