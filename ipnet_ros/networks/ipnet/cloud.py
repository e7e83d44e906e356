"""IPNet's point cloud: how its points are picked from the image, and how they get features."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import Code, Votes, squared_distances
from ipnet_ros.networks.layers import Embed, embedded_sum, take_rows
from ipnet_ros.networks.unet import STRIDE

PLASTIC_NUMBER = 1.324717957244746
INTERPOLATED_CELLS = 4
_BACKGROUND_PENALTY = 100
# A little of the dither breaks ties, which each runtime would otherwise break in its own way.
_TIE_BREAK = 0.02


class Cloud(NamedTuple):
    positions: Tensor  # (B, 3, N) in cube space
    valid: Tensor  # (B, 1, N): 1 for a measured point, 0 for background
    features: Tensor  # (B, N, C)


def scattered_order(side: int) -> Tensor:
    """Returns a dither (side * side,) in [0, 1), whose cells above any level are evenly spread.

    It is the R2 low-discrepancy sequence. It stands in for the paper's random sampling, so that a
    crop always gives the same answer.
    """
    steps = torch.arange(side, dtype=torch.float64)
    dither = (steps[:, None] / PLASTIC_NUMBER + steps / PLASTIC_NUMBER**2) % 1
    return dither.flatten().float()


def take_columns(table: Tensor, indices: Tensor) -> Tensor:
    """Returns the columns (B, C, K) of a table (B, C, N) at indices (B, K)."""
    return table.gather(2, indices[:, None].expand(-1, table.shape[1], -1))


class CellChoice(nn.Module):
    """Makes the cloud from the feature map's cells that score as nearest to a joint.

    The same cells vote and become the points, so the paper's projection is not needed. Choosing by
    score also keeps a table top from crowding out the fingers.
    """

    order: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.points = config.points
        self.head = nn.Linear(config.image_width, 1)
        nn.init.normal_(self.head.weight, std=0.001)
        self.register_buffer("order", scattered_order(config.crop_size // STRIDE), persistent=False)

    def forward(self, cells: Cloud) -> tuple[Cloud, Tensor]:
        """Returns the chosen cells, and the score (B, cells) that every cell claims."""
        claims = self.head(cells.features).float().squeeze(-1)
        ranking = claims.detach() + _BACKGROUND_PENALTY * (cells.valid[:, 0] - 1)
        ranking = ranking + _TIE_BREAK * self.order
        chosen = ranking.topk(self.points, sorted=False).indices
        # Sorted by the dither, the first few points in any ball are spread evenly over it.
        chosen = chosen.gather(1, self.order[chosen].topk(self.points).indices)
        cloud = Cloud(
            positions=take_columns(cells.positions, chosen),
            valid=take_columns(cells.valid, chosen),
            features=take_rows(cells.features, chosen),
        )
        return cloud, claims


class Projection(nn.Module):
    """The paper's 2D-3D projection: makes the cloud from an even sample of the crop's pixels."""

    order: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.points = config.points
        self.register_buffer("order", scattered_order(config.crop_size), persistent=False)

    def forward(self, crop: Tensor, features: Tensor, cells: Votes) -> tuple[Cloud, Tensor]:
        """Returns the cloud and its logits (B, J, N), interpolated from the cells nearest in 3D."""
        pixels = crop.flatten(2)
        is_foreground = pixels[:, 3]
        chosen = take_columns(pixels, (is_foreground + self.order).topk(self.points).indices)
        positions, valid = chosen[:, :3], chosen[:, 3:]

        to_cells = squared_distances(positions.transpose(1, 2), cells.positions)
        to_nearest, nearest = to_cells.topk(INTERPOLATED_CELLS, largest=False)
        weights = 1 / (to_nearest + 1e-5)
        weights = (weights / weights.sum(-1, keepdim=True))[..., None]
        logits = (take_rows(cells.logits.detach().transpose(1, 2), nearest) * weights).sum(2)
        point_features = (take_rows(features, nearest) * weights).sum(2)
        return Cloud(positions, valid, point_features), logits.transpose(1, 2)


class PointFeatures(nn.Module):
    """Embeds each point's position, earlier features and offsets to the joints, and sums them.

    Each input has its own linear map and batch norm: the paper's channel de-differentiation.
    """

    def __init__(self, config: IPNetConfig, carried_width: int, pose_channels: int) -> None:
        super().__init__()
        pose_width = pose_channels * config.joints.count
        self.position = Embed(3, config.width) if config.point_position else None
        self.carried = Embed(carried_width, config.width) if carried_width else None
        self.pose = Embed(pose_width, config.width) if config.pose_encoding else None

    def forward(
        self,
        positions: Tensor,
        code: Code,
        logits: Tensor | None = None,
        carried: Tensor | None = None,
    ) -> Tensor:
        """Returns (B, N, width). `carried` (B, N, C) come from the image or the stage before."""
        pose_parts = [code.direction, code.closeness]
        if logits is not None:
            pose_parts.append(logits.detach()[:, None])
        pose = torch.cat(pose_parts, 1).flatten(1, 2)
        inputs = (
            (self.position, positions.transpose(1, 2)),
            (self.carried, carried),
            (self.pose, pose.transpose(1, 2)),
        )
        first, *others = (embed(x) for embed, x in inputs if embed is not None)
        return sum(others, first).relu()


class AnchorFeatures(nn.Module):
    """Embeds each anchor's position, and the features of the points that voted for it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = Embed(3, width)
        self.pooled = Embed(width, width)

    def forward(self, anchors: Tensor, weights: Tensor, features: Tensor) -> Tensor:
        """Maps anchors (B, J, 3), vote weights (B, J, N) and features (B, N, C) to (B, J, C)."""
        return embedded_sum((self.position, anchors), (self.pooled, weights @ features)).relu()
