"""The weights file: a safetensors file of parameters, ONNX graphs, and their description."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from ipnet_ros.atomic import write_atomically
from ipnet_ros.errors import WeightsError
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.networks.registry import NETWORK_KINDS

FORMAT = "ipnet_ros"
FORMAT_VERSION = 1
# The graphs are stored among the parameters, as tensors of bytes with these names.
GRAPH, FAST_GRAPH = "onnx_graph", "onnx_graph_int8"
BATCH_AXIS = "batch"


@dataclass(frozen=True)
class WeightsInfo:
    """What a weights file says about its network."""

    kind: str  # a name in `NETWORK_KINDS`
    config: dict[str, Any]
    samples_seen: int
    crop_convention: str
    hand_model: str  # its digest; empty for a network that does not contain it
    input_shape: list[int]  # channels, height and width of one input that the graph accepts
    graph_parameters: list[str]  # the parameters that the graph leaves out and must be handed
    training: dict[str, Any]  # how it was trained; nothing reads it back


@dataclass(frozen=True)
class Weights:
    """All that a weights file holds."""

    info: WeightsInfo
    parameters: dict[str, np.ndarray]
    graph: bytes  # ONNX; it names its parameters, but does not hold them
    fast_graph: bytes = b""  # partly in 8 bits, with parameters of its own; a CPU prefers it

    @property
    def checksum(self) -> str:
        """The SHA-256 of the description, the graphs and the parameters."""
        digest = hashlib.sha256(json.dumps(asdict(self.info), sort_keys=True).encode())
        digest.update(self.graph)
        digest.update(self.fast_graph)
        for name, array in sorted(self.parameters.items()):
            digest.update(f"{name}{array.shape}".encode())
            digest.update(array.tobytes())
        return digest.hexdigest()

    def full_precision(self) -> dict[str, np.ndarray]:
        """The parameters, with those in half precision widened to float32."""
        return {
            name: array.astype(np.float32) if array.dtype == np.float16 else array
            for name, array in self.parameters.items()
        }


def write_weights(path: Path, weights: Weights) -> None:
    """Writes the file whole, or not at all."""
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "info": json.dumps(asdict(weights.info)),
        "checksum": weights.checksum,
    }
    tensors = dict(weights.parameters)
    for name, graph in ((GRAPH, weights.graph), (FAST_GRAPH, weights.fast_graph)):
        if graph:
            tensors[name] = np.frombuffer(graph, np.uint8)
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_weights(path: Path) -> Weights:
    """Reads and checks a weights file. It is read as data only, so no code in it can run."""
    if not path.is_file():
        raise WeightsError(f"there is no weights file at {path}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        graph = tensors.pop(GRAPH).tobytes()
        fast_graph = bytes(tensors.pop(FAST_GRAPH, b""))
        info = WeightsInfo(**json.loads(metadata["info"]))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise WeightsError(f"{path} is damaged or is not a weights file ({error})") from error
    weights = Weights(info, tensors, graph, fast_graph)
    if weights.checksum != metadata.get("checksum"):
        raise WeightsError(f"{path} is damaged: its checksum does not match")
    return weights


def check_conventions(path: Path, info: WeightsInfo) -> None:
    """Refuses weights for another crop or hand model, which would run and give wrong answers."""
    if info.kind not in NETWORK_KINDS:
        raise WeightsError(f"{path} holds an unknown network, {info.kind!r}; upgrade ipnet_ros")
    expected = NETWORK_KINDS[info.kind].crop_convention
    if info.crop_convention != expected:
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
            f"{path} has format {version} and this release reads {FORMAT_VERSION}; "
            "upgrade ipnet_ros"
        )
