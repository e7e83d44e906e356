"""Times each step of a frame's way through the tracker.

It patches classes, so it runs in a process of its own.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.image_message import decode_depth
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.evaluation.speed.clips import FPS, Clip
from ipnet_ros.evaluation.speed.timing import Stopwatch, peak_memory_mb, percentiles_ms
from ipnet_ros.runtime.network import OnnxRunner
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.estimator_choice import weights_path
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.track import Track
from ipnet_ros.tracking.tracker import HandTracker

STEPS = ("decode", "detect", "crop", "network", "fit", "messages", "whole")
SUBSCRIBED = ("hands", "hands/left/joints", "hands/right/joints", "/tf", "hands/markers")
_ROUNDS, _SETTLING_FRAMES = 3, 6


class Setup(NamedTuple):
    estimator: str
    device: str
    # The tracker chooses "onnx-int8" or "cuda-graph". The others are for comparison.
    back_end: str


def time_steps(setup: Setup, clips: Sequence[Clip], seconds: float) -> list[dict[str, Any]]:
    """A row for each clip. They take turns, so that a slow spell falls on all of them."""
    pipeline = _Pipeline(setup)
    times: list[dict[str, list[float]]] = [defaultdict(list) for _ in clips]
    for _ in range(_ROUNDS):
        for clip, clip_times in zip(clips, times, strict=True):
            pipeline.play(clip, seconds / _ROUNDS, clip_times)
    return [
        {
            **setup._asdict(),
            "size": list(clip.size),
            "hands": clip.hands,
            "frames": len(each["whole"]),
            "hands_found": float(np.mean(each["found"])),
            "steps": {step: percentiles_ms(each[step]) for step in STEPS if each[step]},
            "track_mean_ms": 1000 * float(np.mean(each["track"])),
            "track_cpu_ms": 1000 * float(np.mean(each["track_cpu"])),
            "track_worst_ms": 1000 * max(each["any_track_cpu"]),
            "peak_memory_mb": peak_memory_mb(),
        }
        for clip, each in zip(clips, times, strict=True)
    ]


class _Pipeline:
    """Decodes, tracks and encodes as the node does, with a stopwatch on each step."""

    def __init__(self, setup: Setup) -> None:
        # Users get IPNet in the cascade, which "auto" chooses.
        estimator = "auto" if setup.estimator == "ipnet" else setup.estimator
        self._tracker = HandTracker(estimator=estimator, device=setup.device)
        self._watch = Stopwatch()
        timed = self._watch.timed

        network = self._tracker.estimator.network
        network.run = timed("network", _other_back_end(setup) or network.run)
        for step, owner, method in (
            ("detect", HandDetector, "detect"),
            ("crop", Crop, "cut"),
            ("fit", Track, "hand"),
        ):
            setattr(owner, method, timed(step, getattr(owner, method)))
        self._decode = timed("decode", decode_depth)
        self._track = timed("track", self._tracker.track)
        self._encode = timed("messages", _encoder()) if find_spec("rosbags") else None

    def play(self, clip: Clip, seconds: float, times: dict[str, list[float]]) -> None:
        """Plays the clip for so many seconds, and appends each frame's figures to `times`."""
        self._tracker.reset()
        ends_at = time.monotonic() + seconds
        for number, depth in enumerate(clip.there_and_back()):
            image = _image_message(depth)
            started = time.perf_counter()
            depth = self._decode(image)
            cpu_started = time.process_time()
            hands = self._track(depth, clip.intrinsics, number / FPS)
            cpu_seconds = time.process_time() - cpu_started
            if self._encode:
                self._encode(number, hands)

            times["any_track_cpu"].append(cpu_seconds)  # This includes picking the hands up.
            kept = times if number >= _SETTLING_FRAMES else defaultdict(list)
            kept["whole"].append(time.perf_counter() - started)
            kept["track_cpu"].append(cpu_seconds)
            kept["found"].append(len(hands))
            self._watch.end_frame(kept)
            if number > 2 * _SETTLING_FRAMES and time.monotonic() > ends_at:
                return


def _image_message(depth: np.ndarray) -> SimpleNamespace:
    """The fields of a `sensor_msgs/Image` that holds these uint16 millimetres."""
    height, width = depth.shape
    data = depth.ravel().view("u1")
    return SimpleNamespace(
        width=width, height=height, encoding="16UC1", is_bigendian=0, step=2 * width, data=data
    )


def _other_back_end(setup: Setup) -> Callable[[np.ndarray], dict[str, np.ndarray]] | None:
    path = weights_path("", setup.estimator)
    if setup.back_end == "onnx-float":
        return OnnxRunner(replace(read_weights(path), fast_graph=b""))
    if setup.back_end == "torch-eager":
        from ipnet_ros.runtime.torch_runner import TorchRunner

        return TorchRunner(read_weights(path), setup.device)
    if setup.back_end == "plain-cuda-graph":
        from ipnet_ros.runtime.cuda_runner import CudaRunner

        return CudaRunner(read_weights(path), use_tape=False)
    return None


def _encoder() -> Callable[[int, list[Hand]], object]:
    from ipnet_ros.outputs.messages.encoder import HandEncoder
    from ipnet_ros.outputs.messages.geometry import make_header

    encoder = HandEncoder()

    def encode(number: int, hands: list[Hand]) -> object:
        header = make_header(number * 10**9 // FPS, "camera")
        return list(encoder.encode(header, hands, wanted=SUBSCRIBED.__contains__))

    return encode
