"""The hand-model branch: Pool-GCN poses the model, and its vertices join the cloud to stand in for hidden skin."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.errors import OptionError
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.mano_file import VERTICES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.networks.hand_model import SkinnedHand
from ipnet_ros.networks.ipnet.cloud import Cloud, PointFeatures
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.graph import PoolGCN
from ipnet_ros.networks.ipnet.votes import Code, encode
from ipnet_ros.networks.mano_hand import POSE_SIZE, SHAPE_SIZE, ManoHand


class Mesh(NamedTuple):
    code: Tensor
    joints: Tensor  # (B, 21, 3), cube space
    vertices: Tensor  # (B, V, 3), cube space: the model's `spread_vertices(V)`
    shape: Tensor


def _unit(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(-1, keepdim=True) + 1e-8).sqrt()


class MeshBranch(nn.Module):
    lower: Tensor
    span: Tensor
    palm_axes: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        model, joints = load_hand_model(), config.joints
        most = VERTICES if config.mano else model.hand_vertex_count
        if not 0 < config.vertices <= most:
            raise OptionError(f"vertices must be from 1 to {most}, not {config.vertices}")
        self.reach, self.half_m = config.reach, config.half_m
        self.pool = PoolGCN(joints, config.width, config.pool_width)
        self.parts = (
            [POSE_SIZE, SHAPE_SIZE, 1] if config.mano else [len(LOWER), model.shape_count, 6, 1]
        )
        self.head = nn.Linear(config.pool_width, sum(self.parts))
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        self.hand = (
            ManoHand(config.vertices)
            if config.mano
            else SkinnedHand(model, model.spread_vertices(config.vertices))
        )
        self.features = PointFeatures(config, carried_width=0, pose_channels=4)

        # Wrist to middle knuckle, and little to index knuckle: the anchors' own guess at the hand's x and y.
        palm_axes = torch.zeros(2, joints.count)
        _, index, middle, _, little = (finger[0] for finger in joints.fingers)
        (
            palm_axes[0, middle],
            palm_axes[0, joints.hub],
            palm_axes[1, index],
            palm_axes[1, little],
        ) = 1, -1, 1, -1
        self.register_buffer("palm_axes", palm_axes, persistent=False)
        self.register_buffer("lower", torch.tensor(LOWER, dtype=torch.float32), persistent=False)
        self.register_buffer(
            "span", torch.tensor(UPPER - LOWER, dtype=torch.float32), persistent=False
        )

    def forward(
        self, anchors: Tensor, anchor_features: Tensor, previous: Mesh | None
    ) -> tuple[Mesh, Cloud, Code]:
        """The mesh, its vertices as a cloud, and their votes for the anchors."""
        code = self.pool(anchor_features)
        if previous is not None:
            code = code + previous.code
        numbers = self.head(code).float()
        with torch.autocast(anchors.device.type, enabled=False):
            mesh = Mesh(code, *self._place(anchors, numbers))
        positions = mesh.vertices.detach().transpose(1, 2)
        valid = torch.ones_like(positions[:, :1])
        votes = encode(anchors, positions, valid, self.reach)
        return mesh, Cloud(positions, valid, self.features(positions, votes)), votes

    def _place(self, anchors: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if isinstance(self.hand, ManoHand):
            pose, shape, scale = numbers.split(self.parts, 1)
            points, axes = self.hand(pose, shape), self.hand.identity
        else:
            bends, shape, turn, scale = numbers.split(self.parts, 1)
            points, axes = (
                self.hand(self.lower + self.span * bends.sigmoid(), shape),
                self._palm(anchors, turn),
            )
        axes = axes * ((1 + 0.1 * scale[:, None]) / self.half_m)
        placed = (points - points[:, :JOINT_COUNT].mean(1, keepdim=True)) @ axes + anchors.mean(
            1, keepdim=True
        )
        return placed[:, :JOINT_COUNT], placed[:, JOINT_COUNT:], shape

    def _palm(self, anchors: Tensor, turn: Tensor) -> Tensor:
        along, across = (self.palm_axes @ anchors + 0.25 * turn.view(-1, 2, 3)).unbind(1)
        x = _unit(along)
        y = _unit(across - x * (x * across).sum(-1, keepdim=True))
        return torch.stack([x, y, torch.linalg.cross(x, y)], 1)
