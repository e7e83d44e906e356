"""The 6D representation of rotations (Zhou et al., 2019)."""

import torch
from torch import Tensor
from torch.nn import functional

ROTATION_SIZE = 6


def gram_schmidt(numbers: Tensor) -> Tensor:
    """Returns rotations (..., 3, 3) whose x and y axes follow the first six of `numbers`."""
    first, second = numbers[..., :3], numbers[..., 3:6]
    x = functional.normalize(first, dim=-1, eps=1e-4)
    along_x = x * (x * second).sum(-1, keepdim=True)
    y = functional.normalize(second - along_x, dim=-1, eps=1e-4)
    return torch.stack([x, y, torch.linalg.cross(x, y)], -1)


def rotated(rotations: Tensor, points: Tensor) -> Tensor:
    """Applies rotations (..., 3, 3) to points (..., N, 3)."""
    # Autocast would round a matrix product to 16 bits.
    return (rotations[..., None, :, :] * points[..., None, :]).sum(-1)
