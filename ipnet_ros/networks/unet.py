"""The small residual U-Net under both the detector and the default IPNet."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.layers import conv_norm

STRIDE = 4


class Residual(nn.Module):
    """Two 3 x 3 convolutions and a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv_norm(width, width)
        self.second = conv_norm(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x).relu())).relu()


class Merge(nn.Module):
    """One level of the decoder: it doubles the deeper map's size, and adds the skip."""

    def __init__(self, deep: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.narrow = conv_norm(deep, skip, 1)
        self.mix = conv_norm(skip, outputs)

    def forward(self, deep: Tensor, skip: Tensor) -> Tensor:
        enlarged = functional.interpolate(self.narrow(deep), scale_factor=2.0)
        return self.mix(skip + enlarged).relu()


class UNet(nn.Module):
    """Level i has `widths[i]` channels and `blocks[i]` residual blocks, at stride 4 * 2**i."""

    def __init__(
        self, inputs: int, widths: Sequence[int], blocks: Sequence[int], outputs: int
    ) -> None:
        super().__init__()
        self.deepest_width = widths[-1]
        entries = [
            conv_norm(inputs, widths[0], STRIDE, STRIDE),
            *(conv_norm(a, b, 3, 2) for a, b in pairwise(widths)),
        ]
        self.levels = nn.ModuleList(
            nn.Sequential(entry, nn.ReLU(), *(Residual(width) for _ in range(count)))
            for entry, width, count in zip(entries, widths, blocks, strict=True)
        )
        self.merges = nn.ModuleList(
            Merge(widths[level + 1], widths[level], widths[level] if level else outputs)
            for level in reversed(range(len(widths) - 1))
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The features at stride 4, and those of the deepest level."""
        skips = []
        for level in self.levels:
            x = level(x)
            skips.append(x)
        deepest = skips.pop()
        for merge in self.merges:
            x = merge(x, skips.pop())
        return x, deepest
