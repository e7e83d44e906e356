"""A camera's lens: between points in the optical frame and pixels."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError

DISTORTION_MODELS = ("plumb_bob", "rational_polynomial", "equidistant")
FOCAL_RANGE_PX = (10.0, 100_000.0)
_COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_COEFFICIENTS = ("k1", "k2", "k3", "k4")
_UNTIL_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6)


class Lens(NamedTuple):
    """`Intrinsics` in the form that compiled kernels take, with OpenCV's names.

    k1 to k6 are the radial coefficients and p1, p2 the tangential ones. A fisheye has k1 to k4.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    k5: float = 0.0
    k6: float = 0.0
    is_fisheye: bool = False


@dataclass(frozen=True)
class Intrinsics:
    """Focal lengths and principal point in pixels, with (0, 0) the centre of the first pixel.

    `distortion` is in OpenCV's order: k1, k2, p1, p2[, k3[, k4, k5, k6]], or k1 to k4 for
    "equidistant". With `width` and `height`, images of any other size are refused.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int | None = None
    height: int | None = None
    distortion: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"

    def __post_init__(self) -> None:
        try:
            for name in ("fx", "fy", "cx", "cy"):
                object.__setattr__(self, name, float(getattr(self, name)))
            coefficients = () if self.distortion is None else np.ravel(self.distortion)
            object.__setattr__(self, "distortion", tuple(map(float, coefficients)))
        except (TypeError, ValueError) as error:
            raise InputError(f"intrinsics must be numbers: {error}") from error
        low, high = FOCAL_RANGE_PX
        for name, focal in (("fx", self.fx), ("fy", self.fy)):
            if not low <= focal <= high:
                raise InputError(
                    f"impossible intrinsics: {name} is {focal:g}, not {low:g} to {high:g} pixels"
                )
        for name, centre in (("cx", self.cx), ("cy", self.cy)):
            if not abs(centre) <= high:
                raise InputError(f"impossible intrinsics: {name} is {centre:g}")
        for name, side in (("width", self.width), ("height", self.height)):
            if side is not None and not side > 0:
                raise InputError(f"impossible intrinsics: {name} is {side}")
        self._check_distortion()

    def _check_distortion(self) -> None:
        if self.distortion_model not in DISTORTION_MODELS:
            raise InputError(
                f"distortion model {self.distortion_model!r} is not one of "
                f"{', '.join(DISTORTION_MODELS)}"
            )
        most = 4 if self.is_fisheye else 8
        if not all(map(math.isfinite, self.distortion)) or any(self.distortion[most:]):
            raise InputError(
                f"{self.distortion_model} takes up to {most} finite coefficients, "
                f"not {self.distortion}"
            )

    @property
    def is_fisheye(self) -> bool:
        return self.distortion_model == "equidistant"

    @property
    def is_pinhole(self) -> bool:
        return not self.is_fisheye and not any(self.distortion)

    @property
    def matrix(self) -> np.ndarray:
        """The 3 x 3 camera matrix K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @cached_property
    def lens(self) -> Lens:
        """These intrinsics as `project_point` and other kernels take them."""
        names = _FISHEYE_COEFFICIENTS if self.is_fisheye else _COEFFICIENTS
        named: dict[str, Any] = dict(zip(names, self.distortion, strict=False))
        return Lens(self.fx, self.fy, self.cx, self.cy, is_fisheye=self.is_fisheye, **named)

    def project(self, points: ArrayLike) -> np.ndarray:
        """Pixels (..., 2) of points (..., 3); NaN behind the camera."""
        points = np.asarray(points, np.float64)
        flat_points = np.array(points.reshape(-1, 3), order="C")
        return _project(self.lens, flat_points).reshape(*points.shape[:-1], 2)

    def unproject(self, pixels: ArrayLike, z: ArrayLike) -> np.ndarray:
        """Points (..., 3) seen at pixels (..., 2) with depths z."""
        offsets = np.asarray(pixels, np.float64) - (self.cx, self.cy)
        rays: np.ndarray = offsets / (self.fx, self.fy)
        if not self.is_pinhole and rays.size:
            rays = _undistort(self.lens, rays.reshape(-1, 1, 2)).reshape(rays.shape)
        at_unit_depth = np.concatenate([rays, np.ones_like(rays[..., :1])], axis=-1)
        return at_unit_depth * np.asarray(z)[..., None]


def _undistort(lens: Lens, rays: np.ndarray) -> np.ndarray:
    """Takes the lens's distortion out of normalised image coordinates (n, 1, 2)."""
    identity = np.eye(3)
    names = _FISHEYE_COEFFICIENTS if lens.is_fisheye else _COEFFICIENTS
    coefficients = np.array([getattr(lens, name) for name in names])
    if lens.is_fisheye:
        return cv2.fisheye.undistortPoints(rays, identity, coefficients)
    # OpenCV's default of five iterations leaves pixels of error on a wide lens. OpenCV 5 renames
    # the form that takes more.
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    return undistort(
        rays, identity, coefficients, R=identity, P=identity, criteria=_UNTIL_CONVERGED
    )


@kernel
def project_point(lens: Lens, x: float, y: float, z: float) -> tuple[float, float]:
    """The pixel (u, v) of a point in the optical frame, or NaN if it is behind the camera."""
    if z <= 0:
        return np.nan, np.nan
    x, y = x / z, y / z
    r2 = x * x + y * y
    if lens.is_fisheye:
        radius = math.sqrt(r2) + 1e-12
        angle = math.atan(radius)
        a2 = angle * angle
        polynomial = 1 + a2 * (lens.k1 + a2 * (lens.k2 + a2 * (lens.k3 + a2 * lens.k4)))
        gain = angle / radius * polynomial
        return lens.fx * x * gain + lens.cx, lens.fy * y * gain + lens.cy
    gain = 1 + r2 * (lens.k1 + r2 * (lens.k2 + r2 * lens.k3))
    gain /= 1 + r2 * (lens.k4 + r2 * (lens.k5 + r2 * lens.k6))
    u = x * gain + 2 * lens.p1 * x * y + lens.p2 * (r2 + 2 * x * x)
    v = y * gain + lens.p1 * (r2 + 2 * y * y) + 2 * lens.p2 * x * y
    return lens.fx * u + lens.cx, lens.fy * v + lens.cy


@kernel
def _project(lens: Lens, points: np.ndarray) -> np.ndarray:
    pixels = np.empty((len(points), 2))
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1] = project_point(lens, points[i, 0], points[i, 1], points[i, 2])
    return pixels
