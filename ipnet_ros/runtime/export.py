"""A torch network to a weights file."""

import copy
import io
import json
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from ipnet_ros.errors import WeightsError
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.runtime.quantise import quantised_graph
from ipnet_ros.runtime.weights import (
    BATCH_AXIS,
    Weights,
    WeightsInfo,
    crop_convention,
    write_weights,
)

OPSET = 18
DETECTOR_EXAMPLE = (112, 160)


def export_network(
    network: Any,
    path: Path,
    samples_seen: int = 0,
    training: dict[str, Any] | None = None,
    example_crops: np.ndarray | None = None,
) -> None:
    """Matrices are stored in half precision, and the graph only names them. `example_crops` add an 8-bit graph."""
    network = copy.deepcopy(network).cpu().eval()
    config = network.config
    parameters = {name: _stored(tensor) for name, tensor in network.state_dict().items()}
    if not all(np.isfinite(array).all() for array in parameters.values()):
        raise WeightsError("the network has parameters that are not finite; training diverged")
    network.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()})

    kind, shape = _kind_and_input_shape(config)
    is_pose = kind != "detector"
    free_axes = {
        "detector": {2: "height", 3: "width"},
        "ipnet": {} if example_crops is None else {0: BATCH_AXIS},
    }
    graph = _trace(network, shape, free_axes.get(kind, {}))
    fast_graph = b"" if example_crops is None else quantised_graph(graph, example_crops)
    info = WeightsInfo(
        kind=kind,
        config=json.loads(json.dumps(asdict(config))),
        samples_seen=samples_seen,
        crop_convention=crop_convention(kind),
        hand_model=load_hand_model().digest if is_pose else "",
        input_shape=shape,
        graph_parameters=_leave_out_parameters(graph, parameters),
        training=training or {},
    )
    write_weights(path, Weights(info, parameters, graph.SerializeToString(), fast_graph))


def _kind_and_input_shape(config: Any) -> tuple[str, list[int]]:
    if isinstance(config, IPNetConfig):
        return "ipnet", [4, config.crop_size, config.crop_size]
    if isinstance(config, KeypointTransformerConfig):
        return "keypoint_transformer", [config.channels + 1, config.crop_size, config.crop_size]
    return "detector", [config.channels, *DETECTOR_EXAMPLE]


def _stored(tensor: Tensor) -> np.ndarray:
    # Vectors stay whole: they are small, and batch norm's variances overflow half precision.
    return (tensor.half() if tensor.dim() > 1 else tensor).contiguous().numpy()


def _trace(network: Any, shape: list[int], free_axes: dict[int, str]) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but takes a second where its successor takes twenty.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(1, *shape),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # or else equal parameters are merged under one name
            input_names=["input"],
            output_names=list(network.OUTPUTS),
            dynamic_axes={"input": free_axes},
        )
    model = onnx.load_from_string(file.getvalue())
    del model.graph.input[1:]
    return model


def _leave_out_parameters(model: onnx.ModelProto, parameters: dict[str, np.ndarray]) -> list[str]:
    left_out = [tensor for tensor in model.graph.initializer if tensor.name in parameters]
    for tensor in left_out:
        onnx.external_data_helper.set_external_data(tensor, location="parameters")
        tensor.ClearField("raw_data")
    return [tensor.name for tensor in left_out]
