"""What each kind of depth sensor does to a clean image.

Sizes across the image are angles in radians, so that a sensor can be applied at any resolution.
Errors in depth are in metres at a distance of 1 m, and grow with the square of the distance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import OptionError

SENSOR_KINDS = ("active_stereo", "passive_stereo", "structured_light", "time_of_flight", "ideal")
_FARTHEST_M = 6.0
_NEVER_TOO_STEEP = 1e3

# Noise is looked up in a square texture, whose smooth channels have bumps this many pixels across.
_TEXTURE_SIDE, _TEXTURE_GRAIN = 512, 8
_WHITE = 3  # the channel that is not smooth

# Draws a value between that of the best sensor of a kind and that of the worst.
_Grader = Callable[[float, float], float]


class Noise(NamedTuple):
    """What a sensor does to each pixel. The defaults leave only a rare flying pixel."""

    grain: float = 0.01  # size of the ragged edges' bumps
    ragged: float = 0.0  # how far edges wander
    wobble_grain: float = 0.03  # size of the slow waves in depth
    wobble: float = 0.0  # and their height
    speckle: float = 0.0  # independent in each pixel
    step: float = 0.0  # disparity quantisation
    steepest: float = _NEVER_TOO_STEEP  # slope from which a surface gives no return
    edge_loss: float = 0.0  # chance of a hole on the near side of a jump
    rim_loss: float = 0.0  # and on its far side
    flying: float = 0.0  # chance that an edge pixel floats between the two surfaces
    holes: float = 9.0  # level of a unit normal field above which there is no return
    ripple: float = 0.0  # stereo matching favours whole pixels, which ripples every slope
    ripple_period: float = 0.03  # in inverse metres: one pixel of disparity


@dataclass(frozen=True)
class Sensor:
    """One depth sensor. With the defaults, it is the ideal one."""

    focal: float  # pixels; the resolution at which it is usually rendered
    closing: float = 0.0  # radius of the gaps that are bridged
    opening: float = 0.0  # radius of the thin parts that are lost
    fattening: float = 0.0  # how far near things grow; they shrink if it is negative
    blur: float = 0.0  # standard deviation
    merging: float = 0.0  # depth jump below which blur runs across an edge
    # Metres to each projector or second camera that casts a shadow, positive to the right.
    baselines: tuple[float, ...] = ()
    noise: Noise = Noise()  # noqa: RUF009 (a tuple)
    seams: float = 0.0  # radius by which holes grow

    def observe(self, clean: np.ndarray, focal: float, rng: np.random.Generator) -> np.ndarray:
        """The sensor's image of a clean one that was rendered at `focal` pixels.

        Both are float32 metres. The result has 0 where there is no return.
        """
        depth = self._blurred(self._reshaped(clean, focal), focal)
        texture_shifts = rng.integers(_TEXTURE_SIDE, size=6)
        depth = _with_noise(depth, focal, self.noise, _texture(), texture_shifts)
        if seam := _whole_pixels(self.seams, focal):
            depth *= cv2.erode((depth > 0).view(np.uint8), _disc(seam))
        for baseline in self.baselines:
            _cast_shadows(depth if baseline > 0 else depth[:, ::-1], abs(baseline) * focal)
        depth[depth > _FARTHEST_M] = 0
        return depth

    def _reshaped(self, depth: np.ndarray, focal: float) -> np.ndarray:
        """Closes, opens and fattens the outlines, in at most three passes."""
        closing = _whole_pixels(self.closing, focal)
        opening = _whole_pixels(self.opening, focal)
        fattening = _whole_pixels(self.fattening, focal)
        for growth in (closing, -closing - opening, opening + fattening):
            if growth > 0:  # Erosion takes the minimum, and so grows whatever is nearer.
                depth = cv2.erode(depth, _disc(growth))
            elif growth < 0:
                depth = cv2.dilate(depth, _disc(-growth))
        return depth

    def _blurred(self, depth: np.ndarray, focal: float) -> np.ndarray:
        sigma = self.blur * focal
        if sigma <= 0.35:
            return depth
        taps = cv2.getGaussianKernel(2 * math.ceil(1.8 * sigma) + 1, sigma, cv2.CV_32F).ravel()
        for _ in range(2):  # Along the columns, and then along the rows.
            depth = cv2.transpose(_blur_columns(depth, taps, self.merging))
        return depth


def make_sensor(kind: str, rng: np.random.Generator, severity: float | None = None) -> Sensor:
    """A random sensor of one of `SENSOR_KINDS`.

    `severity` runs from 0, for the best of its kind, to 1. It is random if it is not given.
    """
    if kind not in SENSOR_KINDS:
        raise OptionError(f"sensor {kind!r} is not one of {', '.join(SENSOR_KINDS)}")
    level = rng.random() if severity is None else severity

    def graded(best: float, worst: float) -> float:
        own_level = min(max(level + rng.uniform(-0.3, 0.3), 0.0), 1.0)
        return best + (worst - best) * own_level

    projector_side = 1 if rng.random() < 0.5 else -1
    if kind == "ideal":
        return Sensor(focal=rng.uniform(400, 650))
    if kind == "time_of_flight":
        return _time_of_flight(rng, graded, projector_side)
    if kind == "structured_light":
        return _structured_light(rng, graded, projector_side)
    return _stereo(rng, graded, projector_side, roughness=1.3 if kind == "passive_stereo" else 1.0)


def _time_of_flight(rng: np.random.Generator, graded: _Grader, side: int) -> Sensor:
    filters_edges = rng.random() < 0.7
    noise = Noise(
        ragged=graded(0, 0.0006),
        wobble_grain=0.08,
        wobble=graded(0.001, 0.004),
        speckle=graded(0.001, 0.004),
        steepest=graded(16, 6) if filters_edges else _NEVER_TOO_STEEP,
        edge_loss=graded(0.3, 1.1) * filters_edges,
        rim_loss=float(filters_edges),
        flying=graded(0.2, 0.8),
        holes=graded(5, 3.2),
    )
    return Sensor(
        baselines=(side * rng.uniform(0.01, 0.05),),
        focal=graded(520, 250),
        fattening=graded(0, 0.002),
        blur=graded(0.001, 0.004),
        merging=0.07,
        noise=noise,
    )


def _structured_light(rng: np.random.Generator, graded: _Grader, side: int) -> Sensor:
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
    return Sensor(
        closing=graded(0.001, 0.007),
        opening=graded(0, 0.004),
        fattening=rng.uniform(-0.002, 0.004),
        blur=graded(0.001, 0.005),
        focal=rng.uniform(520, 600),
        merging=graded(0.015, 0.05),
        baselines=(side * rng.uniform(0.03, 0.08),),
        noise=noise,
    )


def _stereo(rng: np.random.Generator, graded: _Grader, side: int, roughness: float) -> Sensor:
    noise = Noise(
        grain=rng.uniform(0.007, 0.02),
        ragged=graded(0.0006, 0.0024) * roughness,
        wobble_grain=rng.uniform(0.02, 0.05),
        wobble=graded(0.001, 0.004) * roughness,
        speckle=graded(0.0002, 0.0008),
        steepest=graded(24, 9),
        edge_loss=graded(0, 0.4),
        rim_loss=graded(0, 0.9),
        holes=graded(5.2, 3.4) / roughness,
    )
    return Sensor(
        closing=graded(0.001, 0.012),
        opening=graded(0, 0.0065),
        fattening=rng.uniform(-0.003, 0.004) * roughness,
        blur=graded(0.002, 0.012),
        baselines=(side * rng.uniform(0.02, 0.075), -side * rng.uniform(0, 0.015)),
        focal=rng.uniform(400, 700),
        merging=graded(0.04, 0.2),
        noise=noise,
    )


def harder_sensor(kind: str, rng: np.random.Generator) -> Sensor:
    """A sensor of that kind, often with one of the traits that make real ones hard to read."""
    sensor = make_sensor(kind, rng)
    if kind.endswith("stereo") and rng.random() < 0.55:
        sensor = tuned_for_density(rng, sensor)
    if kind == "time_of_flight" and rng.random() < 0.35:  # Wide black seams round every edge.
        noise = sensor.noise._replace(rim_loss=1.0, steepest=rng.uniform(3, 9))
        sensor = replace(sensor, noise=noise, seams=rng.uniform(0.001, 0.005))
    if rng.random() < 0.07:  # A small sensor, or a decimated image.
        sensor = replace(sensor, focal=rng.uniform(190, 400))
    return sensor


def tuned_for_density(rng: np.random.Generator, stereo: Sensor) -> Sensor:
    """Stereo that leaves few holes, so that a hand melts into the table that it lies on."""
    noise = stereo.noise._replace(
        edge_loss=0.0,
        rim_loss=0.0,
        steepest=_NEVER_TOO_STEEP,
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


def _whole_pixels(angle: float, focal: float) -> int:
    return math.floor(angle * focal + 0.5)


@cache
def _disc(radius: int) -> np.ndarray:
    offsets = np.arange(-radius, radius + 1)
    return (offsets**2 + offsets[:, None] ** 2 <= radius * (radius + 0.6)).astype(np.uint8)


@cache
def _texture() -> np.ndarray:
    """Unit normal noise (side, side, 4) that tiles. Looking it up is cheaper than drawing it."""
    white = np.random.default_rng(3).standard_normal((4, _TEXTURE_SIDE, _TEXTURE_SIDE))
    frequency = np.fft.fftfreq(_TEXTURE_SIDE) * _TEXTURE_GRAIN
    low_pass = np.exp(-4 * (frequency**2 + frequency[:, None] ** 2))
    smooth = np.fft.ifft2(np.fft.fft2(white[:_WHITE]) * low_pass).real
    channels = [*(smooth / smooth.std()), white[_WHITE]]
    return np.ascontiguousarray(np.dstack(channels), np.float32)


@kernel
def _blur_columns(depth: np.ndarray, taps: np.ndarray, merging: float) -> np.ndarray:
    """Blurs along the columns. The blur fades out across jumps of more than `merging`."""
    height, width = depth.shape
    blurred = np.empty_like(depth)
    total, weights, per_largest_jump = np.empty((3, width), np.float32)
    for row in range(height):
        here = depth[row]
        for u in range(width):
            total[u] = 0
            weights[u] = 0
            per_largest_jump[u] = 1 / min(max(merging * here[u] ** 2, 0.012), 0.15)
        for tap in range(len(taps)):
            there = depth[min(max(row + tap - len(taps) // 2, 0), height - 1)]
            strength = taps[tap]
            for u in range(width):
                jump = (there[u] - here[u]) * per_largest_jump[u]
                weight = strength * max(np.float32(1) - jump * jump, np.float32(0))
                total[u] += weight * there[u]
                weights[u] += weight
        for u in range(width):
            blurred[row, u] = total[u] / weights[u]
    return blurred


@kernel
def _with_noise(
    depth: np.ndarray, focal: float, noise: Noise, texture: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Applies `noise` to each pixel.

    The texture is read at three scales: fine bumps, coarse waves, and white noise. `shifts` holds
    the row at which each of them starts, and then the column.
    """
    height, width = depth.shape
    result = np.empty_like(depth)
    wrap = _TEXTURE_SIDE - 1
    bump_top, wave_top, white_top, bump_left, wave_left, white_left = shifts
    bump_scale = _TEXTURE_GRAIN / (noise.grain * focal)
    wave_scale = _TEXTURE_GRAIN / (noise.wobble_grain * focal)
    wander = noise.ragged * focal
    edge_slope = 8 / focal
    for row in range(height):
        bumps = texture[(bump_top + int(row * bump_scale)) & wrap]
        waves = texture[(wave_top + int(row * wave_scale)) & wrap]
        white = texture[(white_top + row) & wrap]
        for column in range(width):
            # Edges become ragged because each pixel is read from a place nearby.
            bump = (bump_left + int(column * bump_scale)) & wrap
            v = min(max(int(row + 0.5 + wander * bumps[bump, 0]), 0), height - 1)
            u = min(max(int(column + 0.5 + wander * bumps[bump, 1]), 0), width - 1)
            z = depth[v, u]
            if z > _FARTHEST_M:
                result[row, column] = z
                continue

            wave = (wave_left + int(column * wave_scale)) & wrap
            wobble = waves[wave, 0]
            speckle = white[(white_left + column) & wrap, _WHITE]
            luck = min(max(0.5 + 0.25 * bumps[bump, 2], 0.0), 1.0)
            is_lost = waves[wave, 1] > noise.holes

            # Edges and steep surfaces show in how far the neighbours are behind it, or before it.
            above, below = depth[max(v - 1, 0), u], depth[min(v + 1, height - 1), u]
            left, right = depth[v, max(u - 1, 0)], depth[v, min(u + 1, width - 1)]
            behind = max(above, below, left, right) - z
            before = z - min(above, below, left, right)
            is_edge = max(behind, before) > max(z * edge_slope, 0.03)
            if is_edge:
                loss = noise.edge_loss if behind > before else noise.rim_loss
                is_lost |= luck < loss * 1.5 - 0.25
                is_flying = 0.5 + 0.25 * speckle < noise.flying * 1.5 - 0.25
                if is_flying:
                    z += min(behind, 0.1) * 0.4 * luck**2 - min(before, 0.3) * luck
            else:
                is_lost |= (behind + before) * focal > z * noise.steepest * (0.5 + 3 * luck)

            z += max(z * z, 0.25) * (noise.wobble * wobble + noise.speckle * speckle)
            if noise.ripple:
                phase = 1 / (z * noise.ripple_period) % 1
                z += z * z * noise.ripple * (abs(4 * phase - 2) - 1)
            if noise.step:
                z = 1 / (noise.step * math.floor(1 / (z * noise.step) + 0.5))
            result[row, column] = 0 if is_lost else z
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
