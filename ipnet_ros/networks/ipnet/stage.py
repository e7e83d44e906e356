"""One correction stage."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.cloud import AnchorFeatures, Cloud, PointFeatures
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.exchange import Aggregation, Propagation
from ipnet_ros.networks.ipnet.graph import SemanticGraphLayer
from ipnet_ros.networks.ipnet.mesh import Mesh, MeshBranch
from ipnet_ros.networks.ipnet.votes import Code, VoteHead, Votes, decode, encode, vote_weights

# With residual votes, an untrained stage must ignore the elements that are out of an anchor's reach.
CLOSENESS_PRIOR = 10.0


class Estimate(NamedTuple):
    """What one stage hands to the next."""

    anchors: Tensor  # (B, J, 3), without gradient
    cloud: Cloud
    logits: Tensor  # (B, J, N)
    mesh: Mesh | None = None  # the latest


class Stage(nn.Module):
    def __init__(self, config: IPNetConfig, index: int) -> None:
        super().__init__()
        self.config, self.is_first = config, index == 0
        carried = (
            (config.image_width if config.image_features else 0) if self.is_first else config.width
        )
        self.point_features = PointFeatures(config, carried, pose_channels=5)
        self.anchor_features = AnchorFeatures(config.width)
        self.aggregation = Aggregation(config) if config.local_aggregation else None
        self.mesh = MeshBranch(config) if index in config.hand_model_stages else None
        self.interaction = nn.Sequential(
            *(SemanticGraphLayer(config.joints, config.width) for _ in range(config.graph_layers))
        )
        self.propagation = Propagation(config)
        self.votes = VoteHead(
            config.width, config.joints.count, 0.002 if config.residual_votes else 0.02
        )

    def forward(self, estimate: Estimate) -> tuple[Estimate, Votes, Tensor]:
        """The corrected estimate, the votes behind it, and the anchors' features."""
        anchors, (positions, valid, carried), logits, mesh = estimate
        code = encode(anchors, positions, valid, self.config.reach)
        features = self.point_features(positions, code, logits * valid, carried)
        cloud = Cloud(positions, valid, features)
        own = self.anchor_features(
            anchors, vote_weights(logits, valid), features if self.is_first else carried
        )

        if self.aggregation is not None:
            own = self.aggregation(anchors, own, cloud)
        if self.mesh is not None:
            mesh, vertices, vertex_code = self.mesh(anchors, own, mesh)
            cloud = self._replace_vertices(cloud, vertices)
            code = Code(
                *(self._replace_tail(old, new) for old, new in zip(code, vertex_code, strict=True))
            )
        own = self.interaction(own)
        cloud = cloud._replace(features=self.propagation(anchors, own, cloud))

        predicted, logits = self.votes(cloud.features)
        if self.config.residual_votes:
            predicted = Code(
                predicted.direction + code.direction, predicted.closeness + code.closeness
            )
            logits = logits + CLOSENESS_PRIOR * (code.closeness[:, 0] - 0.5)
        votes = decode(predicted, logits, cloud.positions, cloud.valid, self.config.reach)
        return Estimate(votes.joints.detach(), cloud, logits, mesh), votes, own

    def _replace_vertices(self, cloud: Cloud, vertices: Cloud) -> Cloud:
        return Cloud(
            self._replace_tail(cloud.positions, vertices.positions),
            self._replace_tail(cloud.valid, vertices.valid),
            self._replace_tail(cloud.features, vertices.features, axis=1),
        )

    def _replace_tail(self, old: Tensor, new: Tensor, axis: int = -1) -> Tensor:
        return torch.cat([old.narrow(axis, 0, self.config.points), new], axis)
