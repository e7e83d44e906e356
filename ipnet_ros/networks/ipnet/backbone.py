"""IPNet's image network: our small U-Net, or the paper's decoder on an encoder from timm.

A backbone maps a crop to features (B, image_width, S / 4, S / 4), and to its deepest map.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.errors import OptionError
from ipnet_ros.extras import needs_extra
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.unet import UNet


class Bottleneck(nn.Module):
    """A pre-activation residual block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.path = nn.Sequential()
        for before, after, kernel in ((inputs, half, 1), (half, half, 3), (half, outputs, 1)):
            convolution = nn.Conv2d(before, after, kernel, padding=kernel // 2)
            self.path.extend([nn.BatchNorm2d(before), nn.ReLU(), convolution])
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.path(x) + self.shortcut(x)


class BottleneckMerge(nn.Module):
    """One level of the decoder: it doubles the deeper map's size, and mixes in the skip."""

    def __init__(self, deep: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.deep = Bottleneck(deep, deep)
        self.skip = Bottleneck(skip, skip)
        self.mix = Bottleneck(deep + skip, outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.deep(deep), scale_factor=2.0, mode="bilinear")
        return self.mix(torch.cat([enlarged, self.skip(skip)], 1))


class TimmUNet(nn.Module):
    """The paper's backbone: a ResNet or ConvNeXt, and three levels of decoder."""

    def __init__(self, name: str, inputs: int, outputs: int, pretrained: bool) -> None:
        super().__init__()
        with needs_extra("paper", f"the {name} backbone"):
            import timm
        # timm's default ConvNeXt weights have seen more than the paper's ImageNet-1k.
        tagged = f"{name}.fb_in1k" if name.startswith("convnext") else name
        self.encoder = timm.create_model(
            tagged,
            pretrained=pretrained,
            in_chans=inputs,
            features_only=True,
            out_indices=(-4, -3, -2, -1),
        )
        if pretrained:  # The first layer's filters were learnt for colour, so they start afresh.
            stem = next(each for each in self.encoder.modules() if isinstance(each, nn.Conv2d))
            stem.reset_parameters()
        fine, middle, coarse, self.deepest_width = self.encoder.feature_info.channels()
        self.merges = nn.ModuleList(
            [
                BottleneckMerge(self.deepest_width, coarse, coarse),
                BottleneckMerge(coarse, middle, middle),
                BottleneckMerge(middle, fine, outputs),
            ]
        )
        self.finish = nn.Identity() if name == "resnet18" else Bottleneck(outputs, outputs)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        *skips, deepest = self.encoder(image)
        x = deepest
        for merge in self.merges:
            x = merge(x, skips.pop())
        return self.finish(x), deepest


def make_backbone(config: IPNetConfig, pretrained: bool) -> UNet | TimmUNet:
    """Builds the config's backbone, with ImageNet weights if `pretrained`."""
    inputs = 1 if config.depth_only else 4
    if config.backbone != "unet":
        return TimmUNet(config.backbone, inputs, config.image_width, pretrained)
    if pretrained:
        raise OptionError("the unet backbone has no ImageNet weights to start from")
    return UNet(inputs, config.widths, config.blocks, config.image_width)
