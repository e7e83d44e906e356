"""Loads a weights file as a function of a batch, on a CPU or on a GPU."""

import ctypes
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from ipnet_ros.errors import OptionError, WeightsError
from ipnet_ros.runtime.weights import BATCH_AXIS, Weights, check_conventions, read_weights

Outputs = dict[str, np.ndarray]
DEVICES = ("auto", "cpu", "cuda")
CUDA_TOLERANCE = 0.02
_CPU_BATCH = 2  # the most crops that run together: two hands
_WEIGHT_STEPS = 64  # either side of zero, in ONNX Runtime's reduced range
_log = logging.getLogger(__name__)


class Network:
    """Maps a batch of inputs to the network's outputs by name.

    `info` is plain data on the weights: their kind, samples_seen, checksum and training.
    """

    def __init__(self, weights: Weights, device: str, run: Callable[[np.ndarray], Outputs]) -> None:
        self.config = weights.info.config
        self.device = device
        self.run = run
        self.info: dict[str, Any] = {
            "kind": weights.info.kind,
            "samples_seen": weights.info.samples_seen,
            "checksum": weights.checksum[:16],
            "training": weights.info.training,
        }

    def __call__(self, batch: np.ndarray) -> Outputs:
        return self.run(np.ascontiguousarray(batch, np.float32))


def resolve_device(device: str) -> str:
    """Returns "cpu" or "cuda". "auto" imports torch only where there is an NVIDIA driver."""
    if device not in DEVICES:
        raise OptionError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    if device == "cpu":
        return device
    obstacle = _obstacle_to_cuda()
    if obstacle and device == "cuda":
        raise OptionError(f"device 'cuda' was asked for, but {obstacle}")
    return "cpu" if obstacle else "cuda"


def load_network(path: str | Path, device: str = "cpu", kind: str | None = None) -> Network:
    """Loads the weights, which must be of `kind` if that is given, and warms the network up.

    CUDA must give the CPU's answer on a probe. If it does not, the device "auto" takes the CPU,
    and "cuda" is an error.
    """
    path = Path(path)
    wants_cuda = resolve_device(device) == "cuda"
    weights = read_weights(path)
    if kind is not None and weights.info.kind != kind:
        raise WeightsError(
            f"{path} holds {weights.info.kind} weights, where {kind} weights are needed"
        )
    check_conventions(path, weights.info)
    probe = probe_input(weights.info.input_shape)
    try:
        on_cpu = OnnxRunner(weights)
        on_cpu.warm_up(probe)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise WeightsError(f"ONNX Runtime cannot run {path}: {_first_line(error)}") from error

    if wants_cuda:
        try:
            return Network(weights, "cuda", _checked_cuda_runner(weights, probe))
        except Exception as error:  # What torch and the driver raise differs between machines.
            problem = f"CUDA does not work here: {_first_line(error)}"
            if device == "cuda":
                raise OptionError(f"{problem}; use device 'cpu'") from error
            _log.warning("using the CPU, because %s", problem)
    return Network(weights, "cpu", on_cpu)


def _checked_cuda_runner(weights: Weights, probe: np.ndarray) -> Callable[[np.ndarray], Outputs]:
    from ipnet_ros.runtime.cuda_runner import CudaRunner

    rounded = rounded_like_the_fast_graph(weights)
    on_cuda = CudaRunner(rounded)
    check_agreement(on_cuda(probe), OnnxRunner(rounded)(probe))
    return on_cuda


class OnnxRunner:
    """Runs a network in ONNX Runtime, on one thread that sleeps between frames.

    It takes the 8-bit graph if there is one. A graph with a batch axis gets a session for each size
    of batch, so that all its shapes fold into constants.
    """

    def __init__(self, weights: Weights) -> None:
        graph = weights.fast_graph or weights.graph
        self._parameters = {}  # The sessions read this memory for as long as they live.
        if not weights.fast_graph:
            arrays = weights.full_precision()
            for name in weights.info.graph_parameters:
                self._parameters[name] = onnxruntime.OrtValue.ortvalue_from_numpy(arrays[name])
        session = self._open(graph, _CPU_BATCH)
        self._largest_batch = session.get_inputs()[0].shape[0]  # 1 without a batch axis
        self._sessions = {self._largest_batch: session}
        for size in range(1, self._largest_batch):
            self._sessions[size] = self._open(graph, size)
        self._names = [output.name for output in session.get_outputs()]

    def __call__(self, batch: np.ndarray) -> Outputs:
        answers = []
        for start in range(0, len(batch), self._largest_batch):
            part = batch[start : start + self._largest_batch]
            answers.append(self._sessions[len(part)].run(self._names, {"input": part}))
        if len(answers) == 1:
            return dict(zip(self._names, answers[0], strict=True))
        joined = map(np.concatenate, zip(*answers, strict=True))
        return dict(zip(self._names, joined, strict=True))

    def warm_up(self, probe: np.ndarray) -> None:
        """Runs each session once, on copies of a batch of one input."""
        for size in self._sessions:
            self(probe.repeat(size, 0))

    def _open(self, graph: bytes, batch_size: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        # The memory pattern shares buffers already, and is 7% faster on its own.
        options.enable_mem_reuse = False
        options.add_free_dimension_override_by_name(BATCH_AXIS, batch_size)
        options.add_external_initializers(list(self._parameters), list(self._parameters.values()))
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def rounded_like_the_fast_graph(weights: Weights) -> Weights:
    """The weights without their 8-bit graph, but with its rounding of the convolutions' kernels.

    That rounding is most of what sets the graph apart, so a GPU then gives nearly the CPU's answer.
    """
    if not weights.fast_graph:
        return weights
    parameters = weights.full_precision()
    kernels_without_bias = [
        name
        for name in weights.info.graph_parameters
        if parameters[name].ndim == 4 and name.removesuffix("weight") + "bias" not in parameters
    ]
    for name in kernels_without_bias[1:]:  # `quantised_graph` leaves the first as it is.
        largest = np.abs(parameters[name]).max(axis=(1, 2, 3), keepdims=True)
        step = largest / _WEIGHT_STEPS + 1e-30
        parameters[name] = np.rint(parameters[name] / step) * step
    return replace(weights, parameters=parameters, fast_graph=b"")


def probe_input(shape: list[int]) -> np.ndarray:
    """A batch (1, *shape) of one rippled disc, which passes for a crop and for an overview."""
    channels, height, width = shape
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    disc = np.hypot(x, y) < 0.5
    planes = [x, y, np.where(disc, 0.1 * np.sin(7 * x + 3 * y), 1), disc]
    return np.array([[planes[channel % len(planes)] for channel in range(channels)]], np.float32)


def check_agreement(found: Outputs, expected: Outputs) -> None:
    """Raises `RuntimeError` if an output differs from the CPU's.

    It goes by the median, because a rounding may tip the choice of one point or keypoint.
    """
    for name, truth in expected.items():
        gap = np.median(np.abs(found[name] - truth))
        if not gap <= CUDA_TOLERANCE * (1 + np.abs(truth).mean()):
            raise RuntimeError(f"its {name} differ from the CPU's by {gap:.3g}")


def _obstacle_to_cuda() -> str | None:
    """Why CUDA cannot be used, or None if it can."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "there is no NVIDIA driver"
    try:
        import torch
    except ImportError:
        return "torch is not installed"
    return None if torch.cuda.is_available() else f"torch {torch.__version__} finds no GPU"


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
