"""The steps of `ipnet adapt`, in order."""

import os
from collections.abc import Callable, Iterable
from itertools import groupby, islice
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
from ipnet_ros.training.adaptation.depth_residual import misfit
from ipnet_ros.training.adaptation.hand_samples import Sighting, find_sightings, split
from ipnet_ros.training.adaptation.labels import label
from ipnet_ros.training.adaptation.sensor_fit import find_lookalikes
from ipnet_ros.training.adaptation.task import AdaptationTask
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import Budget, Machine, RunFolder
from ipnet_ros.training.start import from_earlier
from ipnet_ros.training.tasks import PoseTask

RECIPE = {"rate": 0.0015, "weight_decay": 0.0, "warmup_steps": 20, "decay": True}
_MOST_WORKERS = 8


class Adaptation:
    """Call `read`, `study`, `train` and `compare` in turn. The keywords are `HandTracker`'s."""

    def __init__(self, budget: Budget, threads: int | None = None, **keywords: Any) -> None:
        self._keywords = keywords
        self._tracker = HandTracker(**keywords, smoothing=False)
        self.old_weights = weights_path(self._tracker.options.weights, "ipnet")
        self._start = from_earlier(self.old_weights, budget, RECIPE)
        recipe, device = self._start.recipe, resolve_device(self._tracker.options.device)
        if recipe.network != "ipnet":
            raise WeightsError(
                f"{self.old_weights} holds a {recipe.network}, and only IPNet's weights can be adapted"
            )
        network: Any = build_network(recipe.network, recipe.config)
        self._usual = PoseTask(network.config, paper_loss=False)
        workers = min((os.cpu_count() or 1) - 1, _MOST_WORKERS) if device == "cuda" else 0
        self._machine = Machine(device, threads, workers, validation_samples=0)
        self.figures: dict[str, Any] = {}

    def read(self, frames: Iterable[Frame]) -> None:
        self._learning, self._held_out = split(find_sightings(frames, self._tracker))

    def study(self, advance: Callable[[float], None]) -> None:
        labelled = label(self._learning, lambda share: advance(share / 4))
        sensors = find_lookalikes(labelled, lambda share: advance((1 + 3 * share) / 4))
        self._task = AdaptationTask(self._usual, labelled, sensors)
        self.figures.update(hands_labelled=len(labelled), hands_held_out=len(self._held_out))

    def train(self, folder: RunFolder, advance: Callable[[float], None]) -> bool:
        """Writes the folder's weights. False if Ctrl-C or SIGTERM cut the training short."""
        run = Run(self._start, self._machine, task=self._task)
        finished = run.train(folder, lambda _: None, advance)
        run.export(folder.weights)
        self.figures["samples"] = run.progress.samples
        return finished

    def compare(self, frames: Iterable[Frame], new_weights: Path) -> bool:
        """Whether the new weights explain the held-out frames at least as well as the old."""
        trackers = [
            HandTracker(**{**self._keywords, "weights": each})
            for each in (self.old_weights, new_weights)
        ]
        before, after = held_out_misfits(frames, self._held_out, trackers)
        self.figures.update(
            misfit_before_mm=1000 * before, misfit_after_mm=1000 * after, improved=after <= before
        )
        return after <= before


def held_out_misfits(
    frames: Iterable[Frame], held_out: list[Sighting], trackers: list[HandTracker]
) -> list[float]:
    """Each tracker's mean. They follow the whole frames, so that a hand which one of them loses counts against it."""
    waiting = {
        number: list(group) for number, group in groupby(held_out, lambda sighting: sighting.number)
    }
    misfits = []
    for number, frame in enumerate(islice(frames, max(waiting) + 1)):
        answers = [
            tracker.track(frame.image.depth, frame.image.intrinsics, frame.stamp)
            for tracker in trackers
        ]
        for sighting in waiting.get(number, ()):
            rivals = [match(hands, sighting.hand) for hands in answers]
            misfits.append(misfit(sighting, [hand.state if hand else None for hand in rivals]))
    return np.mean(misfits, axis=0).tolist()
