"""The hand detector: a heat map and fields at stride 4, from an overview of any size."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.unet import UNet

OFFSET, DEPTH, DIRECTION, IS_RIGHT = slice(0, 2), slice(2, 3), slice(3, 5), slice(5, 6)
FIELD_COUNT = 6
EMPTY_CELL_LOGIT = -4.0


@dataclass(frozen=True)
class DetectorConfig:
    channels: int = 6
    widths: tuple[int, ...] = (16, 32, 64)
    blocks: tuple[int, ...] = (1, 1, 2)
    features: int = 32

    def __post_init__(self) -> None:
        if not 2 <= len(self.widths) <= 3:
            raise OptionError(
                "a detector has 2 or 3 widths, as an overview's sides are only multiples of 16"
            )


class Detector(nn.Module):
    OUTPUTS = ("heat", "fields")

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__()
        self.config = config
        self.unet = UNet(config.channels, config.widths, config.blocks, config.features)
        self.head = nn.Conv2d(config.features, 1 + FIELD_COUNT, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([EMPTY_CELL_LOGIT] + [0.0] * FIELD_COUNT))

    def forward(self, overview: Tensor) -> dict[str, Tensor]:
        maps = self.head(self.unet(overview)[0]).float()
        return {"heat": maps[:, :1], "fields": maps[:, 1:]}


def focal_loss(logits: Tensor, heat: Tensor, ignore: Tensor) -> Tensor:
    """CenterNet's focal loss per hand: cells near a peak are penalised less for firing."""
    peaks = (heat == 1) * (1 - ignore)
    probability = logits.sigmoid()
    missed = -functional.logsigmoid(logits) * (1 - probability) ** 2 * peaks
    spurious = -functional.logsigmoid(-logits) * probability**2 * (1 - heat) ** 4 * (1 - ignore)
    return (missed + spurious).sum() / peaks.sum().clamp(min=1)


def detector_loss(
    outputs: dict[str, Tensor], batch: dict[str, Tensor]
) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and its terms for the log."""
    fields, targets = outputs["fields"], batch["fields"]
    weight = batch["field_weight"] / batch["field_weight"].sum().clamp(min=1e-6)
    miss = (fields - targets).abs() * weight
    side_logit, is_right = fields[:, IS_RIGHT], targets[:, IS_RIGHT]
    side = (
        functional.binary_cross_entropy_with_logits(side_logit, is_right, reduction="none") * weight
    ).sum()
    terms = {
        "focal": focal_loss(outputs["heat"], batch["heat"], batch["ignore"]),
        "offset": miss[:, OFFSET].sum(),
        "depth": miss[:, DEPTH].sum(),
        "direction": miss[:, DIRECTION].sum(),
        "side_accuracy": (((side_logit > 0) == (is_right > 0.5)) * weight).sum(),
    }
    return terms["focal"] + 0.5 * terms["offset"] + terms["depth"] + terms[
        "direction"
    ] + 0.5 * side, terms
