"""Dense voting: each element (a pixel, a point or a vertex) says where each joint is.

There are N elements and J joints. Geometry is float32, in the crop's cube space. Elements are on
the last axis, where a CPU vectorises best: positions are (B, 3, N), but joints are (B, J, 3).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

EXCLUDED_LOGIT = -1e4
CODE_CHANNELS = 4  # for each joint: a direction and a closeness
VOTE_CHANNELS = CODE_CHANNELS + 1  # and a logit


class Code(NamedTuple):
    """The offset from each element to each joint, as a direction and a closeness."""

    direction: Tensor  # (B, 3, J, N): a unit vector to the joint, or zero if that is out of reach
    closeness: Tensor  # (B, 1, J, N): 1 at the joint, falling to 0 at the limit of reach


class Votes(NamedTuple):
    """The elements' votes, and the joints that they add up to."""

    positions: Tensor  # (B, 3, N) of the elements
    valid: Tensor  # (B, 1, N), 0 or 1
    code: Code
    logits: Tensor  # (B, J, N)
    weights: Tensor  # (B, J, N), summing to 1 over the elements
    targets: Tensor  # (B, 3, J, N): the places voted for
    joints: Tensor  # (B, J, 3): their weighted mean

    def spread(self) -> Tensor:
        """Returns the weighted RMS distance (B, J) of each joint's votes from their mean."""
        deviations = self.targets - self.joints.transpose(1, 2)[..., None]
        variance = (squared_length(deviations) * self.weights).sum(-1)
        return variance.sqrt()


def offsets_to(joints: Tensor, positions: Tensor) -> Tensor:
    """Returns the vectors (B, 3, J, N) from each element to each joint."""
    return joints.transpose(1, 2).contiguous()[..., None] - positions[:, :, None]


def squared_length(offsets: Tensor) -> Tensor:
    """Maps vectors (B, 3, J, N) to (B, J, N)."""
    return (offsets * offsets).sum(1)


def squared_distances(joints: Tensor, positions: Tensor) -> Tensor:
    """Returns the squared distance (B, J, N) from each joint to each element.

    A matrix product is several times faster than `offsets_to`, and is good to about 1e-7.
    """
    with torch.autocast(joints.device.type, enabled=False):
        joint_norms = (joints * joints).sum(2, keepdim=True)
        element_norms = (positions * positions).sum(1, keepdim=True)
        return (joint_norms + element_norms + (-2 * joints) @ positions).relu()


def encode(joints: Tensor, positions: Tensor, valid: Tensor, reach: float) -> Code:
    """Returns the code with which each valid element within `reach` would vote for these joints."""
    offsets = offsets_to(joints, positions)
    distances = squared_length(offsets).sqrt()
    closeness = valid.sub(distances, alpha=1 / reach).relu()  # valid - distances / reach
    is_in_reach = closeness.sign()
    direction = offsets * (is_in_reach / (distances + 1e-8))[:, None]
    return Code(direction, closeness[:, None])


def vote_weights(logits: Tensor, valid: Tensor) -> Tensor:
    """Returns the softmax (B, J, N) over the valid elements."""
    return logits.add(1 - valid, alpha=EXCLUDED_LOGIT).softmax(-1)


def decode(code: Code, logits: Tensor, positions: Tensor, valid: Tensor, reach: float) -> Votes:
    """Turns each element's code into a place for each joint, and averages the places."""
    weights = vote_weights(logits, valid)
    distances = torch.rsub(code.closeness, reach, alpha=reach)  # reach * (1 - closeness)
    targets = positions[:, :, None].addcmul(code.direction, distances)
    joints = (targets * weights[:, None]).sum(-1).transpose(1, 2)
    return Votes(positions, valid, code, logits, weights, targets, joints)


class VoteHead(nn.Module):
    """Maps the elements' features (B, N, C) to their code and logits (B, J, N)."""

    def __init__(self, width: int, joint_count: int, initial_std: float) -> None:
        super().__init__()
        self.joint_count = joint_count
        self.head = nn.Linear(width, VOTE_CHANNELS * joint_count)
        nn.init.normal_(self.head.weight, std=initial_std)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor) -> tuple[Code, Tensor]:
        batch, elements, _ = features.shape
        # This is `self.head(features)`, computed so that the elements end up on the last axis.
        outputs = torch.baddbmm(
            self.head.bias[:, None],
            self.head.weight.expand(batch, -1, -1),
            features.transpose(1, 2),
        )
        outputs = outputs.view(batch, VOTE_CHANNELS, self.joint_count, elements)
        direction, closeness, logits = outputs.split([3, 1, 1], 1)
        return Code(direction.float(), closeness.float()), logits.float().squeeze(1)
