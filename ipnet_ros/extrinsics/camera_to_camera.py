"""One camera's pose in another's frame, from a hand that both saw move."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from ipnet_ros.extrinsics.hand_path import (
    LEAST_SPREAD_M,
    CalibrationError,
    HandPath,
    HandPaths,
    spread_of,
)
from ipnet_ros.geometry.rotations import align, degrees_between
from ipnet_ros.geometry.transforms import rigid_transform, transform_points
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.tracking.config import CONFIG

_FEWEST_FRAMES = 12
_MOST_FRAMES = 600  # More add time, and no accuracy.
_CLOCK_OFFSETS_S = np.linspace(-0.5, 0.5, 51)
_FINE_CLOCK_OFFSETS_S = np.linspace(-0.02, 0.02, 21)
_LEAST_OVERLAP = 0.9  # of the most frames that any offset pairs
_OFFSET_GAIN = 0.75  # An offset must bring the mismatch down to this share.
_BIAS_SIGMA_M = 0.005  # How far a tracker may put all hands along its line of sight.
_ERROR_MEMORY_S = 0.5  # Frames that are closer in time than this have much the same error.
_STRETCHES = 6  # of the recording; every other one is held out
_SHORTEST_S = _STRETCHES * _ERROR_MEMORY_S
_MOST_HELD_OUT_ERROR_M = 0.04
_MOST_HALVES_APART_DEGREES = 5.0


class CameraFit(NamedTuple):
    reference_from_camera: np.ndarray  # 4 x 4
    frames: int  # in which both cameras saw the hand
    seconds: float  # that those frames cover
    spread: float  # metres by which the hand's path leaves a straight line
    held_out_error: float  # metres between the two cameras' joints, in frames that a fit left out
    halves_apart_degrees: float  # between the fits to two halves of the frames
    clock_offset: float  # seconds to add to the camera's stamps to get the reference's


class _Pairs(NamedTuple):
    """The same hands at the same instants, each in its own camera's frame."""

    reference: HandPath
    camera: HandPath

    def select(self, rows: np.ndarray) -> "_Pairs":
        return _Pairs(self.reference.select(rows), self.camera.select(rows))

    def distances(self, reference_from_camera: np.ndarray) -> np.ndarray:
        """(n, 21) between the two cameras' joints."""
        moved = transform_points(reference_from_camera, self.camera.joints)
        return np.linalg.norm(moved - self.reference.joints, axis=2)


def fit_camera(reference: HandPaths, camera: HandPaths) -> CameraFit:
    """Fits the pose whatever the motion was. `check_camera_fit` says whether to believe it."""
    offset = _clock_offset(reference, camera)
    pairs = _paired(reference, camera, offset)
    count = len(pairs.camera.stamps)
    if count < _FEWEST_FRAMES:
        seen = [sum(len(path.stamps) for path in each.values()) for each in (reference, camera)]
        raise CalibrationError(
            f"the cameras saw a hand in {seen[0]} and {seen[1]} frames, but at the same time in "
            f"only {count}; both must see it for a few seconds, and stamp it on one clock"
        )

    # Whole stretches are held out, since a frame's neighbours would give its error away.
    is_first_half = np.arange(count) * _STRETCHES // count % 2 == 0
    first, second = pairs.select(is_first_half), pairs.select(~is_first_half)
    first_fit, second_fit = _refined(first), _refined(second)
    held_out = np.concatenate([second.distances(first_fit), first.distances(second_fit)])
    centres = pairs.camera.joints.mean(axis=1)
    pose = _refined(pairs)
    # A few false hands elsewhere must not pass for motion.
    frame_errors = pairs.distances(pose).mean(axis=1)
    is_inlier = frame_errors <= 3 * np.median(frame_errors)
    return CameraFit(
        reference_from_camera=pose,
        frames=count,
        seconds=_seconds_covered(pairs.camera.stamps),
        spread=spread_of(centres[is_inlier]),
        held_out_error=float(np.median(held_out.mean(axis=1))),
        halves_apart_degrees=degrees_between(first_fit[:3, :3], second_fit[:3, :3]),
        clock_offset=offset,
    )


def check_camera_fit(fit: CameraFit) -> None:
    """Raises `CalibrationError` unless the motion determined the pose."""
    if fit.held_out_error > _MOST_HELD_OUT_ERROR_M:
        raise CalibrationError(
            f"no pose brings the cameras' hands nearer than {1000 * fit.held_out_error:.0f} mm; "
            "check that they saw the same hand, that neither moved, and their clocks and units"
        )
    if fit.seconds < _SHORTEST_S:
        raise CalibrationError(
            f"both cameras saw the hand for only {fit.seconds:.1f} s, which is too short to check "
            "a pose; show it to them for about 20 s"
        )
    if fit.spread < LEAST_SPREAD_M:
        raise CalibrationError(
            f"the hand stayed within {1000 * fit.spread:.0f} mm of a straight line, which leaves "
            "the rotation open; move it 20 cm or more up and down, sideways, and to and fro"
        )
    if fit.halves_apart_degrees > _MOST_HALVES_APART_DEGREES:
        raise CalibrationError(
            f"two halves of the recording give poses {fit.halves_apart_degrees:.0f} degrees apart; "
            "keep the cameras still, and move an open hand more widely and for longer"
        )


def _paired(reference: HandPaths, camera: HandPaths, offset: float) -> _Pairs:
    """The camera's frames, with the reference interpolated at their stamps plus `offset`."""
    references, cameras = [], []
    for side in SIDES:
        is_covered, interpolated = reference[side].at(camera[side].stamps + offset)
        references.append(interpolated)
        cameras.append(camera[side].select(is_covered))
    return _Pairs(_joined(references), _joined(cameras))


def _joined(paths: list[HandPath]) -> HandPath:
    return HandPath(*map(np.concatenate, zip(*paths, strict=True)))


def _seconds_covered(stamps: np.ndarray) -> float:
    steps = np.diff(np.unique(stamps))
    return float(np.minimum(steps, 2 * np.median(steps)).sum())


def _thinned(pairs: _Pairs) -> _Pairs:
    count = len(pairs.camera.stamps)
    return pairs.select(np.arange(0, count, count // _MOST_FRAMES + 1))


def _clock_offset(reference: HandPaths, camera: HandPaths) -> float:
    """The offset at which one rigid transform matches the paths best, or 0 if none stands out."""
    counts = [len(_paired(reference, camera, each).camera.stamps) for each in _CLOCK_OFFSETS_S]
    # Fewer frames are easier to match, so an offset must not win by leaving many out.
    fewest = max(_LEAST_OVERLAP * max(counts), 1)

    def mismatch(offset: float, fewest_frames: float = fewest) -> float:
        pairs = _paired(reference, camera, offset)
        if len(pairs.camera.stamps) < fewest_frames:
            return np.inf
        pairs = _thinned(pairs)
        pose, _ = _aligned(pairs)
        return float(np.median(pairs.distances(pose)))

    coarse = min(_CLOCK_OFFSETS_S, key=mismatch)
    best = float(min(coarse + _FINE_CLOCK_OFFSETS_S, key=mismatch))
    # Along a single stroke, an offset trades against the pose, and would only fit the noise.
    return best if mismatch(best) < _OFFSET_GAIN * mismatch(0.0, fewest_frames=1) else 0.0


def _aligned(pairs: _Pairs) -> tuple[np.ndarray, np.ndarray]:
    """A robust rigid fit, by reweighting with Cauchy's loss, and its weights (n, 21)."""
    points = pairs.camera.joints.reshape(-1, 3)
    targets = pairs.reference.joints.reshape(-1, 3)
    weights = precisions = 1 / (pairs.camera.errors**2 + pairs.reference.errors**2)
    for _ in range(5):
        pose = rigid_transform(*align(points, targets, weights.ravel()))
        distances = pairs.distances(pose)
        scale = 2 * np.median(distances) + 1e-6
        weights = precisions / (1 + (distances / scale) ** 2)
    return pose, weights / weights.sum()


def _refined(pairs: _Pairs) -> np.ndarray:
    """reference_from_camera, allowing for the tracker's errors along each line of sight.

    These errors are the larger, so they count less. They also have a constant part, which would
    shift the pose, so each camera's is fitted too. Only a change of the line of sight tells such a
    bias from a shift, and with little or noisy motion its prior keeps it near zero.
    """
    pairs = _thinned(pairs)
    start, weights = _aligned(pairs)
    targets = pairs.reference.joints
    points = transform_points(start, pairs.camera.joints)
    middle = points.mean(axis=(0, 1))
    reference_rays = unit(targets.mean(axis=1, keepdims=True))
    camera_rays = unit(points.mean(axis=1, keepdims=True) - start[:3, 3])

    # Scales each residual to a variance of one, for a recording's worth of independent errors.
    along = (
        reference_rays.swapaxes(1, 2) @ reference_rays + camera_rays.swapaxes(1, 2) @ camera_rays
    )
    covariances = 2 * np.eye(3) + (CONFIG.depth_error_ratio**2 - 1) * along
    whitening = np.linalg.cholesky(np.linalg.inv(covariances))
    scales = np.sqrt(weights)[..., None]
    variance = np.sum(((points - targets) @ whitening * scales) ** 2) / 3 + 1e-12
    independent = len(np.unique(pairs.camera.stamps // _ERROR_MEMORY_S))
    scales = scales * np.sqrt(independent / variance)

    def correction(parameters: np.ndarray) -> np.ndarray:
        rotation = Rotation.from_rotvec(parameters[:3]).as_matrix()
        return rigid_transform(rotation, middle + parameters[3:6] - rotation @ middle)

    def residuals(parameters: np.ndarray) -> np.ndarray:
        reference_bias, camera_bias = biases = parameters[6:]
        moved = transform_points(correction(parameters), points - camera_bias * camera_rays)
        gaps = moved - (targets - reference_bias * reference_rays)
        return np.concatenate([(gaps @ whitening * scales).ravel(), biases / _BIAS_SIGMA_M])

    return correction(least_squares(residuals, np.zeros(8), method="lm").x) @ start
