"""The Keypoint Transformer's losses. Weights are the published ones, which assume the units given here."""

import torch
from torch import Tensor
from torch.nn import functional

from ipnet_ros.camera.pair_crop import PAIR_HALF_M
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.network import BACKGROUND, OBJECT, Prediction
from ipnet_ros.networks.keypoint_transformer.points import JOINTS, Fields, by_axis
from ipnet_ros.networks.keypoint_transformer.published import (
    BINS,
    DEPTH_RANGE_M,
    parent_steps,
    placed_hands,
)
from ipnet_ros.networks.keypoint_transformer.tokens import rows_and_columns
from ipnet_ros.objects.models import OBJECT_NAMES

MM = 1000.0
_BIN_SIGMA = 1.25
_VOTE_REACH_M = 0.04
_BETWEEN_WRISTS_WEIGHT = 0.25
_WEIGHED_ERRORS_M = (0.012, 0.05)
# The association is what first tells left from right, which every later stage waits for.
_UNPADDED_WEIGHT = 10
# Rotations that lose still learn a little, so that none is left for dead.
_LOSERS_SHARE = 0.03
_HEAVY_OBJECTS = [1 + OBJECT_NAMES.index(name) for name in ("bowl", "potted_meat_can")]


def lengths(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1) + 1e-8).sqrt()


def mean_where(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1e-3)


def _pixels(batch: Batch, size: int) -> Tensor:
    return (batch["pixels"] + 1) * (size / 2) - 0.5


def _bumps(centres: Tensor, size: int, sigma: float) -> Tensor:
    return (
        ((torch.arange(size, device=centres.device) - centres[..., None]) / sigma).square() / -2
    ).exp()


def true_maps(batch: Batch, config: KeypointTransformerConfig) -> Tensor:
    """The heatmap and, with objects, the mask, where 1 is the paper's 255."""
    size = config.heatmap_size
    across, down = _bumps(_pixels(batch, size).flatten(1, 2), size, config.sigma).unbind(2)
    heat = ((down * batch["valid"].flatten(1)[..., None]).transpose(1, 2) @ across).float()
    return torch.stack([heat, batch["object_mask"]], 1) if config.objects else heat[:, None]


def token_classes(
    cells: Tensor, hand_count: int, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    size, valid = config.heatmap_size, batch["valid"].flatten(1)[:, None]
    places = torch.stack(rows_and_columns(cells[:, :hand_count], size)[::-1], -1)
    gaps = lengths(places[:, :, None] - _pixels(batch, size).flatten(1, 2)[:, None])
    is_near = (gaps <= config.label_radius) & (valid > 0)
    nearest = (
        batch["joints"][..., 2]
        .flatten(1)[:, None]
        .expand_as(gaps)
        .masked_fill(~is_near, torch.inf)
        .argmin(-1)
    )
    on_object = batch["object_mask"].flatten(1).gather(1, cells[:, hand_count:]) > 0.5
    return torch.cat(
        [
            nearest.masked_fill(~is_near.any(-1), BACKGROUND),
            BACKGROUND + (OBJECT - BACKGROUND) * on_object,
        ],
        1,
    )


def keypoint_loss(
    prediction: Prediction, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    """The heatmap, the mask and the keypoint-joint association."""
    tokens, classes = prediction.tokens, prediction.classes
    if tokens.maps is None or classes is None:
        return batch["present"].new_zeros(())
    misses = (255 * (tokens.maps - true_maps(batch, config))).square().mean((2, 3))
    is_whole = (batch["valid"].amin(2) >= batch["present"]).all(1)
    loss = 0.01 * (misses[:, 0] * is_whole).mean() + 0.001 * misses[:, 1:].sum(1).mean()
    labels = token_classes(tokens.keypoints.cells, tokens.hand_count, batch, config)
    surprise = (
        -classes.float()
        .log_softmax(-1)
        .gather(-1, labels[..., None].expand(len(classes), -1, -1, -1))[..., 0]
    )
    return loss + (
        mean_where(surprise, tokens.keypoints.real)
        if config.padded
        else _UNPADDED_WEIGHT * surprise.mean()
    )


def presence_labels(batch: Batch) -> Tensor:
    present = batch["present"]
    return torch.cat([present, present.amax(1, keepdim=True), batch["object_present"][:, None]], 1)


def presence_loss(prediction: Prediction, batch: Batch) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        prediction.outputs["presence"], presence_labels(batch)
    )


def corner_misses(prediction: Prediction, batch: Batch, shift: Tensor) -> Tensor:
    """In millimetres, (layers, B, offers)."""
    return MM * prediction.boxes(
        batch["object"], prediction.fields["object_rotations"], shift, batch["object_rotation"]
    )


def _offer_losses(misses: Tensor, fields: Fields) -> tuple[Tensor, Tensor]:
    """The best offer's miss, and how badly the scores pick it."""
    best, winner = misses.min(-1)
    surprise = -fields["object_scores"].log_softmax(-1).gather(-1, winner[..., None])[..., 0]
    return torch.lerp(best, misses.mean(-1), _LOSERS_SHARE), surprise


def points_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Distances in millimetres, for every stage and for each token's votes for what is near it."""
    fields, tokens, joints, valid = (
        prediction.fields,
        prediction.tokens,
        batch["joints"],
        batch["valid"],
    )
    assert tokens.points is not None
    misses = lengths(fields["joints"] - joints)
    # The likelihood of an exponential distribution, which is greatest where `errors` is the mean distance.
    doubt = misses[-1].detach() / fields["errors"] + (MM * fields["errors"]).log()
    # Hands that can hardly be seen would otherwise drown what is still to be learnt from the others.
    weights = valid / fields["errors"].detach().mean(2, keepdim=True).clamp(*_WEIGHED_ERRORS_M)
    loss = MM * (
        mean_where(misses[:-1], weights) + mean_where(misses[-1], weights)
    ) + 3 * mean_where(doubt, valid)
    wrist_misses = (fields["joints"][-1] - joints)[:, :, WRIST]
    both = weights[:, :, WRIST].amin(1)
    loss = loss + _BETWEEN_WRISTS_WEIGHT * MM * mean_where(
        lengths(wrist_misses[:, 0] - wrist_misses[:, 1]), both
    )

    targets = by_axis(joints.flatten(1, 2))[..., None]
    gaps = (targets - PAIR_HALF_M * by_axis(tokens.points)[:, :, None]).square().sum(1)
    nearness = (gaps / (-2 * _VOTE_REACH_M**2)).exp() * valid.flatten(1)[..., None]
    loss = loss + 0.6 * MM * mean_where(
        (fields["votes"][:, :, :JOINTS] - targets).abs().sum(1), nearness
    )
    if "object_position" not in fields:
        return loss

    held, position, axis = (
        batch["object_present"],
        batch["object_position"],
        batch["object_rotation"][..., 2],
    )
    shifts = fields["object_position"] - position
    turned, surprise = _offer_losses(
        corner_misses(prediction, batch, torch.zeros_like(shifts[-1:])), fields
    )
    loss = (
        loss
        + mean_where(0.5 * turned + surprise, held)
        + 0.2 * MM * mean_where(lengths(shifts), held)
    )
    # Every symmetry turns about z, so a token can always be asked for that axis, up to its sign.
    axis_miss = (
        (fields["object_axes"] - (axis[:, :, None] * axis[:, None]).flatten(1)[:, None])
        .abs()
        .sum(-1)
    )
    centre_miss = (
        (fields["votes"][:, :, JOINTS:, tokens.hand_count :] - position[..., None, None])
        .abs()
        .sum(1)
        .mean(1)
    )
    on_object = tokens.keypoints.real[:, tokens.hand_count :] * held[:, None]
    return loss + mean_where(1.5 * axis_miss + 0.05 * MM * centre_miss, on_object)


def weak_perspective(points: Tensor, pixels: Tensor, valid: Tensor) -> Tensor:
    """The scale and offset (B, 3) that best take points (B, N, 2) to their pixels."""
    weights = valid[..., None]
    count = weights.sum(1, keepdim=True).clamp(min=1)
    centre, pixel_centre = (
        (values * weights).sum(1, keepdim=True) / count for values in (points, pixels)
    )
    spread = (points - centre) * weights
    scale = (spread * (pixels - pixel_centre)).sum((1, 2)) / (spread.square().sum((1, 2)) + 1e-4)
    return torch.cat([scale[:, None], (pixel_centre - scale[:, None, None] * centre)[:, 0]], 1)


def _l1(miss: Tensor, valid: Tensor) -> Tensor:
    """Invalid elements count as zeros."""
    return (miss.abs() * valid[..., None]).mean()


def published_loss(
    prediction: Prediction, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    fields, joints, pixels = prediction.fields, batch["joints"], _pixels(batch, BINS)
    valid, wrists = batch["valid"], joints[:, :, WRIST]
    if config.padded:
        valid = (
            valid
            * prediction.tokens.keypoints.real[:, : prediction.tokens.hand_count].amax(1)[
                :, None, None
            ]
        )
    has_wrist = valid[:, :, WRIST]
    both, rooted = has_wrist.amin(1), valid * has_wrist[..., None]
    # A step is 0 only where joint and parent are equally valid.
    has_bone = valid[..., 1:] * (1 - parent_steps(valid[..., None])[..., 0].abs())
    origin = torch.where(has_wrist[:, 1:] > 0, wrists[:, 1], wrists[:, 0])[:, None, None]
    camera = weak_perspective(
        (joints - origin)[..., :2].flatten(1, 2), pixels.flatten(1, 2), rooted.flatten(1)
    )
    camera_miss, has_hand = fields["camera"] - camera, has_wrist.amax(1)
    loss = 100 * _l1(fields["translation"] - (wrists[:, 0] - wrists[:, 1]), both)
    loss = (
        loss
        + 0.005 * _l1(camera_miss[..., :1], has_hand)
        + 0.05 * _l1(camera_miss[..., 1:], has_hand)
    )

    if config.representation == "2.5d":
        depths = functional.pad(
            BINS / 2 * (parent_steps(joints)[..., 2:] / DEPTH_RANGE_M + 1), (0, 0, 1, 0)
        )
        bins = torch.cat([pixels, depths], -1)
        counts = torch.stack([valid, valid, functional.pad(has_bone, (1, 0))], -1) * (
            (bins >= 0) & (bins < BINS)
        )
        loss = (
            loss
            + 1000
            * (
                (fields["bins"] - _bumps(bins, BINS, _BIN_SIGMA)).square() * counts[..., None]
            ).mean()
        )
    else:
        loss = loss + 0.1 * MM * _l1(fields["relative"] - (joints - wrists[:, :, None]), rooted)
        loss = loss + 0.01 * _l1(placed_hands(fields, both)[1] - pixels, rooted)
    if config.representation == "bones":
        loss = loss + MM * _l1(parent_steps(fields["relative"]) - parent_steps(joints), has_bone)
    if config.representation == "angles":
        posed = batch["posed"]
        shape = (batch["shape"] * posed[..., None]).sum(1) / posed.sum(1, keepdim=True).clamp(min=1)
        loss = loss + 0.07 / 32 * batch["angles"][0].numel() * _l1(
            fields["angles"] - batch["angles"], posed
        )
        loss = loss + 5 * _l1(fields["shape"] - shape, posed.amax(1))
    return loss + _published_object_loss(prediction, batch, has_wrist) if config.objects else loss


def _published_object_loss(prediction: Prediction, batch: Batch, has_wrist: Tensor) -> Tensor:
    fields, tokens, held = prediction.fields, prediction.tokens, batch["object_present"]
    if tokens.maps is not None:
        held = held * tokens.keypoints.real[:, tokens.hand_count :].amax(1)
    from_left, from_right = (
        batch["object_position"][:, None] - batch["joints"][:, :, WRIST]
    ).unbind(1)
    left, right = (held[:, None] * has_wrist).unbind(1)
    shift = fields["object_position"] - from_right
    turned, surprise = _offer_losses(
        corner_misses(prediction, batch, shift * right[:, None]), fields
    )
    weights = held * (1 + 3 * sum(batch["object"] == number for number in _HEAVY_OBJECTS))
    loop = fields["translation"] + fields["object_from_left"] - fields["object_position"]
    offsets = (
        _l1(shift, right)
        + _l1(fields["object_from_left"] - from_left, left)
        + _l1(loop, left * right)
    )
    return ((0.1 * turned + surprise) * weights).mean() + 100 * offsets
