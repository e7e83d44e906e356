"""The hand detector: a heat map and fields at stride 4, from an overview of any size."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.detector_config import DetectorConfig
from ipnet_ros.networks.detector_fields import (
    DEPTH,
    DEPTH_ERROR,
    DIRECTION,
    IS_RIGHT,
    OFFSET,
    TARGET_COUNT,
)
from ipnet_ros.networks.unet import UNet

EMPTY_CELL_LOGIT = -4.0


class Detector(nn.Module):
    """Overviews (B, C, H, W) to the log odds of a hand's centre in each cell, and its fields."""

    OUTPUTS = ("heat", "fields")

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        field_count = TARGET_COUNT + config.depth_votes
        self.unet = UNet(config.channels, config.widths, config.blocks, config.features)
        self.head = nn.Conv2d(config.features, 1 + field_count, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([EMPTY_CELL_LOGIT] + [0.0] * field_count))

    def forward(self, overview: Tensor) -> dict[str, Tensor]:
        features, _ = self.unet(overview)
        maps = self.head(features).float()
        return {"heat": maps[:, :1], "fields": maps[:, 1:]}


def focal_loss(logits: Tensor, batch: dict[str, Tensor]) -> Tensor:
    """CenterNet's focal loss per sample: cells near a hand are penalised less for firing."""
    probability = logits.sigmoid()
    missed = -functional.logsigmoid(logits) * (1 - probability) ** 2 * batch["centre_weight"]
    background_weight = (1 - batch["heat"]) ** 4 * (1 - batch["ignore"])
    spurious = -functional.logsigmoid(-logits) * probability**2 * background_weight
    return (missed + spurious).sum() / len(logits)


def detector_loss(
    outputs: dict[str, Tensor], batch: dict[str, Tensor]
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and its terms for the log."""
    fields = outputs["fields"]
    targets = batch["fields"]
    weight = batch["field_weight"] / batch["field_weight"].sum().clamp(min=1e-6)
    misses = (fields[:, :TARGET_COUNT] - targets).abs()
    side_logit = fields[:, IS_RIGHT]
    is_right = targets[:, IS_RIGHT]
    side_loss = functional.binary_cross_entropy_with_logits(side_logit, is_right, reduction="none")
    depth_miss = misses[:, DEPTH] * batch["has_surface"]
    terms = {
        "focal": focal_loss(outputs["heat"], batch),
        "offset": (misses[:, OFFSET] * weight).sum(),
        "depth": (depth_miss * weight).sum(),
        "direction": (misses[:, DIRECTION] * weight).sum(),
        "side_accuracy": (((side_logit > 0) == (is_right > 0.5)) * weight).sum(),
    }
    loss = terms["focal"] + 0.3 * terms["offset"] + 0.3 * terms["depth"] + 0.7 * terms["direction"]
    loss = loss + 0.6 * (side_loss * weight).sum()
    if fields.shape[1] > TARGET_COUNT:
        # The likelihood of a Laplace distribution, which is greatest at the true mean error.
        log_error = fields[:, DEPTH_ERROR]
        surprise = (depth_miss.detach() + 0.02) * (-log_error).exp() + log_error
        loss = loss + 0.1 * (surprise * weight * batch["has_surface"]).sum()
    return loss, terms
