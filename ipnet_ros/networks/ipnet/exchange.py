"""Passes features from the points to the anchors (aggregation), and back (propagation).

The anchors (B, J, 3) are the current estimate of the joints. Lengths are in cube space.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.ipnet.cloud import Cloud
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import squared_distances
from ipnet_ros.networks.layers import Embed, take_rows

NEAREST_ANCHORS = 4
_FAR_AWAY = 1e4  # added to the squared distance of a point that is not valid
# The parts of the propagation gate's parameter.
_GATE_OFFSET, _GATE_DISTANCE, _GATE_BIAS = slice(0, 3), 3, 4


def first_in_ball(squared: Tensor, radius: float | Tensor, count: int) -> Tensor:
    """PointNet++'s ball query: returns the indices (..., count) of the first points in each ball.

    `squared` (..., N) are squared distances from its centre. Too few are padded with the first.
    """
    precedence = torch.arange(squared.shape[-1], 0, -1, device=squared.device, dtype=torch.float32)
    hits, indices = ((squared <= radius**2) * precedence).topk(count)
    return torch.where(hits > 0, indices, indices[..., :1])


class Ball(nn.Module):
    """A two-layer PointNet over the points within one radius of each anchor."""

    def __init__(self, config: IPNetConfig, radius: float) -> None:
        super().__init__()
        self.radius = radius
        self.neighbours = config.neighbours
        self.offset = Embed(3, config.ball_width)
        self.difference = Embed(config.width, config.ball_width)
        self.mix = Embed(config.ball_width, config.ball_width)

    def forward(
        self,
        anchors: Tensor,
        anchor_features: Tensor,
        positions: Tensor,
        features: Tensor,
        squared: Tensor,
    ) -> Tensor:
        """Returns (B, J, ball_width), from points (B, N, 3) at squared distances (B, J, N)."""
        members = first_in_ball(squared, self.radius, self.neighbours)
        offsets = (take_rows(positions, members) - anchors[:, :, None]) / self.radius
        # The map is linear, so it can run once for each point, before the differences are taken.
        linear = self.difference.linear
        differences = take_rows(linear(features), members) - linear(anchor_features)[:, :, None]
        differences = self.difference.norm(differences)
        hidden = (self.offset(offsets) + differences).relu()
        return self.mix(hidden).amax(2).relu()

    def folded(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the matrix and bias of the first layer, then of the second, for eval mode.

        The first takes a position followed by features.
        """
        offset, offset_bias = self.offset.folded()
        difference, difference_bias = self.difference.folded()
        first = torch.cat([offset / self.radius, difference], 1)
        second, second_bias = self.mix.folded()
        return first.T, (offset_bias + difference_bias)[None], second.T, second_bias[None]


class Aggregation(nn.Module):
    """Updates each anchor's features (B, J, width) from the points round it, at several radii."""

    radii: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.balls = nn.ModuleList(Ball(config, radius) for radius in config.radii)
        self.mix = Embed(len(config.radii) * config.ball_width + config.width, config.width)
        self.neighbours = config.neighbours
        self.register_buffer("radii", torch.tensor(config.radii)[:, None, None], persistent=False)

    def forward(self, anchors: Tensor, anchor_features: Tensor, cloud: Cloud) -> Tensor:
        # The anchors are appended to the points, so that no ball is empty.
        positions = torch.cat([cloud.positions, anchors.transpose(1, 2)], 2)
        features = torch.cat([cloud.features, anchor_features], 1)
        is_invalid = functional.pad(1 - cloud.valid, (0, anchor_features.shape[1]))
        squared = squared_distances(anchors, positions).add(is_invalid, alpha=_FAR_AWAY)
        positions = positions.transpose(1, 2)
        if self.training:
            gathered = [
                ball(anchors, anchor_features, positions, features, squared) for ball in self.balls
            ]
        else:
            gathered = [self._all_balls_at_once(positions, features, squared)]
        return self.mix(torch.cat([*gathered, anchor_features], -1)).relu()

    def _all_balls_at_once(self, positions: Tensor, features: Tensor, squared: Tensor) -> Tensor:
        """Returns the balls' outputs side by side, in a third as many operations.

        It folds batch norm into the matrices, and so serves in eval mode only.
        """
        folded = zip(*(ball.folded() for ball in self.balls), strict=True)  # type: ignore[operator]
        first, first_bias, second, second_bias = map(torch.stack, folded)
        projected = torch.cat([positions, features], 2)[:, None] @ first  # (B, balls, N, C)
        members = first_in_ball(squared[:, None], self.radii, self.neighbours).transpose(2, 3)
        at_members = take_rows(projected.flatten(0, 1), members.flatten(0, 1))
        at_members = at_members.view(*members.shape, -1)  # (B, balls, neighbours, J, C)
        anchor_count = squared.shape[1]
        at_anchors = projected[:, :, -anchor_count:]
        hidden = (at_members - (at_anchors - first_bias)[:, :, None]).relu()
        pooled = (hidden.flatten(2, 3) @ second).view(hidden.shape).amax(2)
        return (pooled + second_bias).relu().transpose(1, 2).flatten(2)


class Propagation(nn.Module):
    """Updates each point's features (B, N, width) from those of its nearest anchors."""

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.zeros(5)) if config.gated_propagation else None
        self.mix = Embed(2 * config.width, config.width)

    def forward(self, anchors: Tensor, anchor_features: Tensor, cloud: Cloud) -> Tensor:
        squared = squared_distances(anchors, cloud.positions)  # (B, J, N)
        farthest_kept = squared.topk(NEAREST_ANCHORS, 1, largest=False).values[:, -1:]
        is_near = squared <= farthest_kept
        if self.gate is not None:
            # The gate's logit is linear in the offset from anchor to point, and in its square.
            direction = self.gate[_GATE_OFFSET]
            at_anchors = (anchors * direction).sum(2, keepdim=True) + self.gate[_GATE_BIAS]
            at_points = (cloud.positions * direction[:, None]).sum(1, keepdim=True)
            logits = (at_points - at_anchors).addcmul(squared, self.gate[_GATE_DISTANCE])
            weights = logits.sigmoid() * (is_near / NEAREST_ANCHORS)
        else:
            weights = is_near / (squared.sqrt() + 1e-8)
            weights = weights / weights.sum(1, keepdim=True)
        from_anchors = weights.transpose(1, 2) @ anchor_features
        return self.mix(torch.cat([from_anchors, cloud.features], -1)).relu()
