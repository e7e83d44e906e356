"""Networks small enough to train and export in a moment, and inputs for them."""

import torch

from ipnet_ros.networks.registry import build_network
from ipnet_ros.runtime.network import probe_input

TINY = {
    "ipnet": {
        "crop_size": 32,
        "widths": [8, 16],
        "blocks": [1, 0],
        "image_width": 16,
        "width": 16,
        "points": 24,
        "neighbours": 4,
        "ball_width": 8,
        "vertices": 12,
        "pool_width": 8,
    },
    "keypoint_transformer": {
        "crop_size": 32,
        "widths": [8, 8],
        "blocks": [0, 0],
        "image_width": 8,
        "hand_tokens": 12,
        "object_tokens": 4,
        "hand_token_widths": [8],
        "object_token_widths": [8],
        "width": 40,
        "feed_forward": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
    },
    "detector": {"widths": [8, 8, 8], "blocks": [0, 1, 0], "features": 8},
}


def tiny_network(kind="ipnet", **changes):
    torch.manual_seed(0)
    return build_network(kind, {**TINY[kind], **changes})


def rough_inputs(count=4, shape=(4, 32, 32)):
    inputs = torch.tensor(probe_input(list(shape))).repeat(count, 1, 1, 1)
    inputs[:, :3] += 0.05 * torch.randn(
        count, 3, *shape[1:], generator=torch.Generator().manual_seed(1)
    )
    return inputs


def shaken(network, inputs):
    """Away from its initial zeros and ones, which would hide mistakes, and ready to evaluate."""
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.05 * torch.randn_like(parameter))
        for _ in range(5):
            network.train()(inputs)
    return network.eval()
