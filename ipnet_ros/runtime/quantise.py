"""Makes a second graph for CPUs, in which the U-Net runs in 8 bits.

That takes fewer operations, and its weights stay in the cache. Each convolution that has no bias of
its own is quantised, except the first: in 8 bits, its input would cost 4 mm of accuracy.
"""

import contextlib
import io
import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

_BETWEEN_CONVOLUTIONS = ["Add", "Relu", "Resize"]
# Clipping the rarest values buys finer steps for all the others.
_PERCENTILE = 99.999


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, examples: np.ndarray) -> None:
        self._feeds = ({"input": example[None]} for example in examples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantised_graph(model: onnx.ModelProto, examples: np.ndarray) -> bytes:
    """Returns the serialised 8-bit graph, which holds its own parameters.

    `examples` is a batch of inputs, which set the ranges of the activations.
    """
    with tempfile.TemporaryDirectory() as folder:
        folded = Path(folder, "folded.onnx")
        result = Path(folder, "result.onnx")
        _fold_constants(model, folded)
        logging.disable(logging.WARNING)  # It advises the folding that has just been done.
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                quantization.quantize_static(
                    folded,
                    result,
                    _Examples(examples),
                    op_types_to_quantize=["Conv", *_BETWEEN_CONVOLUTIONS],
                    nodes_to_quantize=_eight_bit_nodes(model, onnx.load(folded)),
                    activation_type=quantization.QuantType.QUInt8,
                    per_channel=True,
                    reduce_range=True,  # or else sums saturate on CPUs without VNNI
                    calibrate_method=quantization.CalibrationMethod.Percentile,
                    extra_options={"CalibPercentile": _PERCENTILE},
                )
        finally:
            logging.disable(logging.NOTSET)
        quantised = onnx.load(result)
    _halve_where_exact(quantised.graph)
    # An older ONNX Runtime refuses a graph that so much as lists a newer operator set.
    del quantised.opset_import[:]
    quantised.opset_import.extend(model.opset_import)
    return quantised.SerializeToString()


def _halve_where_exact(graph: onnx.GraphProto) -> None:
    """Stores in half precision the matrices that came from it. Loading widens them again."""
    for tensor in graph.initializer:
        name = tensor.name
        values = onnx.numpy_helper.to_array(tensor)
        is_matrix = values.dtype == np.float32 and values.ndim == 2
        if is_matrix and (values == values.astype(np.float16)).all():
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, widen)


def _eight_bit_nodes(traced: onnx.ModelProto, folded: onnx.ModelProto) -> list[str]:
    """The names of the convolutions to quantise, and of the nodes that run between them."""
    # Folding gives every convolution a bias, so only the traced graph shows which had none.
    without_bias = [
        node.name for node in traced.graph.node if node.op_type == "Conv" and len(node.input) == 2
    ]
    names = without_bias[1:]
    convolutions = [node for node in folded.graph.node if node.name in names]
    tensors = {name for node in convolutions for name in (node.input[0], node.output[0])}
    for node in folded.graph.node:
        operands = node.input if node.op_type == "Add" else node.input[:1]
        if node.op_type in _BETWEEN_CONVOLUTIONS and tensors.issuperset(operands):
            names.append(node.name)
            tensors.update(node.output)
    return names


def _fold_constants(model: onnx.ModelProto, path: Path) -> None:
    """Writes the model to `path` with its constants and batch norms folded."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
