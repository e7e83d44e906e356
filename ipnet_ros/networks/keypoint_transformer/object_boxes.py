"""The symmetry-aware error of an object's pose, measured at the corners of its box."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.networks.keypoint_transformer.rotations import rotated
from ipnet_ros.objects.models import OBJECT_NAMES, load_object


class ObjectBoxes(nn.Module):
    """The corners of each known object's bounding box, under each of the object's symmetries."""

    corners: Tensor  # (objects, symmetries * 8 * 3); an object with fewer symmetries repeats them

    def __init__(self) -> None:
        super().__init__()
        models = [load_object(name) for name in OBJECT_NAMES]
        most_symmetries = max(len(model.symmetries) for model in models)
        corners = [
            np.resize(model.corners @ model.symmetries.transpose(0, 2, 1), (most_symmetries, 8, 3))
            for model in models
        ]
        table = torch.tensor(np.array(corners), dtype=torch.float32).flatten(1)
        self.register_buffer("corners", table, persistent=False)

    def forward(self, number: Tensor, hypotheses: Tensor, shift: Tensor, truth: Tensor) -> Tensor:
        """Returns the mean L1 corner error in metres (layers, B, H), under the best symmetry.

        `number` (B,) counts objects from 1. `hypotheses` (layers, B, H, 3, 3) are estimates of the
        rotation `truth` (B, 3, 3), and `shift` (layers, B, 3) is the error in position.
        """
        rows = (number.long() - 1).clamp(min=0)
        corners = self.corners.index_select(0, rows).view(len(number), -1, 8, 3)
        estimated = rotated(hypotheses, corners[:, :1]) + shift[:, :, None, None]
        true = rotated(truth[:, None], corners)  # (B, symmetries, 8, 3)
        errors = (estimated[:, :, :, None] - true[:, None]).abs().mean((-2, -1))
        return errors.amin(-1)
