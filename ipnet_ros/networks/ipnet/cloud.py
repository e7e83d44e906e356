"""The point cloud: how it is drawn from the image, and how its features are (re)built."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import Code, Votes, squared_distances
from ipnet_ros.networks.layers import Embed, embedded_sum, take_rows
from ipnet_ros.networks.unet import STRIDE

PLASTIC_NUMBER = 1.324717957244746
INTERPOLATED_CELLS = 4


class Cloud(NamedTuple):
    positions: Tensor  # (B, 3, N)
    valid: Tensor  # (B, 1, N), 0 or 1
    features: Tensor  # (B, N, C)


def scattered_order(side: int) -> Tensor:
    """A number in [0, 1) for each cell of a square, such that those above any level are evenly spread (R2 dither).

    It stands in for the paper's random draw, so that the same crop always gives the same answer.
    """
    steps = torch.arange(side, dtype=torch.float64)
    return ((steps[:, None] / PLASTIC_NUMBER + steps / PLASTIC_NUMBER**2) % 1).flatten().float()


def take_columns(table: Tensor, indices: Tensor) -> Tensor:
    return table.gather(2, indices[:, None].expand(-1, table.shape[1], -1))


class CellChoice(nn.Module):
    """Keeps the cells that claim to be nearest to a joint, in scattered order.

    They are both the pixels that vote and the points, so the 2D-3D projection costs nothing, and a table cannot crowd
    out the fingers.
    """

    order: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.points = config.points
        self.head = nn.Linear(config.image_width, 1)
        nn.init.normal_(self.head.weight, std=0.001)
        self.register_buffer("order", scattered_order(config.crop_size // STRIDE), persistent=False)

    def forward(self, cells: Cloud) -> tuple[Cloud, Tensor]:
        """The chosen cells, and every cell's claim (B, cells)."""
        claims = self.head(cells.features).float().squeeze(-1)
        # The small share of the order settles ties, which runtimes would otherwise settle each in its own way.
        ranking = claims.detach() + 100 * (cells.valid[:, 0] - 1) + 0.02 * self.order
        chosen = ranking.topk(self.points, sorted=False).indices
        chosen = chosen.gather(1, self.order[chosen].topk(self.points).indices)
        positions, valid = take_columns(cells.positions, chosen), take_columns(cells.valid, chosen)
        return Cloud(positions, valid, take_rows(cells.features, chosen)), claims


class Projection(nn.Module):
    """The paper's 2D-3D projection: pixels of the crop, with features and logits from the cells nearest in 3D."""

    order: Tensor

    def __init__(self, config: IPNetConfig) -> None:
        super().__init__()
        self.points = config.points
        self.register_buffer("order", scattered_order(config.crop_size), persistent=False)

    def forward(self, crop: Tensor, features: Tensor, cells: Votes) -> tuple[Cloud, Tensor]:
        pixels = crop.flatten(2)
        drawn = take_columns(pixels, (pixels[:, 3] + self.order).topk(self.points).indices)
        positions, valid = drawn[:, :3], drawn[:, 3:]
        distances = squared_distances(positions.transpose(1, 2), cells.positions)
        squared, nearest = distances.topk(INTERPOLATED_CELLS, largest=False)
        weights = 1 / (squared + 1e-5)
        weights = (weights / weights.sum(-1, keepdim=True))[..., None]
        logits = (take_rows(cells.logits.detach().transpose(1, 2), nearest) * weights).sum(2)
        return Cloud(
            positions, valid, (take_rows(features, nearest) * weights).sum(2)
        ), logits.transpose(1, 2)


class PointFeatures(nn.Module):
    """Channel de-differentiation: each kind of input has its own linear map and batch norm before the sum."""

    def __init__(self, config: IPNetConfig, carried_width: int, pose_channels: int) -> None:
        super().__init__()
        self.position = Embed(3, config.width) if config.point_position else None
        self.carried = Embed(carried_width, config.width) if carried_width else None
        self.pose = (
            Embed(pose_channels * config.joints.count, config.width)
            if config.pose_encoding
            else None
        )

    def forward(
        self,
        positions: Tensor,
        code: Code,
        logits: Tensor | None = None,
        carried: Tensor | None = None,
    ) -> Tensor:
        pose = torch.cat([*code] if logits is None else [*code, logits.detach()[:, None]], 1)
        inputs = (
            (self.position, positions.transpose(1, 2)),
            (self.carried, carried),
            (self.pose, pose.flatten(1, 2).transpose(1, 2)),
        )
        first, *others = (embed(x) for embed, x in inputs if embed is not None)
        return sum(others, first).relu()


class AnchorFeatures(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.position = Embed(3, width)
        self.pooled = Embed(width, width)

    def forward(self, anchors: Tensor, weights: Tensor, features: Tensor) -> Tensor:
        return embedded_sum((self.position, anchors), (self.pooled, weights @ features)).relu()
