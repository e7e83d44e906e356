"""What each kind of depth sensor does to a clean image.

Sizes across the image are angles (radians), so one sensor can be applied at any rendering resolution. Depth errors
are given at 1 m, and grow with the square of the distance.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import OptionError

SENSOR_KINDS = ("active_stereo", "passive_stereo", "structured_light", "time_of_flight", "ideal")
_FARTHEST_M = 6.0
_TEXTURE_SIDE, _TEXTURE_GRAIN = 512, 8


class Noise(NamedTuple):
    grain: float = 0.01  # size of the ragged edges' bumps
    ragged: float = 0.0  # how far edges wander
    wobble_grain: float = 0.03
    wobble: float = 0.0  # slow waves in depth
    speckle: float = 0.0  # independent in each pixel
    step: float = 0.0  # disparity quantisation
    steepest: float = 1e3  # slope from which a surface gives no return
    edge_loss: float = 0.0  # chance of a hole on the near side of a jump
    rim_loss: float = 0.0  # and on its far side
    flying: float = 0.0  # chance that an edge pixel floats between the two surfaces
    holes: float = 9.0  # level of a unit normal field above which there is no return
    ripple: float = 0.0  # stereo matching favours whole pixels, which ripples every slope
    ripple_period: float = 0.03  # in inverse metres: one pixel of disparity


@dataclass(frozen=True)
class Sensor:
    focal: float  # pixels
    closing: float = 0.0  # radius of the gaps that are bridged
    opening: float = 0.0  # radius of the thin parts that are lost
    fattening: float = 0.0
    blur: float = 0.0
    merging: float = 0.0  # depth jump below which blur runs across an edge
    baselines: tuple[
        float, ...
    ] = ()  # metres to each projector or camera that casts a shadow; signed
    noise: Noise = Noise()  # noqa: RUF009 (a tuple)
    seams: float = 0.0  # radius by which holes grow

    def observe(self, clean: np.ndarray, focal: float, rng: np.random.Generator) -> np.ndarray:
        """Metres, with 0 for no return, from a clean image rendered at `focal` pixels."""
        depth = clean
        closing, opening, fattening = (
            math.floor(size * focal + 0.5) for size in (self.closing, self.opening, self.fattening)
        )
        # Erosion takes the minimum, and so grows whatever is nearer.
        for grow in (
            (closing, -closing - opening, opening + fattening)
            if closing or opening
            else (fattening,)
        ):
            if grow:
                depth = (cv2.erode if grow > 0 else cv2.dilate)(depth, _disc(abs(grow)))
        sigma = self.blur * focal
        if sigma > 0.35:
            taps = cv2.getGaussianKernel(2 * math.ceil(1.8 * sigma) + 1, sigma, cv2.CV_32F).ravel()
            for _ in range(2):
                depth = cv2.transpose(_blur_columns(depth, taps, self.merging))
        depth = _corrupt(depth, focal, self.noise, _texture(), rng.integers(_TEXTURE_SIDE, size=6))
        if seam := math.floor(self.seams * focal + 0.5):
            depth *= cv2.erode((depth > 0).view(np.uint8), _disc(seam))
        for baseline in self.baselines:
            _cast_shadows(depth if baseline > 0 else depth[:, ::-1], abs(baseline) * focal)
        depth[depth > _FARTHEST_M] = 0
        return depth


def make_sensor(kind: str, rng: np.random.Generator, severity: float | None = None) -> Sensor:
    """A sensor of that kind. `severity` runs from 0, the best of its kind, to 1, and is random when not given."""
    if kind not in SENSOR_KINDS:
        raise OptionError(f"sensor {kind!r} is not one of {', '.join(SENSOR_KINDS)}")
    level = rng.random() if severity is None else severity

    def graded(best: float, worst: float) -> float:
        return best + (worst - best) * min(max(level + rng.uniform(-0.3, 0.3), 0.0), 1.0)

    side = 1 if rng.random() < 0.5 else -1
    if kind == "ideal":
        return Sensor(rng.uniform(400, 650))
    if kind == "time_of_flight":
        filtered = rng.random() < 0.7
        noise = Noise(
            ragged=graded(0, 0.0006),
            wobble_grain=0.08,
            wobble=graded(0.001, 0.004),
            speckle=graded(0.001, 0.004),
            steepest=graded(16, 6) if filtered else 1e3,
            edge_loss=graded(0.3, 1.1) * filtered,
            rim_loss=float(filtered),
            flying=graded(0.2, 0.8),
            holes=graded(5, 3.2),
        )
        lamp = (side * rng.uniform(0.01, 0.05),)
        return Sensor(
            graded(520, 250), 0, 0, graded(0, 0.002), graded(0.001, 0.004), 0.07, lamp, noise
        )
    if kind == "structured_light":
        noise = Noise(
            grain=rng.uniform(0.005, 0.012),
            ragged=graded(0.0008, 0.0024),
            wobble_grain=0.015,
            wobble=graded(0.0005, 0.002),
            speckle=0.0005,
            step=graded(0.001, 0.0034),
            steepest=graded(16, 5),
            edge_loss=graded(0, 0.4),
            rim_loss=graded(0, 0.7),
            holes=graded(4.5, 2.9),
        )
        shape = (
            graded(0.001, 0.007),
            graded(0, 0.004),
            rng.uniform(-0.002, 0.004),
            graded(0.001, 0.005),
        )
        return Sensor(
            rng.uniform(520, 600),
            *shape,
            graded(0.015, 0.05),
            (side * rng.uniform(0.03, 0.08),),
            noise,
        )
    worse = 1.3 if kind == "passive_stereo" else 1.0
    noise = Noise(
        grain=rng.uniform(0.007, 0.02),
        ragged=graded(0.0006, 0.0024) * worse,
        wobble_grain=rng.uniform(0.02, 0.05),
        wobble=graded(0.001, 0.004) * worse,
        speckle=graded(0.0002, 0.0008),
        steepest=graded(24, 9),
        edge_loss=graded(0, 0.4),
        rim_loss=graded(0, 0.9),
        holes=graded(5.2, 3.4) / worse,
    )
    shape = (
        graded(0.001, 0.012),
        graded(0, 0.0065),
        rng.uniform(-0.003, 0.004) * worse,
        graded(0.002, 0.012),
    )
    baselines = (side * rng.uniform(0.02, 0.075), -side * rng.uniform(0, 0.015))
    return Sensor(rng.uniform(400, 700), *shape, graded(0.04, 0.2), baselines, noise)


def harder_sensor(kind: str, rng: np.random.Generator) -> Sensor:
    """A sensor of that kind, often with one of the traits that make real ones hard to read."""
    sensor = make_sensor(kind, rng)
    if kind.endswith("stereo") and rng.random() < 0.55:
        sensor = _tuned_for_density(rng, sensor)
    if kind == "time_of_flight" and rng.random() < 0.35:  # Wide black seams round every edge.
        noise = sensor.noise._replace(rim_loss=1.0, steepest=rng.uniform(3, 9))
        sensor = replace(sensor, noise=noise, seams=rng.uniform(0.001, 0.005))
    if rng.random() < 0.07:  # A small sensor, or a decimated image.
        sensor = replace(sensor, focal=rng.uniform(190, 400))
    return sensor


def _tuned_for_density(rng: np.random.Generator, stereo: Sensor) -> Sensor:
    """Stereo that leaves few holes, so that a hand melts into the table that it lies on."""
    noise = stereo.noise._replace(
        edge_loss=0.0,
        rim_loss=0.0,
        steepest=1e3,
        wobble=rng.uniform(0.001, 0.0045),
        ripple=rng.uniform(0.001, 0.005) * (rng.random() < 0.4),
        ripple_period=rng.uniform(0.02, 0.055),
    )
    return replace(
        stereo,
        opening=stereo.opening * rng.uniform(0.8, 1.3),
        fattening=rng.uniform(-0.004, 0.003),
        blur=rng.uniform(0.005, 0.018),
        merging=rng.uniform(0.1, 0.35),
        noise=noise,
    )


@cache
def _disc(radius: int) -> np.ndarray:
    offsets = np.arange(-radius, radius + 1)
    return (offsets**2 + offsets[:, None] ** 2 <= radius * (radius + 0.6)).astype(np.uint8)


@cache
def _texture() -> np.ndarray:
    """Tileable unit normal noise: three smooth channels and a white one. Looking it up is cheaper than drawing it."""
    white = np.random.default_rng(3).standard_normal((4, _TEXTURE_SIDE, _TEXTURE_SIDE))
    frequency = np.fft.fftfreq(_TEXTURE_SIDE) * _TEXTURE_GRAIN
    smooth = np.fft.ifft2(
        np.fft.fft2(white[:3]) * np.exp(-4 * (frequency**2 + frequency[:, None] ** 2))
    ).real
    return np.ascontiguousarray(np.dstack([*(smooth / smooth.std()), white[3]]), np.float32)


@kernel
def _blur_columns(depth: np.ndarray, taps: np.ndarray, merging: float) -> np.ndarray:
    """A blur that fades out across jumps, and so joins only surfaces that are close in disparity."""
    height, width = depth.shape
    blurred = np.empty_like(depth)
    total, weights, reach = np.empty((3, width), np.float32)
    for row in range(height):
        here = depth[row]
        for u in range(width):
            total[u], weights[u], reach[u] = 0, 0, 1 / min(max(merging * here[u] ** 2, 0.012), 0.15)
        for tap in range(len(taps)):
            there, strength = depth[min(max(row + tap - len(taps) // 2, 0), height - 1)], taps[tap]
            for u in range(width):
                jump = (there[u] - here[u]) * reach[u]
                weight = strength * max(np.float32(1) - jump * jump, np.float32(0))
                total[u] += weight * there[u]
                weights[u] += weight
        for u in range(width):
            blurred[row, u] = total[u] / weights[u]
    return blurred


@kernel
def _corrupt(
    depth: np.ndarray, focal: float, noise: Noise, texture: np.ndarray, at: np.ndarray
) -> np.ndarray:
    height, width = depth.shape
    result, wrap = np.empty_like(depth), _TEXTURE_SIDE - 1
    fine, coarse = (
        _TEXTURE_GRAIN / (noise.grain * focal),
        _TEXTURE_GRAIN / (noise.wobble_grain * focal),
    )
    wander, jump_slope = noise.ragged * focal, 8 / focal
    for row in range(height):
        bumps, waves = (
            texture[(at[0] + int(row * fine)) & wrap],
            texture[(at[1] + int(row * coarse)) & wrap],
        )
        white = texture[(at[2] + row) & wrap]
        for column in range(width):
            bump, wave = (at[3] + int(column * fine)) & wrap, (at[4] + int(column * coarse)) & wrap
            v = min(max(int(row + 0.5 + wander * bumps[bump, 0]), 0), height - 1)
            u = min(max(int(column + 0.5 + wander * bumps[bump, 1]), 0), width - 1)
            z = depth[v, u]
            if z > _FARTHEST_M:
                result[row, column] = z
                continue
            above, below = depth[max(v - 1, 0), u], depth[min(v + 1, height - 1), u]
            left, right = depth[v, max(u - 1, 0)], depth[v, min(u + 1, width - 1)]
            behind, before = max(above, below, left, right) - z, z - min(above, below, left, right)
            speckle = white[(at[5] + column) & wrap, 3]
            chance = min(max(0.5 + 0.25 * bumps[bump, 2], 0.0), 1.0)
            lost = waves[wave, 1] > noise.holes
            if max(behind, before) > max(z * jump_slope, 0.03):
                lost |= (
                    chance < (noise.edge_loss if behind > before else noise.rim_loss) * 1.5 - 0.25
                )
                if 0.5 + 0.25 * speckle < noise.flying * 1.5 - 0.25:
                    z += min(behind, 0.1) * 0.4 * chance**2 - min(before, 0.3) * chance
            else:
                lost |= (behind + before) * focal > z * noise.steepest * (0.5 + 3 * chance)
            z += max(z * z, 0.25) * (noise.wobble * waves[wave, 0] + noise.speckle * speckle)
            if noise.ripple:
                phase = 1 / (z * noise.ripple_period) % 1
                z += z * z * noise.ripple * (abs(4 * phase - 2) - 1)
            if noise.step:
                z = 1 / (noise.step * math.floor(1 / (z * noise.step) + 0.5))
            result[row, column] = 0 if lost else z
    return result


@kernel
def _cast_shadows(depth: np.ndarray, disparity_at_1m: float) -> None:
    """Blanks what a second viewpoint, off to the right, cannot see."""
    for row in range(depth.shape[0]):
        leftmost = np.inf
        for column in range(depth.shape[1] - 1, -1, -1):
            if depth[row, column] > 0:
                seen_at = column - disparity_at_1m / depth[row, column]
                if seen_at > leftmost + 0.5:
                    depth[row, column] = 0
                leftmost = min(leftmost, seen_at)
