"""Votes: where an element (a pixel, a point or a vertex) says each joint is.

Geometry is float32 and keeps the elements on the last axis, where a CPU vectorises it: positions are (B, 3, N) and
joints (B, J, 3).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

EXCLUDED_LOGIT = -1e4


class Code(NamedTuple):
    direction: Tensor  # (B, 3, J, N), from the element to the joint
    closeness: Tensor  # (B, 1, J, N): 1 at the joint, 0 at the limit of reach


class Votes(NamedTuple):
    positions: Tensor  # (B, 3, N)
    valid: Tensor  # (B, 1, N), 0 or 1
    code: Code
    logits: Tensor  # (B, J, N)
    weights: Tensor  # (B, J, N), summing to 1 over the elements
    targets: Tensor  # (B, 3, J, N): the places voted for
    joints: Tensor  # (B, J, 3)

    def spread(self) -> Tensor:
        """(B, J): how far the votes lie from their mean."""
        return (
            (squared_length(self.targets - self.joints.transpose(1, 2)[..., None]) * self.weights)
            .sum(-1)
            .sqrt()
        )


def offsets_to(joints: Tensor, positions: Tensor) -> Tensor:
    """(B, 3, J, N), from each element to each joint."""
    return joints.transpose(1, 2).contiguous()[..., None] - positions[:, :, None]


def squared_length(offsets: Tensor) -> Tensor:
    return (offsets * offsets).sum(1)


def squared_distances(joints: Tensor, positions: Tensor) -> Tensor:
    """(B, J, N). As a product, this is several times faster than by offsets, and good to about 1e-7."""
    with torch.autocast(joints.device.type, enabled=False):
        norms = (joints * joints).sum(2, keepdim=True) + (positions * positions).sum(
            1, keepdim=True
        )
        return (norms + (-2 * joints) @ positions).relu()


def encode(joints: Tensor, positions: Tensor, valid: Tensor, reach: float) -> Code:
    offsets = offsets_to(joints, positions)
    distance = squared_length(offsets).sqrt()
    closeness = valid.sub(distance, alpha=1 / reach).relu()
    return Code(offsets * (closeness.sign() / (distance + 1e-8))[:, None], closeness[:, None])


def vote_weights(logits: Tensor, valid: Tensor) -> Tensor:
    return logits.add(1 - valid, alpha=EXCLUDED_LOGIT).softmax(-1)


def decode(code: Code, logits: Tensor, positions: Tensor, valid: Tensor, reach: float) -> Votes:
    weights = vote_weights(logits, valid)
    targets = positions[:, :, None].addcmul(
        code.direction, torch.rsub(code.closeness, reach, alpha=reach)
    )
    joints = (targets * weights[:, None]).sum(-1).transpose(1, 2)
    return Votes(positions, valid, code, logits, weights, targets, joints)


class VoteHead(nn.Module):
    """Features (B, N, C) to a code and logits."""

    def __init__(self, width: int, joint_count: int, initial_std: float) -> None:
        super().__init__()
        self.joint_count = joint_count
        self.head = nn.Linear(width, 5 * joint_count)
        nn.init.normal_(self.head.weight, std=initial_std)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor) -> tuple[Code, Tensor]:
        batch, elements, _ = features.shape
        numbers = torch.baddbmm(
            self.head.bias[:, None],
            self.head.weight.expand(batch, -1, -1),
            features.transpose(1, 2),
        )
        direction, closeness, logits = numbers.view(batch, 5, self.joint_count, elements).split(
            [3, 1, 1], 1
        )
        return Code(direction.float(), closeness.float()), logits.float().squeeze(1)
