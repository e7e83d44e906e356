"""Writes a torch network as a weights file."""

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
from ipnet_ros.networks.registry import NETWORK_KINDS, kind_name
from ipnet_ros.runtime.quantise import quantised_graph
from ipnet_ros.runtime.weights import BATCH_AXIS, Weights, WeightsInfo, write_weights

OPSET = 18


def export_network(
    network: Any,
    path: Path,
    samples_seen: int = 0,
    training: dict[str, Any] | None = None,
    example_crops: np.ndarray | None = None,
) -> None:
    """Writes the network's parameters, with matrices in half precision, and its ONNX graph.

    `example_crops`, a batch of inputs, add a faster graph in 8 bits. `training` is any plain data
    on how the network was trained.
    """
    network = copy.deepcopy(network).cpu().eval()
    config = network.config
    parameters = {name: _stored(tensor) for name, tensor in network.state_dict().items()}
    if not all(np.isfinite(array).all() for array in parameters.values()):
        raise WeightsError("the network has parameters that are not finite; training diverged")
    network.load_state_dict({name: torch.tensor(array) for name, array in parameters.items()})

    name = kind_name(config)
    kind = NETWORK_KINDS[name]
    shape = kind.input_shape(config)
    free_axes = {} if kind.reads_crops else {2: "height", 3: "width"}
    if kind.batches_on_cpu and example_crops is not None:
        free_axes[0] = BATCH_AXIS
    graph = _trace(network, shape, free_axes)
    fast_graph = b"" if example_crops is None else quantised_graph(graph, example_crops)
    graph_parameters = _leave_out_parameters(graph, parameters)
    info = WeightsInfo(
        kind=name,
        config=json.loads(json.dumps(asdict(config))),
        samples_seen=samples_seen,
        crop_convention=kind.crop_convention,
        hand_model=load_hand_model().digest if kind.reads_crops else "",
        input_shape=shape,
        graph_parameters=graph_parameters,
        training=training or {},
    )
    write_weights(path, Weights(info, parameters, graph.SerializeToString(), fast_graph))


def _stored(tensor: Tensor) -> np.ndarray:
    # Vectors stay whole: they are small, and batch norm's variances overflow half precision.
    return (tensor.half() if tensor.dim() > 1 else tensor).contiguous().numpy()


def _trace(network: Any, shape: list[int], free_axes: dict[int, str]) -> onnx.ModelProto:
    """The ONNX graph for a batch of one input, whose `free_axes` may then have any size."""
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
    """Empties the graph's copies of the parameters, and returns their names."""
    left_out = [tensor for tensor in model.graph.initializer if tensor.name in parameters]
    for tensor in left_out:
        onnx.external_data_helper.set_external_data(tensor, location="parameters")
        tensor.ClearField("raw_data")
    return [tensor.name for tensor in left_out]
