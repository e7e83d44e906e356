"""From feature maps to tokens: the heatmap and mask, the choice of keypoints, and what is sampled at each."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.keypoint_transformer.config import POSITION_CODE, KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.transformer import mlp

HEAT_THRESHOLD, MASK_THRESHOLD = 20 / 255, 15 / 255
# Without padding a faint mask would waste the object's tokens on its surroundings.
_SURE_MASK = 0.3
_NEAREST_FIRST = 20.0
POINT_CODE = 30


class Keypoints(NamedTuple):
    cells: Tensor  # (B, K): row * size + column in the heatmap
    real: Tensor  # (B, K): 1 for a keypoint, 0 for a spare token


class Guide(NamedTuple):
    """The true heatmap and mask, and the samples (B,) whose keypoints come from them."""

    maps: Tensor
    chosen: Tensor


class Tokens(NamedTuple):
    features: Tensor  # (B, K, width), the hands' first
    hand_count: int
    keypoints: Keypoints
    points: Tensor | None = None  # (B, K, 3), cube space
    maps: Tensor | None = None  # (B, 1 or 2, H, W): heatmap, then mask


KeypointEdit = Callable[[Keypoints], Keypoints]


def highest_peaks(heat: Tensor, count: int, radius: int) -> Keypoints:
    """The local maxima of (B, 1, H, W), highest first, and after them the highest other pixels."""
    is_peak = (heat >= functional.max_pool2d(heat, 2 * radius + 1, 1, radius)) & (
        heat > HEAT_THRESHOLD
    )
    return _best(heat.clamp(-1, 3), is_peak, count)


def _best(scores: Tensor, wanted: Tensor, count: int) -> Keypoints:
    flags = wanted.flatten(1).float()
    cells = (scores.flatten(1) + 4 * flags).topk(count).indices
    return Keypoints(cells, flags.gather(1, cells))


def _dither(size: int) -> Tensor:
    """Bayer's matrix: its highest entries inside any region are spread evenly over that region."""
    matrix = torch.zeros(1, 1)
    while len(matrix) < size:
        matrix = 4 * matrix.repeat(2, 2) + torch.kron(
            torch.tensor([[0.0, 2], [3, 1]]), torch.ones_like(matrix)
        )
    return (matrix / matrix.numel())[:size, :size].contiguous()


def rows_and_columns(cells: Tensor, size: int) -> tuple[Tensor, Tensor]:
    rows = ((cells.float() + 0.5) / size).floor()
    return rows, cells.float() - rows * size


def sample_levels(levels: Sequence[Tensor], cells: Tensor, size: int) -> Tensor:
    """Corner-aligned bilinear samples (B, K, C), as a product: on a GPU, `grid_sample`'s gradient is far slower."""
    samples, places = [], torch.stack(rows_and_columns(cells, size))[..., None]
    for level in levels:
        side = int(level.shape[-1])
        steps = torch.arange(side, device=cells.device, dtype=torch.float32)
        down, across = (
            (1 - (places * ((side - 1) / (size - 1)) - steps).abs()).relu().to(level.dtype)
        )
        samples.append(
            (down[..., None] * across[:, :, None]).flatten(2) @ level.flatten(2).transpose(1, 2)
        )
    return torch.cat(samples, -1)


def pixel_code(cells: Tensor, size: int) -> Tensor:
    rates = (
        torch.arange(POSITION_CODE // 4, device=cells.device)
        * (-math.log(100) / (POSITION_CODE // 4))
    ).exp()
    phases = (
        2 * math.pi / size * (torch.stack(rows_and_columns(cells, size), -1)[..., None] + 1) * rates
    )
    return torch.stack([phases.sin(), phases.cos()], -1).flatten(2)


def point_code(points: Tensor) -> Tensor:
    rates = math.pi / 2 * (math.log(2) * torch.arange(POINT_CODE // 6, device=points.device)).exp()
    phases = (points[..., None] * rates).flatten(-2)
    return torch.cat([phases.sin(), phases.cos()], -1)


def _surface_points(crop: Tensor, cells: Tensor, size: int) -> Tensor:
    """The nearest surface in each cell, so that a cell on a finger's edge lies on the finger."""
    weights = (-_NEAREST_FIRST * crop[:, 2:3]).exp()
    sums = functional.avg_pool2d(
        torch.cat([crop[:, :3] * weights, weights], 1), int(crop.shape[-1]) // size
    )
    chosen = sums.flatten(2).gather(2, cells[:, None].expand(-1, 4, -1)).transpose(1, 2)
    return chosen[..., :3] / chosen[..., 3:]


def _map_head(config: KeypointTransformerConfig, inputs: int) -> nn.Sequential:
    hidden = (
        {"unet": [], "resnet50": [32], "resnet50_large": [128, 64]}[config.backbone]
        if config.objects
        else []
    )
    head = nn.Sequential()
    for width in hidden:
        head.extend([nn.Conv2d(inputs, width, 1), nn.BatchNorm2d(width), nn.ReLU()])
        inputs = width
    last = nn.Conv2d(inputs, 1, 1)
    nn.init.normal_(last.weight, std=0.001)
    nn.init.zeros_(last.bias)  # type: ignore[arg-type]
    return head.append(last)


class KeypointTokens(nn.Module):
    dither: Tensor

    def __init__(self, config: KeypointTransformerConfig, widths: Sequence[int]) -> None:
        super().__init__()
        self.config, appearance = config, config.width - POSITION_CODE
        self.map_head = nn.ModuleList(
            _map_head(config, widths[0]) for _ in range(1 + config.objects)
        )
        self.hands = mlp(sum(widths), *config.hand_token_widths, appearance)
        if config.objects:
            self.object = mlp(
                sum(widths[-config.object_levels :]), *config.object_token_widths, appearance
            )
        self.register_buffer("dither", _dither(config.heatmap_size), persistent=False)

    def forward(
        self, crop: Tensor, levels: list[Tensor], guide: Guide | None, edit: KeypointEdit | None
    ) -> Tokens:
        config, size = self.config, self.config.heatmap_size
        maps = torch.cat([head(levels[0]) for head in self.map_head], 1).float()
        seen = maps.detach()
        if guide is not None:
            seen = torch.lerp(seen, guide.maps, guide.chosen[:, None, None, None])
        keypoints = highest_peaks(seen[:, :1], config.hand_tokens, config.suppression)
        if edit is not None:
            keypoints = edit(keypoints)
        features, hand_count = (
            self.hands(sample_levels(levels, keypoints.cells, size)),
            keypoints.cells.shape[1],
        )
        if config.objects:
            on_object = seen[:, 1] > (MASK_THRESHOLD if config.padded else _SURE_MASK)
            spread = _best(self.dither[None], on_object, config.object_tokens)
            sampled = sample_levels(levels[-config.object_levels :], spread.cells, size)
            features = torch.cat([features, self.object(sampled)], 1)
            keypoints = Keypoints(
                *(torch.cat(pair, 1) for pair in zip(keypoints, spread, strict=True))
            )

        points, code = None, pixel_code(keypoints.cells, size)
        if config.representation == "points":
            points = _surface_points(crop, keypoints.cells, size)
            code = torch.cat([point_code(points), points[..., 2:], keypoints.real[..., None]], -1)
        return Tokens(
            torch.cat([features.relu().float(), code], -1), hand_count, keypoints, points, maps
        )


class CellTokens(nn.Module):
    """The baselines' tokens."""

    def __init__(self, config: KeypointTransformerConfig, widths: Sequence[int]) -> None:
        super().__init__()
        self.reduce = mlp(
            widths[-1], 4 * config.width, 2 * config.width, config.width - POSITION_CODE
        )

    def forward(
        self, crop: Tensor, levels: list[Tensor], guide: Guide | None, edit: KeypointEdit | None
    ) -> Tokens:
        size = int(levels[-1].shape[-1])
        cells = torch.arange(size * size, device=crop.device).expand(len(crop), -1)
        features = self.reduce(levels[-1].flatten(2).transpose(1, 2)).relu().float()
        keypoints = Keypoints(cells, torch.ones_like(cells, dtype=torch.float32))
        return Tokens(torch.cat([features, pixel_code(cells, size)], -1), size * size, keypoints)
