"""The image network. It gives its decoder's levels, finest first, and its encoder's deepest map."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.layers import conv_norm
from ipnet_ros.networks.unet import UNet

_SLOPE_GAIN = 8.0
# From the coarsest level: the widths of the enlarged map, of the skip, and of their mix.
_DECODERS = {
    "resnet50": ((256, 256, 256), (128, 128, 128), (64, 64, 64), (64, 32, 32)),
    "resnet50_large": ((1024, 1024, 1024), (512, 512, 512), (256, 256, 256), (128, 64, 128)),
}
_SMALL_DEEPEST = 512


class SmallPyramid(UNet):
    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__(
            3 if config.colour else 6, config.widths, config.blocks, config.image_width
        )
        self.widths, self.colour = (config.image_width, *config.widths[1:]), config.colour
        if config.architecture != "keypoints":
            self.merges = nn.ModuleList()

    def forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:  # type: ignore[override]
        x = x if self.colour else _with_slopes(x)
        skips = []
        for level in self.levels:
            x = level(x)
            skips.append(x)
        levels = [skips.pop()]
        for merge in self.merges:
            levels.insert(0, merge(levels[0], skips.pop()))
        return levels, x


def _with_slopes(crop: Tensor) -> Tensor:
    """A finger stands out by a twentieth of the depth range, which the first layer would take long to notice."""
    z = functional.pad(crop[:, 2:3], (1, 1, 1, 1), value=1.0)
    slopes = torch.cat(
        [z[..., 1:-1, 2:] - z[..., 1:-1, :-2], z[..., 2:, 1:-1] - z[..., :-2, 1:-1]], 1
    )
    return torch.cat([crop, (_SLOPE_GAIN * slopes).clamp(-1, 1)], 1)


class _Up(nn.Module):
    def __init__(self, deep: int, skip: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        enlarged, reduced, outputs = widths
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(deep, enlarged, 4, 2, 1, bias=False), nn.BatchNorm2d(enlarged)
        )
        self.reduce = _reduction(skip, reduced)
        self.mix = conv_norm(enlarged + reduced, outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        return self.mix(torch.cat([self.enlarge(deep).relu(), self.reduce(skip)], 1)).relu()


def _reduction(inputs: int, outputs: int) -> nn.Module:
    return (
        nn.Identity()
        if inputs == outputs
        else nn.Sequential(conv_norm(inputs, outputs, 1), nn.ReLU())
    )


class ResNetPyramid(nn.Module):
    def __init__(self, config: KeypointTransformerConfig, pretrained: bool) -> None:
        super().__init__()
        try:
            import timm
        except ImportError as error:
            raise OptionError(
                f"the {config.backbone} backbone needs timm: pip install 'ipnet_ros[paper]'"
            ) from error
        self.encoder = timm.create_model(
            "resnet50", pretrained, in_chans=config.channels, features_only=True
        )
        for name, module in self.encoder.named_modules():
            if pretrained and isinstance(module, nn.BatchNorm2d) and "downsample" not in name:
                module.requires_grad_(False)
        *skips, self.deepest_width = self.encoder.feature_info.channels()
        plan = _DECODERS[config.backbone] if config.architecture == "keypoints" else ()
        coarsest = _SMALL_DEEPEST if plan and config.backbone == "resnet50" else self.deepest_width
        outputs = [widths[-1] for widths in plan]
        self.widths = (*reversed(outputs), coarsest)
        self.narrow = _reduction(self.deepest_width, coarsest)
        self.ups = nn.ModuleList(map(_Up, [self.deepest_width, *outputs], reversed(skips), plan))
        for module in [*self.narrow.modules(), *self.ups.modules()]:
            if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
                nn.init.normal_(module.weight, std=0.001)

    def forward(self, image: Tensor) -> tuple[list[Tensor], Tensor]:
        *skips, deepest = self.encoder(image)
        x, levels = deepest, [self.narrow(deepest)]
        for up in self.ups:
            x = up(x, skips.pop())
            levels.insert(0, x)
        return levels, deepest


def make_pyramid(
    config: KeypointTransformerConfig, pretrained: bool
) -> SmallPyramid | ResNetPyramid:
    if config.backbone != "unet":
        return ResNetPyramid(config, pretrained)
    if pretrained:
        raise OptionError("the unet backbone has no ImageNet weights to start from")
    return SmallPyramid(config)
