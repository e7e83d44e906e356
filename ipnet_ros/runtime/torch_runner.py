"""Restores a weights file as a torch module, and runs it eagerly as a baseline for speed."""

import numpy as np
import torch

from ipnet_ros.errors import WeightsError
from ipnet_ros.networks.registry import build_network, stored_config
from ipnet_ros.runtime.weights import Weights


def restore_network(weights: Weights) -> torch.nn.Module:
    """The torch network that the weights were exported from, on the CPU."""
    kind = weights.info.kind
    network = build_network(kind, stored_config(kind, weights.info.config))
    state = {name: torch.from_numpy(array) for name, array in weights.full_precision().items()}
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise WeightsError(f"these weights do not fit this release's {kind} network") from error
    return network


class TorchRunner:
    """Runs a network on batches, and returns its outputs by name."""

    def __init__(self, weights: Weights, device: str) -> None:
        self._device = device
        self._network = restore_network(weights).to(device).eval()

    def __call__(self, batch: np.ndarray) -> dict[str, np.ndarray]:
        # TF32 keeps ten bits, which is enough to change which points a stage picks.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = self._network(torch.tensor(batch, device=self._device))
            return {name: output.cpu().numpy() for name, output in outputs.items()}
