"""The public benchmarks' figures, from answers and labels alone."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Poses
from ipnet_ros.datasets.public.ho3d import Ho3d
from ipnet_ros.hand.skeleton import MIDDLE_KNUCKLE

AUC_THRESHOLDS_MM = np.linspace(0, 50, 100)
SUCCESS_THRESHOLDS_MM = (10, 20, 30, 40, 50, 60, 70, 80)
_CHUNK = 20_000


@dataclass(frozen=True)
class Truth:
    joints: np.ndarray  # (frames, H, J, 3), of the scored joints alone
    present: np.ndarray  # (frames, H)
    present_is_sure: np.ndarray  # (frames,)

    @classmethod
    def of(cls, dataset: Dataset, advance: Callable[[], None] = lambda: None) -> "Truth":
        scored = list(dataset.skeleton.scored)
        joints = np.empty((len(dataset), dataset.hands, len(scored), 3), np.float32)
        present, is_sure = np.empty(joints.shape[:2], bool), np.empty(len(dataset), bool)
        for index in range(len(dataset)):
            labels = dataset.labels(index)
            joints[index] = labels.joints[:, scored]
            present[index], is_sure[index] = labels.present, labels.present_is_sure
            advance()
        return cls(joints, present, is_sure)


def joint_errors(dataset: Dataset, truth: Truth, poses: Poses) -> dict[str, np.ndarray]:
    """Millimetres (frames, H, J) by alignment, the benchmark's own first.

    NaN is not scored: a joint without a label, or one that is never answered. Infinity is a hand that was missed.
    """
    hub = dataset.skeleton.scored.index(dataset.skeleton.hub)
    is_given = np.isfinite(poses.joints[..., 0]).any(axis=(0, 1))
    is_given |= not is_given.any()
    alignments: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {}
    if poses.is_absolute:
        alignments["absolute"] = lambda found, _: found
    if is_given[hub]:
        alignments["wrist_relative"] = lambda found, true: found + (true - found)[:, :, hub, None]
    if isinstance(dataset, Ho3d) and dataset.hands == 1:
        alignments["scale_aligned"] = _scaled_to_the_palm
    alignments["procrustes"] = procrustes

    errors = {name: np.empty(truth.joints.shape[:3], np.float32) for name in alignments}
    for part in (slice(start, start + _CHUNK) for start in range(0, len(dataset), _CHUNK)):
        found, true = poses.joints[part].astype(np.float64), truth.joints[part].astype(np.float64)
        is_scored = np.isfinite(true[..., 0]) & is_given
        is_scored &= is_scored.sum(axis=2, keepdims=True) > 1  # A wrist alone is no pose.
        is_missed = (is_scored & ~np.isfinite(found).all(axis=3)).any(axis=2, keepdims=True)
        true[~is_scored] = found[~is_scored | is_missed] = np.nan
        for name, align in alignments.items():
            lengths = 1000 * np.linalg.norm(align(found, true) - true, axis=3)
            errors[name][part] = np.where(is_scored & is_missed, np.inf, lengths)
    return errors


def procrustes(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The best shift, scale and orthogonal map of each hand. As in the benchmarks' scorers, it may be a reflection."""
    is_used = np.isfinite(found + true)
    count = np.maximum(is_used.sum(axis=-2, keepdims=True), 1)
    centre, true_centre = (
        np.where(is_used, each, 0).sum(axis=-2, keepdims=True) / count for each in (found, true)
    )
    spread, true_spread = (
        np.where(is_used, found - centre, 0),
        np.where(is_used, true - true_centre, 0),
    )
    left, values, right = np.linalg.svd(spread.swapaxes(-1, -2) @ true_spread)
    scale = values.sum(axis=-1) / np.maximum((spread**2).sum(axis=(-1, -2)), 1e-18)
    return scale[..., None, None] * (found - centre) @ (left @ right) + true_centre


def _scaled_to_the_palm(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    palm, true_palm = (
        np.linalg.norm(each[:, :, MIDDLE_KNUCKLE] - each[:, :, 0], axis=-1)
        for each in (found, true)
    )
    return (found - found[:, :, :1]) * (true_palm / np.maximum(palm, 1e-9))[..., None, None] + true[
        :, :, :1
    ]


def share_within(errors: np.ndarray, thresholds: Any) -> np.ndarray:
    ordered = np.sort(errors[~np.isnan(errors)])
    return np.searchsorted(ordered, thresholds, "right") / len(ordered)


def worst_joints(errors: np.ndarray) -> np.ndarray:
    """(frames,); NaN for a frame that is not scored."""
    return np.fmax.reduce(errors, axis=(1, 2))


def finite_mean(values: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """NaN where there is nothing to average."""
    is_finite = np.isfinite(values)
    with np.errstate(invalid="ignore"):
        return np.where(is_finite, values, 0).sum(axis, np.float64) / is_finite.sum(axis)


def _mean_error(errors: np.ndarray) -> float:
    """Over frames and then over joints, as InterHand2.6M has it; with whole labels that is the plain mean."""
    return float(finite_mean(finite_mean(errors, axis=0)))


def summarise(
    dataset: Dataset, truth: Truth, poses: Poses, errors: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Errors are means over the hands that were found. In `auc` and `success`, a missed hand is a failure."""
    figures: dict[str, Any] = {}
    main = next(iter(errors.values()))
    by_hand = np.fmax.reduce(main, axis=2)
    if not np.isnan(by_hand).all():
        names = [dataset.skeleton.names[joint] for joint in dataset.skeleton.scored]
        figures["frames_scored"] = int((~np.isnan(by_hand)).any(axis=1).sum())
        figures["joints_scored"] = int((~np.isnan(main)).any(axis=(0, 1)).sum())
        figures["found"] = float(np.isfinite(by_hand).sum() / (~np.isnan(by_hand)).sum())
        for name, lengths in errors.items():
            figures["mean_error_mm" if name == "absolute" else f"{name}_mm"] = _mean_error(lengths)
        for name, lengths in errors.items():
            curve = share_within(lengths, AUC_THRESHOLDS_MM)
            figures["auc" if name == "absolute" else f"{name}_auc"] = float(
                (curve[1:] + curve[:-1]).mean() / 2
            )
        shares = share_within(worst_joints(main), SUCCESS_THRESHOLDS_MM).tolist()
        figures["success"] = {
            f"{limit}_mm": share for limit, share in zip(SUCCESS_THRESHOLDS_MM, shares, strict=True)
        }
        figures["joint_errors_mm"] = _known(
            dict(zip(names, finite_mean(main, axis=(0, 1)).tolist(), strict=True))
        )
    elif truth.present.any():
        figures["found"] = float(np.isfinite(poses.joints[:, :, 0, 0])[truth.present].mean())
    if dataset.hands == 2:
        figures |= _two_hands(truth, poses, errors["wrist_relative"])
    return _known(figures)


def _two_hands(truth: Truth, poses: Poses, relative: np.ndarray) -> dict[str, float]:
    both, misses = truth.present.all(axis=1), poses.joints[:, :, 0] - truth.joints[:, :, 0]
    figures = {
        "mrrpe_mm": 1000
        * float(finite_mean(np.linalg.norm(misses[:, 0] - misses[:, 1], axis=1)[both]))
    }
    if not both.all():
        figures |= {
            "single_mm": _mean_error(relative[~both]),
            "interacting_mm": _mean_error(relative[both]),
        }
    if poses.presence is not None:
        is_correct = (poses.presence == truth.present).all(axis=1)
        figures["handedness_accuracy"] = float(finite_mean(is_correct[truth.present_is_sure]))
    return figures


def _known(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        name: value
        for name, value in figures.items()
        if not (isinstance(value, float) and np.isnan(value))
    }
