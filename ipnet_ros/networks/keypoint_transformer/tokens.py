"""Turns feature maps into tokens: it picks keypoints, and samples the features at each."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ipnet_ros.networks.keypoint_transformer.config import POSITION_CODE, KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.transformer import mlp

# The published thresholds, on maps that run from 0 to 1.
HEAT_THRESHOLD = 20 / 255
MASK_THRESHOLD = 15 / 255
# Without padding, a faint mask would waste the object's tokens on its surroundings.
_UNPADDED_MASK_THRESHOLD = 0.3
# Scores are clamped to a range this wide, so that adding it ranks a cell above all the others.
_LEAST_SCORE, _SCORE_RANGE = -1, 4
_SOFT_MIN_SHARPNESS = 20.0
_MAP_HEAD_WIDTHS = {"unet": [], "resnet50": [32], "resnet50_large": [128, 64]}
POINT_CODE = 30  # channels: the sine and cosine of x, y and z at five frequencies


class Keypoints(NamedTuple):
    cells: Tensor  # (B, K): row * size + column in the heatmap
    real: Tensor  # (B, K): 1 for a keypoint, 0 for a spare token


class Guide(NamedTuple):
    """Teacher forcing, for early training: keypoints are taken from the true maps."""

    maps: Tensor  # as in `Tokens`
    chosen: Tensor  # (B,): 1 for the samples that it applies to


class Tokens(NamedTuple):
    features: Tensor  # (B, K, width): the hands' tokens, then the object's
    hand_count: int  # how many are the hands'
    keypoints: Keypoints
    points: Tensor | None = None  # (B, K, 3) on the measured surface, in cube space
    maps: Tensor | None = None  # (B, 1 or 2, H, W): the joints' heatmap, then the object's mask


KeypointEdit = Callable[[Keypoints], Keypoints]


def highest_peaks(heat: Tensor, count: int, radius: int) -> Keypoints:
    """Returns `count` cells of a heatmap (B, 1, H, W), by non-maximum suppression.

    The peaks come first, from the highest. Spare tokens go to the highest of the other cells.
    """
    local_maxima = functional.max_pool2d(heat, 2 * radius + 1, stride=1, padding=radius)
    is_peak = (heat >= local_maxima) & (heat > HEAT_THRESHOLD)
    return _top_cells(heat.clamp(_LEAST_SCORE, _LEAST_SCORE + _SCORE_RANGE), is_peak, count)


def _top_cells(scores: Tensor, is_wanted: Tensor, count: int) -> Keypoints:
    """Returns the `count` cells that score highest, with all wanted cells ahead of the others."""
    wanted = is_wanted.flatten(1).float()
    cells = (scores.flatten(1) + _SCORE_RANGE * wanted).topk(count).indices
    return Keypoints(cells, wanted.gather(1, cells))


def _bayer_matrix(size: int) -> Tensor:
    """Returns a dither pattern in [0, 1). Its highest entries in any region are evenly spread."""
    pattern = torch.tensor([[0.0, 2], [3, 1]])
    matrix = torch.zeros(1, 1)
    while len(matrix) < size:
        matrix = 4 * matrix.repeat(2, 2) + torch.kron(pattern, torch.ones_like(matrix))
    return (matrix / matrix.numel())[:size, :size].contiguous()


def rows_and_columns(cells: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Returns `divmod(cells, size)` as floats."""
    rows = ((cells.float() + 0.5) / size).floor()
    return rows, cells.float() - rows * size


def sample_levels(levels: Sequence[Tensor], cells: Tensor, size: int) -> Tensor:
    """Returns the features (B, K, C) of all levels at cells of a heatmap of this `size`.

    This is `grid_sample` with `align_corners`, as a matrix product. On a GPU, the gradient of
    `grid_sample` is far slower.
    """
    coordinates = torch.stack(rows_and_columns(cells, size))[..., None]  # (2, B, K, 1)
    samples = []
    for level in levels:
        side = int(level.shape[-1])
        grid = torch.arange(side, device=cells.device, dtype=torch.float32)
        offsets = coordinates * ((side - 1) / (size - 1)) - grid
        row_weights, column_weights = (1 - offsets.abs()).relu().to(level.dtype)
        weights = (row_weights[..., None] * column_weights[:, :, None]).flatten(2)
        samples.append(weights @ level.flatten(2).transpose(1, 2))
    return torch.cat(samples, -1)


def pixel_code(cells: Tensor, size: int) -> Tensor:
    """Returns the sinusoidal encoding (B, K, POSITION_CODE) of cells' rows and columns."""
    count = POSITION_CODE // 4
    frequencies = (torch.arange(count, device=cells.device) * (-math.log(100) / count)).exp()
    coordinates = torch.stack(rows_and_columns(cells, size), -1)[..., None] + 1
    phases = 2 * math.pi / size * coordinates * frequencies
    return torch.stack([phases.sin(), phases.cos()], -1).flatten(2)


def point_code(points: Tensor) -> Tensor:
    """Returns the sinusoidal encoding (..., POINT_CODE) of points (..., 3) in cube space."""
    octaves = torch.arange(POINT_CODE // 6, device=points.device)
    frequencies = math.pi / 2 * (math.log(2) * octaves).exp()
    phases = (points[..., None] * frequencies).flatten(-2)
    return torch.cat([phases.sin(), phases.cos()], -1)


def _surface_points(crop: Tensor, cells: Tensor, size: int) -> Tensor:
    """Returns a measured point (B, K, 3) for each cell, in cube space.

    It is a soft minimum over depth, so that a cell on a finger's edge lies on the finger.
    """
    xyz, z = crop[:, :3], crop[:, 2:3]
    weights = (-_SOFT_MIN_SHARPNESS * z).exp()
    cell_pixels = int(crop.shape[-1]) // size
    sums = functional.avg_pool2d(torch.cat([xyz * weights, weights], 1), cell_pixels)
    chosen = sums.flatten(2).gather(2, cells[:, None].expand(-1, 4, -1)).transpose(1, 2)
    weighted_xyz, total_weight = chosen[..., :3], chosen[..., 3:]
    return weighted_xyz / total_weight


def _map_head(config: KeypointTransformerConfig, inputs: int) -> nn.Sequential:
    """Returns the 1 x 1 convolutions that make the heatmap, or the mask, from the finest level."""
    hidden_widths = _MAP_HEAD_WIDTHS[config.backbone] if config.objects else []
    head = nn.Sequential()
    for width in hidden_widths:
        head.extend([nn.Conv2d(inputs, width, 1), nn.BatchNorm2d(width), nn.ReLU()])
        inputs = width
    last = nn.Conv2d(inputs, 1, 1)
    nn.init.normal_(last.weight, std=0.001)
    nn.init.zeros_(last.bias)  # type: ignore[arg-type]
    return head.append(last)


class KeypointTokens(nn.Module):
    """Makes tokens at the peaks of the joints' heatmap, and evenly over the object's mask."""

    dither: Tensor

    def __init__(self, config: KeypointTransformerConfig, widths: Sequence[int]) -> None:
        super().__init__()
        self.config = config
        appearance_width = config.width - POSITION_CODE
        map_count = 2 if config.objects else 1
        self.map_head = nn.ModuleList(_map_head(config, widths[0]) for _ in range(map_count))
        self.hands = mlp(sum(widths), *config.hand_token_widths, appearance_width)
        if config.objects:
            inputs = sum(widths[-config.object_levels :])
            self.object = mlp(inputs, *config.object_token_widths, appearance_width)
        self.register_buffer("dither", _bayer_matrix(config.heatmap_size), persistent=False)

    def forward(
        self, crop: Tensor, levels: list[Tensor], guide: Guide | None, edit: KeypointEdit | None
    ) -> Tokens:
        config = self.config
        size = config.heatmap_size
        maps = torch.cat([head(levels[0]) for head in self.map_head], 1).float()
        chosen_maps = maps.detach()
        if guide is not None:
            chosen_maps = torch.lerp(chosen_maps, guide.maps, guide.chosen[:, None, None, None])

        keypoints = highest_peaks(chosen_maps[:, :1], config.hand_tokens, config.suppression)
        if edit is not None:
            keypoints = edit(keypoints)
        appearance = self.hands(sample_levels(levels, keypoints.cells, size))
        hand_count = keypoints.cells.shape[1]

        if config.objects:
            threshold = MASK_THRESHOLD if config.padded else _UNPADDED_MASK_THRESHOLD
            is_object = chosen_maps[:, 1] > threshold
            on_object = _top_cells(self.dither[None], is_object, config.object_tokens)
            sampled = sample_levels(levels[-config.object_levels :], on_object.cells, size)
            appearance = torch.cat([appearance, self.object(sampled)], 1)
            keypoints = Keypoints(
                cells=torch.cat([keypoints.cells, on_object.cells], 1),
                real=torch.cat([keypoints.real, on_object.real], 1),
            )

        points = None
        if config.representation == "points":
            points = _surface_points(crop, keypoints.cells, size)
            depth = points[..., 2:]
            position = torch.cat([point_code(points), depth, keypoints.real[..., None]], -1)
        else:
            position = pixel_code(keypoints.cells, size)
        features = torch.cat([appearance.relu().float(), position], -1)
        return Tokens(features, hand_count, keypoints, points, maps)


class CellTokens(nn.Module):
    """Makes a token of every cell of the deepest map, as the paper's baselines do."""

    def __init__(self, config: KeypointTransformerConfig, widths: Sequence[int]) -> None:
        super().__init__()
        appearance_width = config.width - POSITION_CODE
        self.reduce = mlp(widths[-1], 4 * config.width, 2 * config.width, appearance_width)

    def forward(
        self, crop: Tensor, levels: list[Tensor], guide: Guide | None, edit: KeypointEdit | None
    ) -> Tokens:
        deepest = levels[-1]
        size = int(deepest.shape[-1])
        cells = torch.arange(size * size, device=crop.device).expand(len(crop), -1)
        appearance = self.reduce(deepest.flatten(2).transpose(1, 2)).relu().float()
        features = torch.cat([appearance, pixel_code(cells, size)], -1)
        keypoints = Keypoints(cells, torch.ones_like(cells, dtype=torch.float32))
        return Tokens(features, size * size, keypoints)
