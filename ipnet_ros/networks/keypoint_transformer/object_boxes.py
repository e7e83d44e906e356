"""The symmetry-aware distance between two rotations of an object, by the corners of its box."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.networks.keypoint_transformer.rotations import rotated
from ipnet_ros.objects.models import OBJECT_NAMES, load_object


class ObjectBoxes(nn.Module):
    corners: Tensor  # (objects, symmetries * 8 * 3); an object with fewer symmetries repeats them

    def __init__(self) -> None:
        super().__init__()
        models = [load_object(name) for name in OBJECT_NAMES]
        most = max(len(model.symmetries) for model in models)
        corners = [
            np.resize(model.corners @ model.symmetries.transpose(0, 2, 1), (most, 8, 3))
            for model in models
        ]
        self.register_buffer(
            "corners", torch.tensor(np.array(corners), dtype=torch.float32).flatten(1), False
        )

    def forward(self, number: Tensor, offers: Tensor, shift: Tensor, truth: Tensor) -> Tensor:
        """The mean L1 miss (L, B, H) of rotations (L, B, H, 3, 3) whose position is off by `shift` (L, B, 3)."""
        corners = self.corners.index_select(0, (number.long() - 1).clamp(min=0)).view(
            len(number), -1, 8, 3
        )
        offered = rotated(offers, corners[:, :1]) + shift[:, :, None, None]
        return (
            (offered[:, :, :, None] - rotated(truth[:, None], corners)[:, None])
            .abs()
            .mean((-2, -1))
            .amin(-1)
        )
