"""What can be measured on this machine, each part in a fresh process so that its memory is its own."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

from ipnet_ros.errors import OptionError
from ipnet_ros.evaluation.speed.clips import HAND_COUNTS, SIZES, VGA, Clip, render_clip
from ipnet_ros.evaluation.speed.steps import Setup
from ipnet_ros.runtime import resolve_device
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.estimator_choice import weights_path

ESTIMATORS = ("ipnet", "keypoint_transformer")
PARTS = ("tracker", "sizes", "back-ends", "paper", "node")
# Named, not imported: this process must not load torch or ROS for them.
_FUNCTIONS = {
    "tracker": ("ipnet_ros.evaluation.speed.steps", "time_steps"),
    "paper": ("ipnet_ros.evaluation.speed.baseline", "time_paper_config"),
    "node": ("ipnet_ros.ros.benchmark", "time_node"),
}
_NEEDS = {"back-ends": "torch", "paper": "timm", "node": "rclpy"}


class Job(NamedTuple):
    table: str
    arguments: Callable[[], tuple[Any, ...]]  # renders the clips that it needs

    def run(self) -> list[dict[str, Any]]:
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(_call, *_FUNCTIONS[self.table], self.arguments()).result()


def _call(module: str, function: str, arguments: tuple[Any, ...]) -> list[dict[str, Any]]:
    return getattr(import_module(module), function)(*arguments)


def left_out(parts: Sequence[str]) -> dict[str, str]:
    """The parts that cannot run here, and what each needs."""
    return {part: _NEEDS[part] for part in parts if part in _NEEDS and not find_spec(_NEEDS[part])}


def make_jobs(
    parts: Sequence[str], estimators: Sequence[str], device: str, seconds: float, folder: Path
) -> list[Job]:
    """`device` "all" is the CPU, and CUDA where there is one."""
    for kind, names, choices in (("part", parts, PARTS), ("estimator", estimators, ESTIMATORS)):
        if unknown := sorted(set(names) - set(choices)):
            raise OptionError(f"unknown {kind} {unknown[0]!r}; choose from {', '.join(choices)}")
    devices = (
        sorted({"cpu", resolve_device("auto")}) if device == "all" else [resolve_device(device)]
    )
    absent = left_out(parts)
    parts = [part for part in parts if part not in absent]

    @cache
    def clip(size: tuple[int, int], hands: int) -> Clip:
        return render_clip(folder, size, hands)

    def tracker_job(setup: Setup, sizes: Sequence[tuple[int, int]]) -> Job:
        return Job(
            "tracker",
            lambda: (
                setup,
                [clip(size, hands) for size in sizes for hands in HAND_COUNTS],
                seconds,
            ),
        )

    def jobs_on(device: str) -> list[Job]:
        jobs = []
        for estimator in estimators if {"tracker", "sizes", "back-ends"} & set(parts) else ():
            chosen, *others = (
                Setup(estimator, device, back_end) for back_end in _back_ends(estimator, device)
            )
            if {"tracker", "sizes"} & set(parts):
                jobs.append(tracker_job(chosen, SIZES if "sizes" in parts else [VGA]))
            jobs += [tracker_job(setup, [VGA]) for setup in others if "back-ends" in parts]
        if "paper" in parts:
            jobs.append(Job("paper", lambda: (device, seconds)))
        if "node" in parts:
            jobs.append(Job("node", lambda: (device, clip(VGA, 1), seconds)))
        return jobs

    return [job for device in devices for job in jobs_on(device)]


def _back_ends(estimator: str, device: str) -> list[str]:
    """The tracker's own choice first."""
    if device == "cuda":
        return ["cuda-graph", "torch-eager"]
    has_int8 = bool(read_weights(weights_path("", estimator)).fast_graph)
    return ["onnx-int8"] * has_int8 + ["onnx-float", "torch-eager"]
