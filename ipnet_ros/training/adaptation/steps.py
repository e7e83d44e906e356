"""The steps of `ipnet adapt`, in order."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.errors import WeightsError
from ipnet_ros.evaluation.scoring import match
from ipnet_ros.networks.registry import build_network
from ipnet_ros.runtime import resolve_device
from ipnet_ros.sources.source import Frame
from ipnet_ros.tracking.estimator_choice import weights_path
from ipnet_ros.tracking.tracker import HandTracker
from ipnet_ros.training.adaptation.depth_residual import depth_residuals
from ipnet_ros.training.adaptation.hand_samples import HandSample, find_hand_samples, split
from ipnet_ros.training.adaptation.labels import label
from ipnet_ros.training.adaptation.sensor_fit import fit_sensors
from ipnet_ros.training.adaptation.task import AdaptationTask
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import Budget, Machine, RunFolder
from ipnet_ros.training.start import from_earlier
from ipnet_ros.training.tasks import PoseTask

RECIPE = {"rate": 0.0015, "weight_decay": 0.0, "warmup_steps": 20, "decay": True}
_MOST_WORKERS = 8
_LABELLING_SHARE = 0.25  # of the time that `study` takes


class Adaptation:
    """Fine-tunes IPNet on one recording. Call `read`, `study`, `train` and `compare` in turn.

    The keywords are those of `HandTracker`. `figures` collects what the steps have to report.
    """

    def __init__(self, budget: Budget, threads: int | None = None, **keywords: Any) -> None:
        self._keywords = keywords
        self._tracker = HandTracker(**keywords, smoothing=False)
        self.old_weights = weights_path(self._tracker.options.weights, "ipnet")
        self._start = from_earlier(self.old_weights, budget, RECIPE)
        recipe = self._start.recipe
        if recipe.network != "ipnet":
            raise WeightsError(
                f"{self.old_weights} holds {recipe.network} weights; only IPNet can be adapted"
            )
        network: Any = build_network(recipe.network, recipe.config)
        self._usual_task = PoseTask(network.config, paper_loss=False)

        device = resolve_device(self._tracker.options.device)
        spare_cores = (os.cpu_count() or 1) - 1
        workers = min(spare_cores, _MOST_WORKERS) if device == "cuda" else 0
        self._machine = Machine(device, threads, workers, validation_samples=0)
        self.figures: dict[str, Any] = {}

    def read(self, frames: Iterable[Frame]) -> None:
        """Tracks the recording, and holds some of its hands out for `compare`."""
        self._training, self._held_out = split(find_hand_samples(frames, self._tracker))

    def study(self, advance: Callable[[float], None]) -> None:
        """Labels the hands, and fits sensors to the camera. `advance` is told the share done."""
        labelled = label(self._training, lambda done: advance(_LABELLING_SHARE * done))
        sensors = fit_sensors(
            labelled, lambda done: advance(_LABELLING_SHARE + (1 - _LABELLING_SHARE) * done)
        )
        self._task = AdaptationTask(self._usual_task, labelled, sensors)
        self.figures.update(hands_labelled=len(labelled), hands_held_out=len(self._held_out))

    def train(self, folder: RunFolder, advance: Callable[[float], None]) -> bool:
        """Trains, and writes the folder's weights. Returns False if a signal cut it short."""
        run = Run(self._start, self._machine, task=self._task)
        finished = run.train(folder, lambda _: None, advance)
        run.export(folder.weights)
        self.figures["samples"] = run.progress.samples
        return finished

    def compare(self, frames: Iterable[Frame], new_weights: Path) -> bool:
        """Returns whether the new weights fit the held-out depth at least as well as the old."""
        trackers = [
            HandTracker(**{**self._keywords, "weights": weights})
            for weights in (self.old_weights, new_weights)
        ]
        before, after = held_out_residuals(frames, self._held_out, trackers)
        improved = after <= before
        self.figures.update(
            misfit_before_mm=1000 * before, misfit_after_mm=1000 * after, improved=improved
        )
        return improved


def held_out_residuals(
    frames: Iterable[Frame], held_out: list[HandSample], trackers: list[HandTracker]
) -> list[float]:
    """Returns each tracker's mean depth residual on the held-out samples, in metres.

    The trackers follow the whole recording, so that a hand which one loses counts against it.
    """
    samples_by_frame = defaultdict(list)
    for sample in held_out:
        samples_by_frame[sample.frame_number].append(sample)

    residuals = []
    for frame_number, frame in enumerate(islice(frames, max(samples_by_frame) + 1)):
        image = frame.image
        hands_by_tracker = [
            tracker.track(image.depth, image.intrinsics, frame.stamp) for tracker in trackers
        ]
        for sample in samples_by_frame[frame_number]:
            matched = [match(hands, sample.hand) for hands in hands_by_tracker]
            estimates = [hand.state if hand else None for hand in matched]
            residuals.append(depth_residuals(sample, estimates))
    return np.mean(residuals, axis=0).tolist()
