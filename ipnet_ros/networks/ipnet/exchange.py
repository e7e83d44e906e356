"""How features travel from the points to the anchors (aggregation) and back (propagation)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.ipnet.cloud import Cloud
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import squared_distances
from ipnet_ros.networks.layers import Embed, take_rows

NEAREST_ANCHORS = 4


def first_in_ball(squared: Tensor, radius: float | Tensor, count: int) -> Tensor:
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

    def forward(
        self, anchors: Tensor, own: Tensor, positions: Tensor, features: Tensor, squared: Tensor
    ) -> Tensor:
        members = first_in_ball(squared, self.radius, self.neighbours)
        offsets = (take_rows(positions, members) - anchors[:, :, None]) / self.radius
        # The map is linear, so it can run once per candidate instead of once per member.
        project = self.difference.linear
        differences = self.difference.norm(
            take_rows(project(features), members) - project(own)[:, :, None]
        )
        return self.mix((self.offset(offsets) + differences).relu()).amax(2).relu()

    def folded(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Matrix and bias of the first layer, which takes a position and features, and of the second."""
        (offset, offset_bias), (difference, difference_bias) = (
            self.offset.folded(),
            self.difference.folded(),
        )
        first, (mix, mix_bias) = torch.cat([offset / self.radius, difference], 1), self.mix.folded()
        return first.T, (offset_bias + difference_bias)[None], mix.T, mix_bias[None]


class Aggregation(nn.Module):
    """Each anchor gathers the points around it, at several radii."""

    radii: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.balls = nn.ModuleList(Ball(config, radius) for radius in config.radii)
        self.mix = Embed(len(config.radii) * config.ball_width + config.width, config.width)
        self.neighbours = config.neighbours
        self.register_buffer("radii", torch.tensor(config.radii)[:, None, None], persistent=False)

    def forward(self, anchors: Tensor, own: Tensor, cloud: Cloud) -> Tensor:
        # The anchors are candidates too, so no ball is empty.
        columns = torch.cat([cloud.positions, anchors.transpose(1, 2)], 2)
        squared = squared_distances(anchors, columns).add(
            functional.pad(1 - cloud.valid, (0, own.shape[1])), alpha=1e4
        )
        positions, features = columns.transpose(1, 2), torch.cat([cloud.features, own], 1)
        if self.training:
            gathered = [ball(anchors, own, positions, features, squared) for ball in self.balls]
        else:
            gathered = [self._every_ball(positions, features, squared)]
        return self.mix(torch.cat([*gathered, own], -1)).relu()

    def _every_ball(self, positions: Tensor, features: Tensor, squared: Tensor) -> Tensor:
        """The balls' answers side by side, in a third of their operations. It needs batch norm's fixed statistics."""
        parts = zip(*(ball.folded() for ball in self.balls), strict=True)  # type: ignore[operator]
        first, first_bias, second, second_bias = map(torch.stack, parts)
        table = torch.cat([positions, features], 2)[:, None] @ first
        members = first_in_ball(squared[:, None], self.radii, self.neighbours).transpose(2, 3)
        rows = take_rows(table.flatten(0, 1), members.flatten(0, 1)).view(*members.shape, -1)
        # The anchors are the last candidates.
        hidden = (rows - (table[:, :, -squared.shape[1] :] - first_bias)[:, :, None]).relu()
        largest = (hidden.flatten(2, 3) @ second).view(hidden.shape).amax(2)
        return (largest + second_bias).relu().transpose(1, 2).flatten(2)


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
            shares = (at_elements - at_anchors).addcmul(squared, self.gate[3]).sigmoid() * (
                nearest / NEAREST_ANCHORS
            )
        else:
            shares = nearest / (squared.sqrt() + 1e-8)
            shares = shares / shares.sum(1, keepdim=True)
        return self.mix(
            torch.cat([shares.transpose(1, 2) @ anchor_features, cloud.features], -1)
        ).relu()
