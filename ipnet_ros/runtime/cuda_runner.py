"""Inference on an NVIDIA GPU: a batch is one launch of a CUDA graph, with one copy each way."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval
from torch.utils._pytree import tree_map_only

from ipnet_ros.networks.registry import NETWORK_KINDS
from ipnet_ros.runtime.cuda_graph import REHEARSALS, CudaGraph
from ipnet_ros.runtime.tape import Tape
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import Weights

LARGEST_BATCH = 2
STREAMS = 6
_SHAPES_KEPT = 6


class CudaRunner:
    """Runs a network on batches, and returns its outputs by name.

    A graph is recorded for each shape of input. One that the weights do not name, such as a new
    camera's overview, is recorded when it first comes. Without `use_tape`, the graph holds the
    network's operations just as torch runs them; `ipnet benchmark` compares the two.
    """

    def __init__(self, weights: Weights, use_tape: bool = True) -> None:
        network = with_half_precision_backbone(restore_network(weights).eval()).cuda()
        streams = [torch.cuda.Stream() for _ in range(STREAMS)] if use_tape else None
        self._replay_for = lru_cache(_SHAPES_KEPT)(lambda shape: _Replay(network, shape, streams))
        largest_batch = LARGEST_BATCH if NETWORK_KINDS[weights.info.kind].reads_crops else 1
        for count in range(1, largest_batch + 1):
            self._replay_for((count, *weights.info.input_shape))

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        if len(batch) <= LARGEST_BATCH:
            return self._replay_for(batch.shape)(batch)
        first, rest = self(batch[:LARGEST_BATCH]), self(batch[LARGEST_BATCH:])
        return {name: np.concatenate([first[name], rest[name]]) for name in first}


def with_half_precision_backbone(network: nn.Module) -> nn.Module:
    """Folds the image backbone's batch norms and converts it to float16, in place.

    The geometry that follows stays in float32: with ten bits it would pick other neighbours.
    """
    backbone: Any = network.backbone if hasattr(network, "backbone") else network.unet
    for block in [module for module in backbone.modules() if isinstance(module, nn.Sequential)]:
        match list(block):
            case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm]:
                block[0], block[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
    backbone.to(memory_format=torch.channels_last)
    for layer in backbone.modules():
        if not isinstance(layer, nn.BatchNorm2d):  # Its variances can overflow.
            for parameter in layer.parameters(recurse=False):
                parameter.data = parameter.data.half()
    backbone.register_forward_pre_hook(
        lambda _, images: images[0].to(torch.half, memory_format=torch.channels_last)
    )
    backbone.register_forward_hook(
        lambda _, images, maps: tree_map_only(Tensor, Tensor.float, maps)
    )
    return network


class _Replay:
    """The CUDA graph for one shape of input. All outputs come back in one flat copy.

    With `streams`, it is recorded from a tape that runs on them.
    """

    def __init__(
        self, network: nn.Module, shape: tuple[int, ...], streams: list[torch.cuda.Stream] | None
    ) -> None:
        self._layout: dict[str, tuple[slice, torch.Size]] = {}

        def packed_outputs(batch: Tensor) -> Tensor:
            outputs = network(batch)
            start = 0
            for name, output in outputs.items():
                end = start + output.numel()
                self._layout[name] = slice(start, end), output.shape
                start = end
            return torch.cat([output.flatten() for output in outputs.values()])

        host_input = torch.zeros(shape).pin_memory()
        device_input = torch.zeros(shape, device="cuda")
        forward: Callable[[Tensor], Tensor] = packed_outputs
        if streams:
            forward = partial(Tape(packed_outputs, device_input), streams=streams)
        with torch.no_grad():
            output_size = len(packed_outputs(device_input))
        host_output = torch.empty(output_size).pin_memory()

        @torch.no_grad()
        def work() -> None:
            device_input.copy_(host_input, non_blocking=True)
            host_output.copy_(forward(device_input), non_blocking=True)

        self._input = host_input.numpy()
        self._output = host_output.numpy()
        self._graph = CudaGraph(work)
        for _ in range(REHEARSALS + 1):
            self(self._input)

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        self._input[:] = batch
        self._graph()
        torch.cuda.current_stream().synchronize()
        packed = self._output.copy()
        return {name: packed[span].reshape(shape) for name, (span, shape) in self._layout.items()}
