"""One of IPNet's correction stages, which refine the joints on the point cloud."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.cloud import AnchorFeatures, Cloud, PointFeatures
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.exchange import Aggregation, Propagation
from ipnet_ros.networks.ipnet.graph import SemanticGraphLayer
from ipnet_ros.networks.ipnet.mesh import Mesh, MeshBranch
from ipnet_ros.networks.ipnet.votes import (
    VOTE_CHANNELS,
    Code,
    VoteHead,
    Votes,
    decode,
    encode,
    vote_weights,
)

# With residual votes, this gain on the logits makes even an untrained stage ignore far elements.
CLOSENESS_PRIOR = 10.0


class Estimate(NamedTuple):
    """What one stage hands to the next."""

    anchors: Tensor  # (B, J, 3): the joints so far, without gradient
    cloud: Cloud  # the measured points, then the mesh's vertices if there is a mesh
    logits: Tensor  # (B, J, N): how much each element's vote for each joint counts
    mesh: Mesh | None = None  # the latest


class Stage(nn.Module):
    """Corrects the joints once. `index` counts the stages from 0."""

    def __init__(self, config: IPNetConfig, index: int) -> None:
        super().__init__()
        self.config = config
        self.is_first = index == 0
        carried_width = config.width
        if self.is_first:
            carried_width = config.image_width if config.image_features else 0
        self.point_features = PointFeatures(config, carried_width, pose_channels=VOTE_CHANNELS)
        self.anchor_features = AnchorFeatures(config.width)
        self.aggregation = Aggregation(config) if config.local_aggregation else None
        self.mesh = MeshBranch(config) if index in config.hand_model_stages else None
        self.interaction = nn.Sequential(
            *(SemanticGraphLayer(config.joints, config.width) for _ in range(config.graph_layers))
        )
        self.propagation = Propagation(config)
        initial_std = 0.002 if config.residual_votes else 0.02
        self.votes = VoteHead(config.width, config.joints.count, initial_std)

    def forward(self, estimate: Estimate) -> tuple[Estimate, Votes, Tensor]:
        """Returns the new estimate, the votes behind it, and the anchors' features (B, J, C)."""
        anchors, cloud, logits, mesh = estimate
        positions, valid, carried = cloud

        # Describe each point by where it lies relative to the anchors.
        code = encode(anchors, positions, valid, self.config.reach)
        features = self.point_features(positions, code, logits * valid, carried)
        cloud = Cloud(positions, valid, features)

        # Gather the points into the anchors.
        weights = vote_weights(logits, valid)
        anchor_features = self.anchor_features(
            anchors, weights, features if self.is_first else carried
        )
        if self.aggregation is not None:
            anchor_features = self.aggregation(anchors, anchor_features, cloud)

        if self.mesh is not None:
            mesh, vertices, vertex_code = self.mesh(anchors, anchor_features, mesh)
            cloud = Cloud(
                self._with_vertices(cloud.positions, vertices.positions),
                self._with_vertices(cloud.valid, vertices.valid),
                self._with_vertices(cloud.features, vertices.features, axis=1),
            )
            code = Code(
                self._with_vertices(code.direction, vertex_code.direction),
                self._with_vertices(code.closeness, vertex_code.closeness),
            )

        # Mix the anchors along the bones, and spread them back over the points.
        anchor_features = self.interaction(anchor_features)
        cloud = cloud._replace(features=self.propagation(anchors, anchor_features, cloud))

        # Let the points vote again.
        voted, logits = self.votes(cloud.features)
        if self.config.residual_votes:
            voted = Code(voted.direction + code.direction, voted.closeness + code.closeness)
            logits = logits + CLOSENESS_PRIOR * (code.closeness[:, 0] - 0.5)
        votes = decode(voted, logits, cloud.positions, cloud.valid, self.config.reach)
        return Estimate(votes.joints.detach(), cloud, logits, mesh), votes, anchor_features

    def _with_vertices(self, elements: Tensor, vertices: Tensor, axis: int = -1) -> Tensor:
        """Keeps the measured points' part of `elements`, and replaces any earlier vertices."""
        return torch.cat([elements.narrow(axis, 0, self.config.points), vertices], axis)
