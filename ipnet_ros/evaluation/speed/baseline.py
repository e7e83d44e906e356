"""Times IPNet at its published size, with random parameters: the network alone, on one crop."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ipnet_ros.camera.crop import CROP_CHANNELS
from ipnet_ros.evaluation.speed.clips import peak_memory_mb, percentiles_ms
from ipnet_ros.networks.ipnet.config import PAPER
from ipnet_ros.networks.ipnet.network import IPNet
from ipnet_ros.runtime.cuda_runner import CudaRunner
from ipnet_ros.runtime.network import probe_input
from ipnet_ros.runtime.torch_runner import TorchRunner
from ipnet_ros.runtime.weights import Weights, WeightsInfo

_WARM_UP_RUNS, _LEAST_RUNS = 2, 5


def time_paper_config(device: str, seconds: float) -> list[dict[str, Any]]:
    shape = [CROP_CHANNELS, PAPER.crop_size, PAPER.crop_size]
    parameters = {name: tensor.numpy() for name, tensor in IPNet(PAPER).state_dict().items()}
    weights = Weights(
        WeightsInfo("ipnet", asdict(PAPER), 0, "", "", shape, [], {}), parameters, b""
    )
    runners: dict[str, Callable[..., object]] = {"torch-eager": TorchRunner(weights, device)}
    if device == "cuda":
        runners["cuda-graph"] = CudaRunner(weights)
    rows, crop = [], probe_input(shape)
    for back_end, run in runners.items():
        times: list[float] = []
        while len(times) < _WARM_UP_RUNS + _LEAST_RUNS or sum(times[_WARM_UP_RUNS:]) < seconds:
            started = time.perf_counter()
            run(crop)
            times.append(time.perf_counter() - started)
        figures = {**percentiles_ms(times[_WARM_UP_RUNS:]), "peak_memory_mb": peak_memory_mb()}
        rows.append({"device": device, "back_end": back_end, **figures})
    return rows
