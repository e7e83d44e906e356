"""How features travel from the points to the anchors (aggregation) and back (propagation)."""

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.cloud import Cloud
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import squared_distances
from ipnet_ros.networks.layers import Embed, take_rows

NEAREST_ANCHORS = 4


def first_in_ball(squared: Tensor, radius: float, count: int) -> Tensor:
    """Indices of the first `count` candidates inside the ball, padded with the first."""
    precedence = torch.arange(squared.shape[-1], 0, -1, device=squared.device, dtype=torch.float32)
    hits, indices = ((squared <= radius**2) * precedence).topk(count)
    return torch.where(hits > 0, indices, indices[..., :1])


class Ball(nn.Module):
    def __init__(self, config: IPNetConfig, radius: float) -> None:
        super().__init__()
        self.radius, self.neighbours = radius, config.neighbours
        self.offset = Embed(3, config.ball_width)
        self.difference = Embed(config.width, config.ball_width)
        self.mix = Embed(config.ball_width, config.ball_width)

    def forward(self, anchors: Tensor, own: Tensor, positions: Tensor, features: Tensor, squared: Tensor) -> Tensor:
        members = first_in_ball(squared, self.radius, self.neighbours)
        offsets = (take_rows(positions, members) - anchors[:, :, None]) / self.radius
        # The map is linear, so it can run once per candidate instead of once per member.
        project = self.difference.linear
        differences = self.difference.norm(take_rows(project(features), members) - project(own)[:, :, None])
        return self.mix((self.offset(offsets) + differences).relu()).amax(2).relu()


class Aggregation(nn.Module):
    """Each anchor gathers the points around it, at several radii."""

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.balls = nn.ModuleList(Ball(config, radius) for radius in config.radii)
        self.mix = Embed(len(config.radii) * config.ball_width + config.width, config.width)

    def forward(self, anchors: Tensor, own: Tensor, cloud: Cloud) -> Tensor:
        # The anchors are candidates too, so no ball is empty.
        between = squared_distances(anchors, anchors.transpose(1, 2))
        to_points = squared_distances(anchors, cloud.positions) + (1 - cloud.valid) * 1e4
        squared = torch.cat([to_points, between], 2)
        positions = torch.cat([cloud.positions.transpose(1, 2), anchors], 1)
        features = torch.cat([cloud.features, own], 1)
        gathered = [ball(anchors, own, positions, features, squared) for ball in self.balls]
        return self.mix(torch.cat([*gathered, own], -1)).relu()


class Propagation(nn.Module):
    """Each element takes in the features of its nearest anchors."""

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(5)) if config.gated_propagation else None
        self.mix = Embed(2 * config.width, config.width)

    def forward(self, anchors: Tensor, anchor_features: Tensor, cloud: Cloud) -> Tensor:
        squared = squared_distances(anchors, cloud.positions)
        nearest = squared <= squared.topk(NEAREST_ANCHORS, 1, largest=False).values[:, -1:]
        if self.gate is not None:
            at_anchors = (anchors * self.gate[:3]).sum(2, keepdim=True) + self.gate[4]
            at_elements = (cloud.positions * self.gate[:3, None]).sum(1, keepdim=True)
            shares = (at_elements - at_anchors + squared * self.gate[3]).sigmoid() * (nearest / NEAREST_ANCHORS)
        else:
            shares = nearest / (squared.sqrt() + 1e-8)
            shares = shares / shares.sum(1, keepdim=True)
        return self.mix(torch.cat([shares.transpose(1, 2) @ anchor_features, cloud.features], -1)).relu()
