"""A weights file made ready to run."""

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
_WEIGHT_STEPS = 64  # either side of zero, in ONNX Runtime's reduced range
_log = logging.getLogger(__name__)


class Network:
    """Maps a float32 batch to named outputs. `info` is plain data: kind, samples_seen, checksum and training."""

    def __init__(self, weights: Weights, device: str, run: Callable[[np.ndarray], Outputs]) -> None:
        self.config, self.device, self.run = weights.info.config, device, run
        self.info: dict[str, Any] = {
            "kind": weights.info.kind,
            "samples_seen": weights.info.samples_seen,
            "checksum": weights.checksum[:16],
            "training": weights.info.training,
        }

    def __call__(self, batch: np.ndarray) -> Outputs:
        return self.run(np.ascontiguousarray(batch, np.float32))


def resolve_device(device: str) -> str:
    """Gives cpu or cuda. `auto` imports torch only where there is an NVIDIA driver."""
    if device not in DEVICES:
        raise OptionError(f"unknown device {device!r}; choose from {', '.join(DEVICES)}")
    if device == "cpu":
        return device
    obstacle = _obstacle_to_cuda()
    if obstacle and device == "cuda":
        raise OptionError(f"device 'cuda' was asked for, but {obstacle}")
    return "cpu" if obstacle else "cuda"


def load_network(path: str | Path, device: str = "cpu", kind: str | None = None) -> Network:
    """Warmed up. CUDA must give the CPU's answer on a probe: if not, `auto` takes the CPU and `cuda` is an error."""
    path, chosen = Path(path), resolve_device(device)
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
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise WeightsError(f"ONNX Runtime cannot run {path}: {_first_line(error)}") from error

    if chosen == "cuda":
        from ipnet_ros.runtime.cuda_runner import CudaRunner

        try:
            rounded = rounded_like_the_fast_graph(weights)
            on_cuda = CudaRunner(rounded)
            check_agreement(on_cuda(probe), OnnxRunner(rounded)(probe))
            return Network(weights, "cuda", on_cuda)
        except (
            Exception
        ) as error:  # Torch and the driver differ from machine to machine in what they raise.
            if device == "cuda":
                raise OptionError(
                    f"CUDA does not work here: {_first_line(error)}; use device 'cpu'"
                ) from error
            _log.warning("using the CPU, because CUDA does not work here: %s", _first_line(error))
    return Network(weights, "cpu", on_cpu)


class OnnxRunner:
    """One thread, which sleeps between frames. A graph with a batch axis gets a second session, for two hands."""

    def __init__(self, weights: Weights) -> None:
        self._parameters = {}
        if not weights.fast_graph:
            arrays, wrap = weights.full_precision(), onnxruntime.OrtValue.ortvalue_from_numpy
            self._parameters = {name: wrap(arrays[name]) for name in weights.info.graph_parameters}
        graph = weights.fast_graph or weights.graph
        session = self._open(graph, 2)
        self._most = session.get_inputs()[0].shape[0]
        self._sessions = {self._most: session} | (
            {1: self._open(graph, 1)} if self._most == 2 else {}
        )
        self._names = [output.name for output in session.get_outputs()]

    def __call__(self, batch: np.ndarray) -> Outputs:
        parts = (batch[first : first + self._most] for first in range(0, len(batch), self._most))
        answers = [self._sessions[len(part)].run(self._names, {"input": part}) for part in parts]
        joined = (
            answers[0] if len(answers) == 1 else map(np.concatenate, zip(*answers, strict=True))
        )
        return dict(zip(self._names, joined, strict=True))

    def warm_up(self, probe: np.ndarray) -> None:
        for size in self._sessions:
            self(probe.repeat(size, 0))

    def _open(self, graph: bytes, batch_size: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        options.enable_mem_reuse = (
            False  # Its memory pattern shares buffers already, and alone is 7% faster.
        )
        options.add_free_dimension_override_by_name(
            BATCH_AXIS, batch_size
        )  # Every shape then folds into a constant.
        options.add_external_initializers(list(self._parameters), list(self._parameters.values()))
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def rounded_like_the_fast_graph(weights: Weights) -> Weights:
    """Without the 8-bit graph, but with its rounding of the convolutions, which is most of what sets it apart."""
    if not weights.fast_graph:
        return weights
    parameters = weights.full_precision()
    kernels = [name for name in weights.info.graph_parameters if parameters[name].ndim == 4]
    for name in [
        name for name in kernels if name.removesuffix("weight") + "bias" not in parameters
    ][1:]:
        step = np.abs(parameters[name]).max(axis=(1, 2, 3), keepdims=True) / _WEIGHT_STEPS + 1e-30
        parameters[name] = np.rint(parameters[name] / step) * step
    return replace(weights, parameters=parameters, fast_graph=b"")


def probe_input(shape: list[int]) -> np.ndarray:
    """A batch of one rippled disc, which passes for a crop and for an overview."""
    channels, height, width = shape
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    disc = np.hypot(x, y) < 0.5
    planes = [x, y, np.where(disc, 0.1 * np.sin(7 * x + 3 * y), 1), disc]
    return np.array([[planes[channel % len(planes)] for channel in range(channels)]], np.float32)


def check_agreement(found: Outputs, expected: Outputs) -> None:
    """By the median, as a rounding may tip the choice of one point or keypoint."""
    for name, truth in expected.items():
        gap = np.median(np.abs(found[name] - truth))
        if not gap <= CUDA_TOLERANCE * (1 + np.abs(truth).mean()):
            raise RuntimeError(f"its {name} differ from the CPU's by {gap:.3g}")


def _obstacle_to_cuda() -> str | None:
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
