"""IPNet's hand-model branch, whose vertices join the cloud to stand in for hidden skin."""

from typing import NamedTuple

import numpy as np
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
from ipnet_ros.networks.ipnet.votes import CODE_CHANNELS, Code, encode
from ipnet_ros.networks.layers import register_constants
from ipnet_ros.networks.mano_hand import POSE_SIZE, SHAPE_SIZE, ManoHand


class Mesh(NamedTuple):
    code: Tensor  # (B, pool_width): what it was decoded from, which the next stage adds to
    joints: Tensor  # (B, 21, 3), cube space
    vertices: Tensor  # (B, V, 3), cube space: the model's `spread_vertices(V)`
    shape: Tensor  # (B, S): the model's shape coefficients


class MeshBranch(nn.Module):
    """Regresses a pose and shape of our hand model, or of MANO, from the anchors' features."""

    lower: Tensor  # each joint angle's lower limit
    span: Tensor  # and its range
    palm_axes: Tensor  # (2, J): maps anchors to rough x and y axes of the hand

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        model = load_hand_model()
        joints = config.joints
        most = VERTICES if config.mano else model.hand_vertex_count
        if not 0 < config.vertices <= most:
            raise OptionError(f"vertices must be from 1 to {most}, not {config.vertices}")
        self.reach = config.reach
        self.half_m = config.half_m

        self.hand: ManoHand | SkinnedHand
        if config.mano:
            self.hand = ManoHand(config.vertices)
            self.sizes = [POSE_SIZE, SHAPE_SIZE, 1]  # pose, shape, scale
        else:
            self.hand = SkinnedHand(model, model.spread_vertices(config.vertices))
            self.sizes = [len(LOWER), model.shape_count, 6, 1]  # angles, shape, two axes, scale
        self.pool = PoolGCN(joints, config.width, config.pool_width)
        self.head = nn.Linear(config.pool_width, sum(self.sizes))
        nn.init.normal_(self.head.weight, std=0.01)
        nn.init.zeros_(self.head.bias)
        self.features = PointFeatures(config, carried_width=0, pose_channels=CODE_CHANNELS)

        # x runs from the wrist to the middle knuckle, and y from the little knuckle to the index.
        _, index, middle, _, little = (finger[0] for finger in joints.fingers)
        one_hot = np.eye(joints.count)
        x_axis = one_hot[middle] - one_hot[joints.hub]
        y_axis = one_hot[index] - one_hot[little]
        register_constants(
            self, palm_axes=np.array([x_axis, y_axis]), lower=LOWER, span=UPPER - LOWER
        )

    def forward(
        self, anchors: Tensor, anchor_features: Tensor, previous: Mesh | None
    ) -> tuple[Mesh, Cloud, Code]:
        """Returns the mesh, its vertices as a cloud, and their offsets to the anchors."""
        code = self.pool(anchor_features)
        if previous is not None:
            code = code + previous.code
        parameters = self.head(code).float()
        with torch.autocast(anchors.device.type, enabled=False):
            mesh = self._pose(code, parameters, anchors)
        positions = mesh.vertices.detach().transpose(1, 2)
        valid = torch.ones_like(positions[:, :1])
        offsets = encode(anchors, positions, valid, self.reach)
        cloud = Cloud(positions, valid, self.features(positions, offsets))
        return mesh, cloud, offsets

    def _pose(self, code: Tensor, parameters: Tensor, anchors: Tensor) -> Mesh:
        """Poses the model, and puts the mean of its joints on the mean of the anchors."""
        if isinstance(self.hand, ManoHand):
            pose, shape, scale = parameters.split(self.sizes, 1)
            points = self.hand(pose, shape)
            axes = self.hand.identity  # MANO's pose includes its rotation.
        else:
            angle_logits, shape, axis_corrections, scale = parameters.split(self.sizes, 1)
            points = self.hand(self.lower + self.span * angle_logits.sigmoid(), shape)
            axes = self._hand_axes(anchors, axis_corrections)
        to_cube = axes * ((1 + 0.1 * scale[:, None]) / self.half_m)
        centred = points - points[:, :JOINT_COUNT].mean(1, keepdim=True)
        placed = centred @ to_cube + anchors.mean(1, keepdim=True)
        return Mesh(code, placed[:, :JOINT_COUNT], placed[:, JOINT_COUNT:], shape)

    def _hand_axes(self, anchors: Tensor, corrections: Tensor) -> Tensor:
        """Returns the hand's axes as rows (B, 3, 3): those of the anchors' palm, corrected."""
        rough_axes = self.palm_axes @ anchors + 0.25 * corrections.view(-1, 2, 3)
        along, across = rough_axes.unbind(1)
        x = _unit(along)
        y = _unit(across - x * (x * across).sum(-1, keepdim=True))
        return torch.stack([x, y, torch.linalg.cross(x, y)], 1)


def _unit(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(-1, keepdim=True) + 1e-8).sqrt()
