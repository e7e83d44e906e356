"""A second graph for CPUs, with the U-Net in 8 bits: fewer operations, and weights that stay in the cache."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, crops: np.ndarray) -> None:
        self._feeds = ({"input": crop[None]} for crop in crops)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantised_graph(model: onnx.ModelProto, crops: np.ndarray) -> bytes:
    """`crops` (N, 4, S, S) set the activations' ranges. The result holds its own parameters."""
    with tempfile.TemporaryDirectory() as folder:
        folded, result = Path(folder, "folded.onnx"), Path(folder, "result.onnx")
        _fold_constants(model, folded)
        nodes = [node for node in onnx.load(folded).graph.node if node.name.startswith("/backbone")]
        # In 8 bits the first layer's input would cost 4 mm, so it and its ReLU stay as they are.
        names = [node.name for node in nodes if "/levels.0.0/" not in node.name and "/levels.0.1/" not in node.name]
        logging.disable(logging.WARNING)  # It advises the folding that has just been done.
        try:
            quantization.quantize_static(
                folded,
                result,
                _Examples(crops),
                op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
                nodes_to_quantize=names,
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # or else sums saturate on CPUs without VNNI
            )
        finally:
            logging.disable(logging.NOTSET)
        quantised = onnx.load(result)
    # An older ONNX Runtime refuses a graph that so much as lists a newer operator set.
    del quantised.opset_import[:]
    quantised.opset_import.extend(model.opset_import)
    return quantised.SerializeToString()


def _fold_constants(model: onnx.ModelProto, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
