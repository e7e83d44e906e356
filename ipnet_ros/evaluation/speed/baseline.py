"""Times IPNet at its published size, with random parameters: the network alone, on one crop."""

from collections.abc import Callable
from dataclasses import asdict

from ipnet_ros.camera.crop import CROP_CHANNELS
from ipnet_ros.evaluation.speed.timing import Rows, Stopwatch, peak_memory_mb, percentiles_ms
from ipnet_ros.networks.ipnet.config import PAPER
from ipnet_ros.networks.ipnet.network import IPNet
from ipnet_ros.runtime.cuda_runner import CudaRunner
from ipnet_ros.runtime.network import probe_input
from ipnet_ros.runtime.torch_runner import TorchRunner
from ipnet_ros.runtime.weights import Weights, WeightsInfo

_WARM_UP_RUNS, _LEAST_RUNS = 2, 5


def time_paper_config(device: str, seconds: float) -> Rows:
    """A row for each back end on `device`."""
    shape = [CROP_CHANNELS, PAPER.crop_size, PAPER.crop_size]
    parameters = {name: tensor.numpy() for name, tensor in IPNet(PAPER).state_dict().items()}
    info = WeightsInfo("ipnet", asdict(PAPER), 0, "", "", shape, [], {})
    weights = Weights(info, parameters, b"")
    runners: dict[str, Callable[..., object]] = {"torch-eager": TorchRunner(weights, device)}
    if device == "cuda":
        runners["cuda-graph"] = CudaRunner(weights)
        runners["plain-cuda-graph"] = CudaRunner(weights, use_tape=False)
    crop = probe_input(shape)
    rows = []
    for back_end, run in runners.items():
        for _ in range(_WARM_UP_RUNS):
            run(crop)
        watch = Stopwatch()
        times: list[float] = []
        while len(times) < _LEAST_RUNS or sum(times) < seconds:
            watch.timed("network", run)(crop)
            watch.end_frame({"network": times})
        figures = {**percentiles_ms(times), "peak_memory_mb": peak_memory_mb()}
        rows.append({"device": device, "back_end": back_end, **figures})
    return rows
