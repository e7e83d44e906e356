"""Pictures of a benchmark's result: the papers' curves, and the worst frames."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ipnet_ros.datasets.public.dataset import Dataset, Poses
from ipnet_ros.evaluation.public.metrics import (
    AUC_THRESHOLDS_MM,
    Truth,
    finite_mean,
    share_within,
    worst_joints,
)

_ROWS, _COLUMNS = 3, 4
_SUCCESS_MM = np.linspace(0, 80, 161)
_TRUE, _FOUND = "#00c853", "#ff3d00"
_DEPTH_SPAN_M = 0.15


def plot_curves(path: Path, title: str, dataset: Dataset, errors: dict[str, np.ndarray]) -> None:
    figure = Figure((16, 4.8), layout="constrained")
    figure.suptitle(title)
    joints, frames, within = figure.subplots(1, 3)
    name, main = next(iter(errors.items()))
    names = [dataset.skeleton.names[joint] for joint in dataset.skeleton.scored]
    joints.bar(names, np.nan_to_num(finite_mean(main, axis=(0, 1))))
    joints.tick_params("x", labelrotation=90)
    joints.set(ylabel=f"Mean error, {name.replace('_', ' ')} (mm)")
    for name, lengths in errors.items():
        frames.plot(
            _SUCCESS_MM,
            100 * share_within(worst_joints(lengths), _SUCCESS_MM),
            label=name.replace("_", " "),
        )
        within.plot(
            AUC_THRESHOLDS_MM,
            100 * share_within(lengths, AUC_THRESHOLDS_MM),
            label=name.replace("_", " "),
        )
    for axes, counted in ((frames, "Frames with every joint"), (within, "Joints")):
        axes.set(
            xlabel="Threshold (mm)", ylabel=f"{counted} within it (%)", ylim=(0, 101), xmargin=0
        )
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    figure.savefig(path)


def plot_worst_frames(
    path: Path, title: str, dataset: Dataset, truth: Truth, poses: Poses, errors: np.ndarray
) -> None:
    """Of the frames with an answer. One whose image is not there is drawn without it."""
    means = finite_mean(errors, axis=(1, 2))
    worst = [
        index
        for index in np.argsort(-means)[: _ROWS * _COLUMNS].tolist()
        if np.isfinite(means[index])
    ]
    figure = Figure((3.6 * _COLUMNS, 3.9 * _ROWS), layout="constrained")
    figure.suptitle(f"{title}. The worst frames: green is the label, red the answer.")
    for place, index in enumerate(worst, 1):
        axes, true, found = (
            figure.add_subplot(_ROWS, _COLUMNS, place),
            truth.joints[index],
            poses.joints[index],
        )
        found = found if poses.is_absolute else found + (true - found)[:, :1]
        _draw_image(axes, dataset, index, float(np.nanmean(true[..., 2])))
        true, found = map(dataset.labels(index).intrinsics.project, (true, found))
        _draw_hands(axes, dataset, true, _TRUE)
        _draw_hands(axes, dataset, found, _FOUND)
        low, high = np.nanmin(true, axis=(0, 1)), np.nanmax(true, axis=(0, 1))
        (u, v), half = (low + high) / 2, 0.85 * (high - low).max()
        axes.set(
            xlim=(u - half, u + half),
            ylim=(v + half, v - half),
            xticks=[],
            yticks=[],
            aspect="equal",
        )
        axes.set_title(
            f"frame {index}: {means[index]:.1f} mm\n{dataset.name(index)[-56:]}", fontsize=8
        )
    figure.savefig(path)


def _draw_image(axes: Axes, dataset: Dataset, index: int, z: float) -> None:
    try:
        image = dataset.depth(index) if dataset.has_depth else dataset.colour(index)
    except FileNotFoundError:
        return
    if dataset.has_depth:
        image = np.where(
            image > 0, image / (1000 if image.dtype.kind == "u" else 1), z + _DEPTH_SPAN_M
        )
    axes.imshow(image, cmap="gray_r", vmin=z - _DEPTH_SPAN_M, vmax=z + _DEPTH_SPAN_M)


def _draw_hands(axes: Axes, dataset: Dataset, pixels: np.ndarray, colour: str) -> None:
    scored = dataset.skeleton.scored
    for hand in pixels:
        for chain in dataset.skeleton.chains:
            points = hand[[scored.index(joint) for joint in chain if joint in scored]]
            axes.plot(
                *points[np.isfinite(points[:, 0])].T,
                "o-",
                color=colour,
                linewidth=1,
                markersize=2.5,
            )
