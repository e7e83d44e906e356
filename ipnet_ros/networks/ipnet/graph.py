"""Graph convolutions over the skeleton."""

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import JointSet
from ipnet_ros.networks.layers import Embed, LastAxisNorm


class Adjacency(nn.Module):
    """A row softmax of one learned number per directed bone and self-loop."""

    barred: Tensor

    def __init__(self, joints: JointSet) -> None:
        super().__init__()
        barred = (torch.eye(joints.count) - 1) * 1e4
        for a, b in joints.bones:
            barred[a, b] = barred[b, a] = 0
        self.register_buffer("barred", barred, persistent=False)
        self.affinity = nn.Parameter(torch.ones(joints.count**2))

    def forward(self) -> Tensor:
        return (self.affinity.view(self.barred.shape) + self.barred).softmax(1)


class SemanticGraphLayer(nn.Module):
    """SemGCN: one matrix for a joint itself, and one for its neighbours."""

    itself: Tensor

    def __init__(self, joints: JointSet, width: int) -> None:
        super().__init__()
        self.adjacency = Adjacency(joints)
        self.register_buffer("itself", torch.eye(joints.count), persistent=False)
        self.embed = Embed(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        adjacency = self.adjacency()
        own = adjacency * self.itself
        in_turn = torch.stack([own, adjacency - own], 1).flatten(0, 1)
        return self.embed((in_turn @ x).view(*x.shape[:2], -1)).relu()


class PoolingGraphLayer(nn.Module):
    """A graph layer with a pair of matrices per node, followed by the mean over each group of nodes."""

    pool: Tensor

    def __init__(
        self, joints: JointSet, groups: list[tuple[int, ...]], inputs: int, outputs: int
    ) -> None:
        super().__init__()
        self.adjacency = Adjacency(joints)
        self.matrices = nn.Parameter(torch.randn(joints.count, inputs, 2 * outputs) / inputs**0.5)
        self.norm = LastAxisNorm(outputs)
        pool = torch.zeros(len(groups), joints.count)
        for row, group in enumerate(groups):
            pool[row, list(group)] = 1 / len(group)
        self.register_buffer("pool", pool, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        own, shared = (x.transpose(0, 1) @ self.matrices).transpose(0, 1).chunk(2, -1)
        return self.pool @ self.norm(own + self.adjacency() @ shared).relu()


class PoolGCN(nn.Module):
    """Joints, to half fingers, to fingers, to one code (B, width) for the hand."""

    def __init__(self, joints: JointSet, inputs: int, width: int) -> None:
        super().__init__()
        count = len(joints.fingers)
        halves = JointSet(
            fingers=tuple((2 * finger + 1, 2 * finger + 2) for finger in range(count))
        )
        whole = JointSet(fingers=tuple((finger + 1,) for finger in range(count)))
        pairs = [
            half
            for chain in joints.fingers
            for half in (chain[: len(chain) // 2], chain[len(chain) // 2 :])
        ]
        self.layers = nn.Sequential(
            PoolingGraphLayer(joints, [(joints.hub,), *pairs], inputs, width),
            PoolingGraphLayer(halves, [(halves.hub,), *halves.fingers], width, width),
            PoolingGraphLayer(whole, [tuple(range(whole.count))], width, width),
        )
        self.code = nn.Linear(width, width)

    def forward(self, anchor_features: Tensor) -> Tensor:
        return self.code(self.layers(anchor_features)[:, 0])
