"""Plans the measurements. Each runs in a fresh process, so that its peak memory is its own."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from ipnet_ros.errors import OptionError
from ipnet_ros.evaluation.speed.clips import HAND_COUNTS, SIZES, VGA, Clip, render_clip
from ipnet_ros.evaluation.speed.commands import time_commands
from ipnet_ros.evaluation.speed.steps import Setup, time_steps
from ipnet_ros.evaluation.speed.timing import Rows
from ipnet_ros.runtime import resolve_device
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.estimator_choice import weights_path

ESTIMATORS = ("ipnet", "keypoint_transformer")
PARTS = ("tracker", "sizes", "cameras", "back-ends", "paper", "node", "commands")
# The package that a part cannot run without.
_NEEDS = {"back-ends": "torch", "paper": "timm", "node": "rclpy"}


class Job(NamedTuple):
    table: str  # where its rows go
    measure: Callable[..., Rows]
    make_arguments: Callable[[], tuple[Any, ...]]  # renders the clips that it needs

    def run(self) -> Rows:
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(self.measure, *self.make_arguments()).result()


def _time_paper_config(device: str, seconds: float) -> Rows:
    # Imported here, so that only the job's own process loads torch.
    from ipnet_ros.evaluation.speed.baseline import time_paper_config

    return time_paper_config(device, seconds)


def _time_cameras(device: str, seconds: float) -> Rows:
    # Imported here, so that only the job's own process loads the simulator.
    from ipnet_ros.evaluation.speed.cameras import time_cameras

    return time_cameras(device, seconds)


def left_out(parts: Sequence[str]) -> dict[str, str]:
    """The parts that cannot run here, and what each needs."""
    return {part: _NEEDS[part] for part in parts if part in _NEEDS and not find_spec(_NEEDS[part])}


def make_jobs(
    parts: Sequence[str],
    estimators: Sequence[str],
    device: str,
    seconds: float,
    folder: Path,
    time_node: Callable[[str, Clip, float], Rows],
    program: Sequence[str],
) -> list[Job]:
    """The jobs for those `parts` that can run here. Their clips go into `folder`.

    `device` "all" is the CPU, and CUDA where there is one. `program` is the command that starts
    `ipnet`. The caller supplies `time_node`, as this package does not import ROS.
    """
    for kind, names, choices in (("part", parts, PARTS), ("estimator", estimators, ESTIMATORS)):
        if unknown := sorted(set(names) - set(choices)):
            raise OptionError(f"unknown {kind} {unknown[0]!r}; choose from {', '.join(choices)}")
    devices = {"cpu", resolve_device("auto")} if device == "all" else {resolve_device(device)}
    absent = left_out(parts)
    parts = [part for part in parts if part not in absent]

    @cache
    def clip(size: tuple[int, int], hands: int) -> Clip:
        return render_clip(folder, size, hands)

    def tracker_job(setup: Setup, sizes: Sequence[tuple[int, int]]) -> Job:
        def make_arguments() -> tuple[Any, ...]:
            return setup, [clip(size, hands) for size in sizes for hands in HAND_COUNTS], seconds

        return Job("tracker", time_steps, make_arguments)

    def jobs_on(device: str) -> list[Job]:
        jobs = []
        for estimator in estimators:
            usual, *others = _back_ends(estimator, device)
            if "tracker" in parts or "sizes" in parts:
                sizes = SIZES if "sizes" in parts else [VGA]
                jobs.append(tracker_job(Setup(estimator, device, usual), sizes))
            if "back-ends" in parts:
                jobs += [tracker_job(Setup(estimator, device, other), [VGA]) for other in others]
        if "cameras" in parts:
            jobs.append(Job("cameras", _time_cameras, lambda: (device, seconds)))
        if "paper" in parts:
            jobs.append(Job("paper", _time_paper_config, lambda: (device, seconds)))
        if "node" in parts:
            jobs.append(Job("node", time_node, lambda: (device, clip(VGA, 1), seconds)))
        return jobs

    jobs = [job for device in sorted(devices) for job in jobs_on(device)]
    if "commands" in parts:
        jobs.append(Job("commands", time_commands, lambda: (program, folder)))
    return jobs


def _back_ends(estimator: str, device: str) -> list[str]:
    """The ways to run the estimator's network on `device`, with the tracker's own first."""
    if device == "cuda":
        return ["cuda-graph", "plain-cuda-graph", "torch-eager"]
    has_int8 = bool(read_weights(weights_path("", estimator)).fast_graph)
    return ["onnx-int8"] * has_int8 + ["onnx-float", "torch-eager"]
