"""The weights file: safetensors that hold the parameters, an ONNX graph that refers to them, and their description."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ipnet_ros.atomic import write_atomically
from ipnet_ros.camera.crop import CROP_CONVENTION
from ipnet_ros.camera.pair_crop import PAIR_CROP_CONVENTION
from ipnet_ros.errors import WeightsError
from ipnet_ros.hand.model import load_hand_model

FORMAT, FORMAT_VERSION = "ipnet_ros", 1
GRAPH, FAST_GRAPH = "onnx_graph", "onnx_graph_int8"
BATCH_AXIS = "batch"


@dataclass(frozen=True)
class WeightsInfo:
    kind: str  # "ipnet", "keypoint_transformer" or "detector"
    config: dict[str, Any]
    samples_seen: int
    crop_convention: str
    hand_model: str  # its digest; empty for a network that does not contain it
    input_shape: list[int]  # channels, height and width of one input that the graph accepts
    graph_parameters: list[str]  # the parameters that the graph leaves out and must be handed
    training: dict[str, Any]  # how it was trained; nothing reads it back


@dataclass(frozen=True)
class Weights:
    info: WeightsInfo
    parameters: dict[str, np.ndarray]
    graph: bytes
    fast_graph: bytes = b""  # partly in 8 bits, with parameters of its own; a CPU prefers it

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256(
            json.dumps(asdict(self.info), sort_keys=True).encode() + self.graph + self.fast_graph
        )
        for name in sorted(self.parameters):
            digest.update(
                f"{name}{self.parameters[name].shape}".encode() + self.parameters[name].tobytes()
            )
        return digest.hexdigest()

    def full_precision(self) -> dict[str, np.ndarray]:
        return {
            name: array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in self.parameters.items()
        }


def write_weights(path: Path, weights: Weights) -> None:
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "info": json.dumps(asdict(weights.info)),
        "checksum": weights.checksum,
    }
    graphs = {GRAPH: weights.graph, FAST_GRAPH: weights.fast_graph}
    tensors = weights.parameters | {
        name: np.frombuffer(graph, np.uint8) for name, graph in graphs.items() if graph
    }
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_weights(path: Path) -> Weights:
    """Reads data only, so no code in the file can run."""
    if not path.is_file():
        raise WeightsError(f"there is no weights file at {path}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            parameters = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        graph, fast_graph = parameters.pop(GRAPH).tobytes(), bytes(parameters.pop(FAST_GRAPH, b""))
        weights = Weights(
            WeightsInfo(**json.loads(metadata["info"])), parameters, graph, fast_graph
        )
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise WeightsError(f"{path} is damaged or is not a weights file ({error})") from error
    if weights.checksum != metadata.get("checksum"):
        raise WeightsError(f"{path} is damaged: its checksum does not match")
    return weights


def crop_convention(kind: str) -> str:
    return PAIR_CROP_CONVENTION if kind == "keypoint_transformer" else CROP_CONVENTION


def check_conventions(path: Path, info: WeightsInfo) -> None:
    """Weights made for another crop or hand model would run, and give wrong answers."""
    if info.crop_convention != (expected := crop_convention(info.kind)):
        raise WeightsError(
            f"{path} was trained on crops of {info.crop_convention!r}, not {expected!r}"
        )
    if info.hand_model and info.hand_model != load_hand_model().digest:
        raise WeightsError(
            f"{path} was made with hand model {info.hand_model}, not {load_hand_model().digest}"
        )


def _check_format(path: Path, metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise WeightsError(f"{path} holds some other program's weights; `ipnet train` writes ours")
    version = int(metadata["format_version"])
    if version > FORMAT_VERSION:
        raise WeightsError(
            f"{path} has format {version} and this release reads {FORMAT_VERSION}; upgrade ipnet_ros"
        )
