"""The Keypoint Transformer's image network.

A backbone maps a crop to a feature pyramid, finest level first, and to its encoder's deepest map.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.errors import OptionError
from ipnet_ros.extras import needs_extra
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.layers import conv_norm
from ipnet_ros.networks.unet import UNet

_GRADIENT_GAIN = 8.0
_FAR_FACE = 1.0  # the depth of the background, in cube space


class _UpWidths(NamedTuple):
    enlarged: int  # of the deeper map, once upsampled
    skip: int
    outputs: int


# The paper's two decoders, from the coarsest level to the finest.
_DECODERS = {
    "resnet50": (
        _UpWidths(256, 256, 256),
        _UpWidths(128, 128, 128),
        _UpWidths(64, 64, 64),
        _UpWidths(64, 32, 32),
    ),
    "resnet50_large": (
        _UpWidths(1024, 1024, 1024),
        _UpWidths(512, 512, 512),
        _UpWidths(256, 256, 256),
        _UpWidths(128, 64, 128),
    ),
}
_SMALL_DECODER_COARSEST_WIDTH = 512


class SmallPyramid(UNet):
    """Our U-Net, made to return every level."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        inputs = config.channels if config.colour else config.channels + 2  # two depth gradients
        super().__init__(inputs, config.widths, config.blocks, config.image_width)
        self.widths = (config.image_width, *config.widths[1:])
        self.colour = config.colour
        if config.architecture != "keypoints":
            self.merges = nn.ModuleList()  # The baselines use the deepest map alone.

    def forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:  # type: ignore[override]
        if not self.colour:
            x = _with_depth_gradients(x)
        skips = []
        for level in self.levels:
            x = level(x)
            skips.append(x)
        deepest = skips.pop()
        levels = [deepest]
        for merge in self.merges:
            levels.insert(0, merge(levels[0], skips.pop()))
        return levels, deepest


def _with_depth_gradients(crop: Tensor) -> Tensor:
    """Appends the depth's differences across and down to a crop (B, 4, S, S).

    A finger stands out by only a twentieth of the depth range, which a network is slow to notice.
    """
    z = functional.pad(crop[:, 2:3], (1, 1, 1, 1), value=_FAR_FACE)
    across = z[..., 1:-1, 2:] - z[..., 1:-1, :-2]
    down = z[..., 2:, 1:-1] - z[..., :-2, 1:-1]
    gradients = (_GRADIENT_GAIN * torch.cat([across, down], 1)).clamp(-1, 1)
    return torch.cat([crop, gradients], 1)


class _Up(nn.Module):
    """One level of the paper's decoder: it doubles the deeper map's size, and mixes in the skip."""

    def __init__(self, deep: int, skip: int, widths: _UpWidths) -> None:
        super().__init__()
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(deep, widths.enlarged, 4, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(widths.enlarged),
        )
        self.reduce = _reduction(skip, widths.skip)
        self.mix = conv_norm(widths.enlarged + widths.skip, widths.outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        joined = torch.cat([self.enlarge(deep).relu(), self.reduce(skip)], 1)
        return self.mix(joined).relu()


def _reduction(inputs: int, outputs: int) -> nn.Module:
    if inputs == outputs:
        return nn.Identity()
    return nn.Sequential(conv_norm(inputs, outputs, 1), nn.ReLU())


class ResNetPyramid(nn.Module):
    """The paper's backbone: ResNet-50 under a U-Net decoder."""

    def __init__(self, config: KeypointTransformerConfig, pretrained: bool) -> None:
        super().__init__()
        with needs_extra("paper", f"the {config.backbone} backbone"):
            import timm
        self.encoder = timm.create_model(
            "resnet50", pretrained, in_chans=config.channels, features_only=True
        )
        for name, module in self.encoder.named_modules():
            if pretrained and isinstance(module, nn.BatchNorm2d) and "downsample" not in name:
                module.requires_grad_(False)

        *skip_widths, self.deepest_width = self.encoder.feature_info.channels()
        decoder = _DECODERS[config.backbone] if config.architecture == "keypoints" else ()
        coarsest_width = self.deepest_width
        if decoder and config.backbone == "resnet50":
            coarsest_width = _SMALL_DECODER_COARSEST_WIDTH
        output_widths = [level.outputs for level in decoder]
        input_widths = [self.deepest_width, *output_widths]
        self.widths = (*reversed(output_widths), coarsest_width)
        self.narrow = _reduction(self.deepest_width, coarsest_width)
        self.ups = nn.ModuleList(map(_Up, input_widths, reversed(skip_widths), decoder))
        for module in [*self.narrow.modules(), *self.ups.modules()]:
            if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.normal_(module.weight, std=0.001)

    def forward(self, image: Tensor) -> tuple[list[Tensor], Tensor]:
        *skips, deepest = self.encoder(image)
        levels = [self.narrow(deepest)]
        x = deepest
        for up in self.ups:
            x = up(x, skips.pop())
            levels.insert(0, x)
        return levels, deepest


def make_pyramid(
    config: KeypointTransformerConfig, pretrained: bool
) -> SmallPyramid | ResNetPyramid:
    """Builds the config's backbone. Its `widths` are the channels of its levels, finest first."""
    if config.backbone != "unet":
        return ResNetPyramid(config, pretrained)
    if pretrained:
        raise OptionError("the unet backbone has no ImageNet weights to start from")
    return SmallPyramid(config)
