"""Pictures of a benchmark's result: the papers' curves, and the worst frames."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ipnet_ros.camera.depth import to_metres
from ipnet_ros.datasets.public.dataset import Dataset, Poses
from ipnet_ros.evaluation.public.metrics import (
    AUC_THRESHOLDS_MM,
    Truth,
    finite_mean,
    share_within,
    worst_joints,
)

_ROWS, _COLUMNS = 3, 4  # of the worst frames
_SUCCESS_MM = np.linspace(0, 80, 161)
_TRUE_COLOUR = "#00c853"
_FOUND_COLOUR = "#ff3d00"
_DEPTH_SPAN_M = 0.15  # The grey scale covers this much either side of the hand.
_LONGEST_NAME = 56  # characters


def plot_curves(path: Path, title: str, dataset: Dataset, errors: dict[str, np.ndarray]) -> None:
    """Saves three plots: the error by joint, and the shares of frames and joints by threshold."""
    figure = Figure((16, 4.8), layout="constrained")
    figure.suptitle(title)
    by_joint, frames_within, joints_within = figure.subplots(1, 3)

    main_name, main_errors = next(iter(errors.items()))
    joint_names = [dataset.skeleton.names[joint] for joint in dataset.skeleton.scored]
    by_joint.bar(joint_names, np.nan_to_num(finite_mean(main_errors, axis=(0, 1))))
    by_joint.tick_params("x", labelrotation=90)
    by_joint.set(ylabel=f"Mean error, {main_name.replace('_', ' ')} (mm)")

    for name, aligned in errors.items():
        label = name.replace("_", " ")
        frame_shares = share_within(worst_joints(aligned), _SUCCESS_MM)
        joint_shares = share_within(aligned, AUC_THRESHOLDS_MM)
        frames_within.plot(_SUCCESS_MM, 100 * frame_shares, label=label)
        joints_within.plot(AUC_THRESHOLDS_MM, 100 * joint_shares, label=label)
    frames_within.set(ylabel="Frames with every joint within it (%)")
    joints_within.set(ylabel="Joints within it (%)")
    for axes in (frames_within, joints_within):
        axes.set(xlabel="Threshold (mm)", ylim=(0, 101), xmargin=0)
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path)


def plot_worst_frames(
    path: Path, title: str, dataset: Dataset, truth: Truth, poses: Poses, errors: np.ndarray
) -> None:
    """Saves the labels and predictions of the frames with the largest mean error.

    Frames without a prediction are left out. One whose image is missing is drawn without it.
    """
    means = finite_mean(errors, axis=(1, 2))
    worst_first = np.argsort(-means)[: _ROWS * _COLUMNS].tolist()
    worst = [index for index in worst_first if np.isfinite(means[index])]
    figure = Figure((3.6 * _COLUMNS, 3.9 * _ROWS), layout="constrained")
    figure.suptitle(f"{title}. The worst frames: green is the label, red the answer.")
    for place, index in enumerate(worst, 1):
        true = truth.joints[index]
        found = poses.joints[index]
        if not poses.is_absolute:
            found = found + (true - found)[:, :1]  # onto the true wrists
        project = dataset.labels(index).intrinsics.project

        axes = figure.add_subplot(_ROWS, _COLUMNS, place)
        _draw_image(axes, dataset, index, hand_depth_m=float(np.nanmean(true[..., 2])))
        _draw_hands(axes, dataset, project(true), _TRUE_COLOUR)
        _draw_hands(axes, dataset, project(found), _FOUND_COLOUR)
        _zoom_to(axes, project(true))
        name = dataset.name(index)[-_LONGEST_NAME:]
        axes.set_title(f"frame {index}: {means[index]:.1f} mm\n{name}", fontsize=8)
    figure.savefig(path)


def _zoom_to(axes: Axes, pixels: np.ndarray) -> None:
    low = np.nanmin(pixels, axis=(0, 1))
    high = np.nanmax(pixels, axis=(0, 1))
    u, v = (low + high) / 2
    half = 0.85 * (high - low).max()
    axes.set(xlim=(u - half, u + half), ylim=(v + half, v - half))
    axes.set(xticks=[], yticks=[], aspect="equal")


def _draw_image(axes: Axes, dataset: Dataset, index: int, hand_depth_m: float) -> None:
    try:
        image = dataset.depth(index) if dataset.has_depth else dataset.colour(index)
    except FileNotFoundError:
        return
    near = hand_depth_m - _DEPTH_SPAN_M
    far = hand_depth_m + _DEPTH_SPAN_M
    if dataset.has_depth:
        image = np.where(image > 0, to_metres(image), far)
    axes.imshow(image, cmap="gray_r", vmin=near, vmax=far)


def _draw_hands(axes: Axes, dataset: Dataset, pixels: np.ndarray, colour: str) -> None:
    scored = dataset.skeleton.scored
    for hand in pixels:
        for chain in dataset.skeleton.chains:
            points = hand[[scored.index(joint) for joint in chain if joint in scored]]
            u, v = points[np.isfinite(points[:, 0])].T
            axes.plot(u, v, "o-", color=colour, linewidth=1, markersize=2.5)
