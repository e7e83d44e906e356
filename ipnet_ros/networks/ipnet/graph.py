"""Graph convolutions over the skeleton."""

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import JointSet
from ipnet_ros.networks.layers import Embed, LastAxisNorm


class Adjacency(nn.Module):
    """A learned adjacency matrix (J, J). Each row is a softmax over a joint and its neighbours."""

    mask: Tensor  # 0 on the bones and the diagonal, and very negative elsewhere

    def __init__(self, joints: JointSet) -> None:
        super().__init__()
        mask = (torch.eye(joints.count) - 1) * 1e4
        for a, b in joints.bones:
            mask[a, b] = mask[b, a] = 0
        self.register_buffer("mask", mask, persistent=False)
        self.affinity = nn.Parameter(torch.ones(joints.count**2))

    def forward(self) -> Tensor:
        return (self.affinity.view(self.mask.shape) + self.mask).softmax(1)


class SemanticGraphLayer(nn.Module):
    """A SemGCN layer on (B, J, width): one matrix for a joint itself, one for its neighbours."""

    identity: Tensor

    def __init__(self, joints: JointSet, width: int) -> None:
        super().__init__()
        self.adjacency = Adjacency(joints)
        self.register_buffer("identity", torch.eye(joints.count), persistent=False)
        self.embed = Embed(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        adjacency = self.adjacency()
        from_self = adjacency * self.identity
        from_neighbours = adjacency - from_self
        # With their rows interleaved, one product puts each joint's two sums side by side.
        interleaved = torch.stack([from_self, from_neighbours], 1).flatten(0, 1)
        sums = (interleaved @ x).view(*x.shape[:2], -1)
        return self.embed(sums).relu()


class PoolingGraphLayer(nn.Module):
    """A graph convolution, then the mean over each group of nodes: (B, J, C) to (B, groups, C').

    Each node has two matrices of its own: one for itself, and one for what it sends to neighbours.
    """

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
        transformed = (x.transpose(0, 1) @ self.matrices).transpose(0, 1)
        own, messages = transformed.chunk(2, -1)
        convolved = self.norm(own + self.adjacency() @ messages).relu()
        return self.pool @ convolved


class PoolGCN(nn.Module):
    """Pools features (B, J, C) into half fingers, fingers, and at last one code (B, width)."""

    def __init__(self, joints: JointSet, inputs: int, width: int) -> None:
        super().__init__()
        # The coarser graphs have the hub as node 0, then two nodes for each finger, or one.
        fingers = range(len(joints.fingers))
        half_fingers = JointSet(fingers=tuple((2 * each + 1, 2 * each + 2) for each in fingers))
        whole_fingers = JointSet(fingers=tuple((each + 1,) for each in fingers))
        joints_by_half: list[tuple[int, ...]] = [(joints.hub,)]
        for chain in joints.fingers:
            middle = len(chain) // 2
            joints_by_half += [chain[:middle], chain[middle:]]
        halves_by_finger = [(half_fingers.hub,), *half_fingers.fingers]
        all_fingers = [tuple(range(whole_fingers.count))]
        self.layers = nn.Sequential(
            PoolingGraphLayer(joints, joints_by_half, inputs, width),
            PoolingGraphLayer(half_fingers, halves_by_finger, width, width),
            PoolingGraphLayer(whole_fingers, all_fingers, width, width),
        )
        self.code = nn.Linear(width, width)

    def forward(self, anchor_features: Tensor) -> Tensor:
        return self.code(self.layers(anchor_features)[:, 0])
