"""The public benchmarks' metrics, computed from predictions and labels alone.

Arrays have H hands and J joints in each frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Poses
from ipnet_ros.datasets.public.ho3d import Ho3d
from ipnet_ros.hand.skeleton import WRIST, wrist_to_knuckle

AUC_THRESHOLDS_MM = np.linspace(0, 50, 100)
SUCCESS_THRESHOLDS_MM = (10, 20, 30, 40, 50, 60, 70, 80)
_CHUNK = 20_000  # frames that are aligned at once, to bound the memory

# Moves predicted joints (frames, H, J, 3) towards the true ones.
Alignment = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Truth:
    """The labels of a whole split, as arrays."""

    joints: np.ndarray  # (frames, H, J, 3), of the scored joints alone
    present: np.ndarray  # (frames, H)
    present_is_sure: np.ndarray  # (frames,)

    @classmethod
    def of(cls, dataset: Dataset, advance: Callable[[], None] = lambda: None) -> "Truth":
        """Reads every frame's labels, and calls `advance` after each."""
        scored = list(dataset.skeleton.scored)
        joints = np.empty((len(dataset), dataset.hands, len(scored), 3), np.float32)
        present = np.empty((len(dataset), dataset.hands), bool)
        present_is_sure = np.empty(len(dataset), bool)
        for index in range(len(dataset)):
            labels = dataset.labels(index)
            joints[index] = labels.joints[:, scored]
            present[index] = labels.present
            present_is_sure[index] = labels.present_is_sure
            advance()
        return cls(joints, present, present_is_sure)


def joint_errors(dataset: Dataset, truth: Truth, poses: Poses) -> dict[str, np.ndarray]:
    """Returns errors in mm (frames, H, J) under each alignment, with the benchmark's own first.

    NaN marks a joint that is not scored: it has no label, or the method never predicts it.
    Infinity marks the joints of a hand that was missed.
    """
    is_predicted = np.isfinite(poses.joints[..., 0]).any(axis=(0, 1))  # (J,)
    if not is_predicted.any():
        is_predicted[:] = True  # A method that found nothing has missed everything.
    alignments = _alignments(dataset, poses, is_predicted)

    errors = {name: np.empty(truth.joints.shape[:3], np.float32) for name in alignments}
    for start in range(0, len(dataset), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        found = poses.joints[chunk].astype(np.float64)
        true = truth.joints[chunk].astype(np.float64)
        is_scored = np.isfinite(true[..., 0]) & is_predicted
        is_scored &= is_scored.sum(axis=2, keepdims=True) > 1  # A wrist alone is no pose.
        is_missed = (is_scored & ~np.isfinite(found).all(axis=3)).any(axis=2, keepdims=True)
        true[~is_scored] = np.nan
        found[~is_scored | is_missed] = np.nan
        for name, align in alignments.items():
            distances = 1000 * np.linalg.norm(align(found, true) - true, axis=3)
            errors[name][chunk] = np.where(is_scored & is_missed, np.inf, distances)
    return errors


def _alignments(dataset: Dataset, poses: Poses, is_predicted: np.ndarray) -> dict[str, Alignment]:
    """Returns the alignments that apply to these predictions, from the strictest."""
    root = dataset.skeleton.scored.index(dataset.skeleton.hub)
    alignments: dict[str, Alignment] = {}
    if poses.is_absolute:
        alignments["absolute"] = lambda found, _: found
    if is_predicted[root]:
        alignments["wrist_relative"] = lambda found, true: found + (true - found)[:, :, root, None]
    if isinstance(dataset, Ho3d) and dataset.hands == 1:
        alignments["scale_aligned"] = _align_wrist_and_scale
    alignments["procrustes"] = procrustes
    return alignments


def procrustes(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Aligns each hand (..., J, 3) with the truth by the best shift, scale and orthogonal map.

    As in the benchmarks' scorers, that map may be a reflection. Joints that are NaN are ignored.
    """
    is_used = np.isfinite(found + true)
    count = np.maximum(is_used.sum(axis=-2, keepdims=True), 1)
    found_mean = np.where(is_used, found, 0).sum(axis=-2, keepdims=True) / count
    true_mean = np.where(is_used, true, 0).sum(axis=-2, keepdims=True) / count
    found_centred = np.where(is_used, found - found_mean, 0)
    true_centred = np.where(is_used, true - true_mean, 0)
    u, singular_values, vt = np.linalg.svd(found_centred.swapaxes(-1, -2) @ true_centred)
    scale = singular_values.sum(axis=-1) / np.maximum((found_centred**2).sum(axis=(-1, -2)), 1e-18)
    return scale[..., None, None] * (found - found_mean) @ (u @ vt) + true_mean


def _align_wrist_and_scale(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """HO-3D's alignment: it matches the wrist, and the length from there to the middle knuckle."""
    found_length = np.linalg.norm(wrist_to_knuckle(found), axis=-1)
    true_length = np.linalg.norm(wrist_to_knuckle(true), axis=-1)
    scale = true_length / np.maximum(found_length, 1e-9)
    from_wrist = found - found[:, :, WRIST, None]
    return from_wrist * scale[..., None, None] + true[:, :, WRIST, None]


def share_within(errors: np.ndarray, thresholds: Any) -> np.ndarray:
    """Returns the share of the scored errors that is within each threshold."""
    ordered = np.sort(errors[~np.isnan(errors)])
    return np.searchsorted(ordered, thresholds, "right") / len(ordered)


def worst_joints(errors: np.ndarray) -> np.ndarray:
    """Returns each frame's largest error (frames,), or NaN for a frame that is not scored."""
    return np.fmax.reduce(errors, axis=(1, 2))


def finite_mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Returns the mean of the finite values, or NaN where there are none."""
    is_finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_finite, values, 0).sum(axis, np.float64) / is_finite.sum(axis)


def _mean_error(errors: np.ndarray) -> float:
    """Averages over frames and then over joints, as InterHand2.6M does.

    If every joint is labelled in every frame, that is the plain mean.
    """
    return float(finite_mean(finite_mean(errors, axis=0)))


def _area_under_curve(errors: np.ndarray) -> float:
    """Returns the mean share of joints within 0 to 50 mm, by the trapezoid rule."""
    curve = share_within(errors, AUC_THRESHOLDS_MM)
    return float((curve[1:] + curve[:-1]).mean() / 2)


def summarise(
    dataset: Dataset, truth: Truth, poses: Poses, errors: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Returns the benchmark's figures, from the result of `joint_errors`.

    Mean errors are over the hands that were found. In `auc` and `success`, a miss is a failure.
    """
    figures: dict[str, Any] = {}
    main_errors = next(iter(errors.values()))
    if not np.isnan(main_errors).all():
        figures = _joint_figures(dataset, errors)
    elif truth.present.any():  # There are hands, but their joints are held back.
        is_found = np.isfinite(poses.joints[:, :, 0, 0])
        figures["found"] = float(is_found[truth.present].mean())
    if dataset.hands == 2:
        figures |= _two_hand_figures(truth, poses, errors["wrist_relative"])
    return _without_nan(figures)


def _joint_figures(dataset: Dataset, errors: dict[str, np.ndarray]) -> dict[str, Any]:
    main_errors = next(iter(errors.values()))
    is_scored = ~np.isnan(main_errors)
    worst_of_hand = np.fmax.reduce(main_errors, axis=2)
    figures: dict[str, Any] = {
        "frames_scored": int(is_scored.any(axis=(1, 2)).sum()),
        "joints_scored": int(is_scored.any(axis=(0, 1)).sum()),
        "found": float(np.isfinite(worst_of_hand).sum() / is_scored.any(axis=2).sum()),
    }
    for name, aligned in errors.items():
        figures["mean_error_mm" if name == "absolute" else f"{name}_mm"] = _mean_error(aligned)
    for name, aligned in errors.items():
        figures["auc" if name == "absolute" else f"{name}_auc"] = _area_under_curve(aligned)

    shares = share_within(worst_joints(main_errors), SUCCESS_THRESHOLDS_MM).tolist()
    limits = [f"{limit}_mm" for limit in SUCCESS_THRESHOLDS_MM]
    figures["success"] = dict(zip(limits, shares, strict=True))
    names = [dataset.skeleton.names[joint] for joint in dataset.skeleton.scored]
    by_joint = finite_mean(main_errors, axis=(0, 1)).tolist()
    figures["joint_errors_mm"] = _without_nan(dict(zip(names, by_joint, strict=True)))
    return figures


def _two_hand_figures(truth: Truth, poses: Poses, relative_errors: np.ndarray) -> dict[str, float]:
    """MRRPE is the mean relative-root position error: that of the vector between the wrists."""
    has_both = truth.present.all(axis=1)
    wrist_errors = poses.joints[:, :, WRIST] - truth.joints[:, :, WRIST]
    between_wrists = np.linalg.norm(wrist_errors[:, 0] - wrist_errors[:, 1], axis=1)
    figures = {"mrrpe_mm": 1000 * float(finite_mean(between_wrists[has_both]))}
    if not has_both.all():
        figures["single_mm"] = _mean_error(relative_errors[~has_both])
        figures["interacting_mm"] = _mean_error(relative_errors[has_both])
    if poses.presence is not None:
        is_correct = (poses.presence == truth.present).all(axis=1)
        figures["handedness_accuracy"] = float(finite_mean(is_correct[truth.present_is_sure]))
    return figures


def _without_nan(figures: dict[str, Any]) -> dict[str, Any]:
    """Drops the figures that could not be measured, as JSON has no NaN."""
    return {
        name: value
        for name, value in figures.items()
        if not (isinstance(value, float) and np.isnan(value))
    }
