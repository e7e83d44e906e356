"""`ipnet evaluate --dataset`."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.atomic import staged
from ipnet_ros.cli.datasets import warn_of
from ipnet_ros.cli.options import print_figures, progress_bar, say
from ipnet_ros.datasets.public.dataset import Dataset, Poses
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.evaluation.public.metrics import Truth, joint_errors, summarise
from ipnet_ros.extras import needs_extra
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.mano import ManoModel, load_mano

Figures = dict[str, Any]
_REPORT_FILES = ("figures.json", "curves.png", "worst_frames.png")


@dataclass(frozen=True)
class Networks:
    options: dict[str, Any]  # the tracker's, which name the weights and the device
    use_detector: bool


@dataclass(frozen=True)
class Outputs:
    results: Path | None
    report: Path | None
    mano_path: Path | None

    @property
    def files(self) -> list[Path | None]:
        """Every file that may be written."""
        report_files = [self.report / name for name in _REPORT_FILES] if self.report else []
        return [self.results, *report_files]

    def check(self, dataset: type[Dataset]) -> None:
        """Refuse outputs that cannot be made, before work that may take an hour."""
        if self.results and self.results.suffix != dataset.results_suffix:
            raise OptionError(
                f"{dataset.title}'s results go in a {dataset.results_suffix} file, "
                f"not {self.results}"
            )
        if self.report:
            with needs_extra("plots", "--report"):
                import matplotlib  # noqa: F401
        if self.mano_path and not (self.results and dataset.title == "HO-3D"):
            raise OptionError(
                "--mano-path adds meshes to HO-3D's --output, and has no other use here"
            )


def evaluate_dataset(
    dataset: Dataset, source: Path | Networks, outputs: Outputs, as_json: bool
) -> None:
    """`source` is a file of predictions, or the networks to run."""
    if dataset.hands == 1 and dataset.lacks_joints and not outputs.results:
        raise InputError(
            f"there is nothing to score: {dataset.remarks[0]}, or write a submission with --output"
        )
    warn_of(dataset)
    mano = load_mano(outputs.mano_path) if outputs.mano_path else None
    if isinstance(source, Path):
        poses = dataset.read_results(source)
        more = Figures()
        origin = {"predictions": str(source), "crop_centre": "as the predictions were made"}
    else:
        poses, origin, more = _run(dataset, source)
    if outputs.results:
        poses.vertices = {} if mano is None else _meshes(mano, poses)
        with staged(outputs.results) as draft:
            dataset.write_results(draft, poses)
        say(f"Wrote {outputs.results}")

    with progress_bar("Reading labels", len(dataset)) as advance:
        truth = Truth.of(dataset, advance)
    errors = joint_errors(dataset, truth, poses)
    figures: Figures = {
        "dataset": dataset.title,
        **({"setup": dataset.setup} if dataset.setup else {}),
    }
    figures |= {"split": dataset.split, "frames": len(dataset), **origin}
    figures |= summarise(dataset, truth, poses, errors) | more
    _warn_of_gaps(dataset, figures)
    _print(figures, as_json)
    if outputs.report:
        _write_report(outputs.report, figures, dataset, truth, poses, errors)


def _run(dataset: Dataset, networks: Networks) -> tuple[Poses, Figures, Figures]:
    """The answers, how they came about, and the objects' figures."""
    from ipnet_ros.evaluation.public.answers import answer_all
    from ipnet_ros.evaluation.public.methods import make_method
    from ipnet_ros.evaluation.public.objects import score_objects
    from ipnet_ros.tracking.options import TrackerOptions

    options = TrackerOptions.from_keywords(networks.options)
    method, network = make_method(dataset, options, networks.use_detector)
    with progress_bar(dataset.title, len(dataset)) as advance:
        try:
            poses = answer_all(dataset, method, advance)
        except FileNotFoundError as error:
            raise dataset.wrong_folder(os.path.relpath(error.filename, dataset.root)) from error
    origin = {
        "network": network.info["kind"],
        "weights": options.weights or "shipped",
        "crop_centre": method.centre,
    }
    return (
        poses,
        origin,
        score_objects(dataset, poses) if method.finds_objects and dataset.has_objects else {},
    )


def _meshes(mano: ManoModel, poses: Poses) -> dict[int, np.ndarray]:
    hands = {
        index: joints for index, (joints,) in enumerate(poses.joints) if np.isfinite(joints).all()
    }
    return {
        index: mano.skin(mano.fit(fit_hand(joints, "right")), "right")[0]
        for index, joints in hands.items()
    }


def _warn_of_gaps(dataset: Dataset, figures: Figures) -> None:
    count = len(dataset.skeleton.scored)
    if figures.get("joints_scored", count) < count:
        say(
            f"warning: only {figures['joints_scored']} of {dataset.title}'s {count} joints "
            "have a counterpart, at landmarks that differ; the figures do not compare with "
            "published ones"
        )
    if figures.get("found", 1) < 1:
        say(
            f"warning: {1 - figures['found']:.2%} of the hands have no answer; "
            "mean errors leave them out"
        )


def _print(figures: Figures, as_json: bool) -> None:
    if not as_json:
        groups = {name: value for name, value in figures.items() if isinstance(value, dict)}
        figures = {name: value for name, value in figures.items() if name not in groups}
        figures |= {
            f"{name} {part}": value
            for name, group in groups.items()
            for part, value in group.items()
        }
        figures = {
            name: f"{value:.3f}" if isinstance(value, float) else value
            for name, value in figures.items()
        }
    print_figures(figures, as_json)


def _write_report(
    folder: Path,
    figures: Figures,
    dataset: Dataset,
    truth: Truth,
    poses: Poses,
    errors: dict[str, Any],
) -> None:
    from ipnet_ros.evaluation.public.report import plot_curves, plot_worst_frames

    with staged(folder) as draft:
        draft.mkdir()
        figures_file, curves, worst_frames = (draft / name for name in _REPORT_FILES)
        figures_file.write_text(json.dumps(figures, indent=2) + "\n")
        if "success" in figures:
            title = f"{dataset.description}; crop centre: {figures['crop_centre']}"
            main_errors = next(iter(errors.values()))
            plot_curves(curves, title, dataset, errors)
            plot_worst_frames(worst_frames, title, dataset, truth, poses, main_errors)
        # An earlier report's pictures must not pass for this one's.
        for name in _REPORT_FILES:
            (folder / name).unlink(missing_ok=True)
    say(f"Wrote {folder}")
