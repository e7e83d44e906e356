"""The Keypoint Transformer's losses.

Every variant has `keypoint_loss` and `presence_loss`. Ours adds `points_loss`, and the paper's add
`published_loss`. A batch has the fields of `blank_pair_sample`, with lengths in metres.
"""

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
    bone_vectors,
    placed_hands,
)
from ipnet_ros.networks.keypoint_transformer.tokens import rows_and_columns
from ipnet_ros.objects.models import OBJECT_NAMES

MM = 1000.0  # in a metre

# Without padding, the tokens' classes weigh more: they are what first tells left from right, and
# every later stage waits for that.
_UNPADDED_CLASS_WEIGHT = 10
# Rotation hypotheses that lose still learn a little, so that none dies out.
_LOSERS_SHARE = 0.03

# For `points_loss`.
_VOTE_REACH_M = 0.04
_BETWEEN_WRISTS_WEIGHT = 0.25
_WEIGHED_ERRORS_M = (0.012, 0.05)  # A hand's weight is one over its expected error, within these.

# For `published_loss`.
_BIN_SIGMA = 1.25
_HEAVY_OBJECTS = [1 + OBJECT_NAMES.index(name) for name in ("bowl", "potted_meat_can")]
_HEAVY_EXTRA_WEIGHT = 3


def lengths(vectors: Tensor) -> Tensor:
    """Returns the norms along the last axis, with a gradient that is finite at zero."""
    return (vectors.square().sum(-1) + 1e-8).sqrt()


def mean_where(values: Tensor, weights: Tensor) -> Tensor:
    """Returns the weighted mean, or 0 if nothing has weight. `weights` are broadcast."""
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1e-3)


def _masked_l1(errors: Tensor, valid: Tensor) -> Tensor:
    """Returns the mean absolute error as the paper takes it: invalid vectors count as zeros."""
    return (errors.abs() * valid[..., None]).mean()


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Returns the loss of each row of logits (..., classes), for labels (...)."""
    return -logits.log_softmax(-1).gather(-1, labels[..., None])[..., 0]


def _joint_pixels(batch: Batch, size: int) -> Tensor:
    """Returns the true joints' u and v (B, 2, 21, 2) in an image of the crop of this size."""
    return (batch["pixels"] + 1) * (size / 2) - 0.5


def _gaussians(centres: Tensor, size: int, sigma: float) -> Tensor:
    """Returns a 1D Gaussian (..., size) of height 1 about each of `centres`."""
    offsets = torch.arange(size, device=centres.device) - centres[..., None]
    return ((offsets / sigma).square() / -2).exp()


def true_maps(batch: Batch, config: KeypointTransformerConfig) -> Tensor:
    """Returns the true heatmap and, with objects, the mask: (B, 1 or 2, H, W), with peaks of 1."""
    size = config.heatmap_size
    pixels = _joint_pixels(batch, size).flatten(1, 2)
    across, down = _gaussians(pixels, size, config.sigma).unbind(2)
    down = down * batch["valid"].flatten(1)[..., None]
    heat = (down.transpose(1, 2) @ across).float()  # This sums the joints' outer products.
    return torch.stack([heat, batch["object_mask"]], 1) if config.objects else heat[:, None]


def token_classes(
    cells: Tensor, hand_count: int, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    """Returns the true class (B, K) of the tokens at these heatmap cells.

    A hand token is the joint within `label_radius` that is nearest to the camera. An object token
    is OBJECT if it is on the mask. All others are BACKGROUND.
    """
    size = config.heatmap_size
    rows, columns = rows_and_columns(cells[:, :hand_count], size)
    token_pixels = torch.stack([columns, rows], -1)
    joint_pixels = _joint_pixels(batch, size).flatten(1, 2)
    distances = lengths(token_pixels[:, :, None] - joint_pixels[:, None])  # (B, tokens, joints)
    is_near = (distances <= config.label_radius) & (batch["valid"].flatten(1)[:, None] > 0)
    depths = batch["joints"][..., 2].flatten(1)[:, None].expand_as(distances)
    front_joint = depths.masked_fill(~is_near, torch.inf).argmin(-1)
    hand_classes = front_joint.masked_fill(~is_near.any(-1), BACKGROUND)

    is_on_mask = batch["object_mask"].flatten(1).gather(1, cells[:, hand_count:]) > 0.5
    object_classes = torch.where(is_on_mask, OBJECT, BACKGROUND)
    return torch.cat([hand_classes, object_classes], 1)


def keypoint_loss(
    prediction: Prediction, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    """Returns the loss of the heatmap, the mask and the tokens' classes. A baseline has none."""
    tokens = prediction.tokens
    if tokens.maps is None or prediction.classes is None:
        return batch["present"].new_zeros(())
    # The paper's maps peak at 255.
    map_errors = (255 * (tokens.maps - true_maps(batch, config))).square().mean((2, 3))
    is_fully_labelled = (batch["valid"].amin(2) >= batch["present"]).all(1)
    heatmap_loss = 0.01 * (map_errors[:, 0] * is_fully_labelled).mean()
    mask_loss = 0.001 * map_errors[:, 1:].sum(1).mean()

    logits = prediction.classes.float()
    labels = token_classes(tokens.keypoints.cells, tokens.hand_count, batch, config)
    token_losses = _cross_entropy(logits, labels.expand(len(logits), -1, -1))
    if config.padded:
        class_loss = mean_where(token_losses, tokens.keypoints.real)
    else:
        class_loss = _UNPADDED_CLASS_WEIGHT * token_losses.mean()
    return heatmap_loss + mask_loss + class_loss


def presence_labels(batch: Batch) -> Tensor:
    """Returns (B, 4): whether there is a left hand, a right hand, any hand, and the object."""
    hands = batch["present"]
    any_hand = hands.amax(1, keepdim=True)
    return torch.cat([hands, any_hand, batch["object_present"][:, None]], 1)


def presence_loss(prediction: Prediction, batch: Batch) -> Tensor:
    logits = prediction.outputs["presence"]
    return functional.binary_cross_entropy_with_logits(logits, presence_labels(batch))


def corner_errors_mm(prediction: Prediction, batch: Batch, shift: Tensor) -> Tensor:
    """Returns the box-corner error (layers, B, hypotheses) of each of the object's rotations.

    `shift` (layers, B, 3) is the error in its position, in metres.
    """
    rotations = prediction.fields["object_rotations"]
    return MM * prediction.boxes(batch["object"], rotations, shift, batch["object_rotation"])


def _winner_takes_all(errors: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the best hypothesis's error, and the loss of the scores that should pick it."""
    least_error, winner = errors.min(-1)
    relaxed_error = torch.lerp(least_error, errors.mean(-1), _LOSERS_SHARE)
    return relaxed_error, _cross_entropy(scores, winner)


def points_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Returns the pose loss of the `points` representation, roughly in millimetres."""
    fields = prediction.fields
    valid = batch["valid"]
    errors = fields["joints"] - batch["joints"]  # (stages, B, 2, 21, 3)
    distances = lengths(errors)
    expected = fields["errors"]

    # Hands that can hardly be seen weigh less, or they would drown what the others can still teach.
    weights = valid / expected.detach().mean(2, keepdim=True).clamp(*_WEIGHED_ERRORS_M)
    joint_loss = MM * (mean_where(distances[:-1], weights) + mean_where(distances[-1], weights))
    # An exponential distribution's negative log likelihood, least where `expected` is the mean.
    surprise = distances[-1].detach() / expected + (MM * expected).log()
    uncertainty_loss = 3 * mean_where(surprise, valid)

    wrist_errors = errors[-1, :, :, WRIST]
    between_wrists = lengths(wrist_errors[:, 0] - wrist_errors[:, 1])
    pair_weights = weights[:, :, WRIST].amin(1)
    wrists_loss = _BETWEEN_WRISTS_WEIGHT * MM * mean_where(between_wrists, pair_weights)

    loss = joint_loss + uncertainty_loss + wrists_loss + _vote_loss(prediction, batch)
    if "object_position" in fields:
        loss = loss + _points_object_loss(prediction, batch)
    return loss


def _vote_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Returns the L1 loss of each token's votes for the joints that are near it."""
    assert prediction.tokens.points is not None
    joints = by_axis(batch["joints"].flatten(1, 2))[..., None]  # (B, 3, joints, 1)
    points = PAIR_HALF_M * by_axis(prediction.tokens.points)[:, :, None]  # (B, 3, 1, tokens)
    squared_distances = (joints - points).square().sum(1)
    nearness = (squared_distances / (-2 * _VOTE_REACH_M**2)).exp()
    weights = nearness * batch["valid"].flatten(1)[..., None]
    vote_errors = (prediction.fields["votes"][:, :, :JOINTS] - joints).abs().sum(1)
    return 0.6 * MM * mean_where(vote_errors, weights)


def _points_object_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Returns the loss of the object's pose, and of its tokens' guesses at its axis and centre."""
    fields = prediction.fields
    hand_count = prediction.tokens.hand_count
    is_present = batch["object_present"]
    position = batch["object_position"]

    shifts = fields["object_position"] - position
    corner_errors = corner_errors_mm(prediction, batch, torch.zeros_like(shifts[-1:]))
    best_error, score_loss = _winner_takes_all(corner_errors, fields["object_scores"])
    rotation_loss = mean_where(0.5 * best_error + score_loss, is_present)
    position_loss = 0.2 * MM * mean_where(lengths(shifts), is_present)

    # Every symmetry keeps the z axis up to its sign, so the outer product z z^T is unambiguous.
    z_axis = batch["object_rotation"][..., 2]
    outer_product = (z_axis[:, :, None] * z_axis[:, None]).flatten(1)
    axis_errors = (fields["object_axes"] - outer_product[:, None]).abs().sum(-1)
    centre_votes = fields["votes"][:, :, JOINTS:, hand_count:]
    centre_errors = (centre_votes - position[..., None, None]).abs().sum(1).mean(1)
    is_on_object = prediction.tokens.keypoints.real[:, hand_count:] * is_present[:, None]
    token_loss = mean_where(1.5 * axis_errors + 0.05 * MM * centre_errors, is_on_object)
    return rotation_loss + position_loss + token_loss


def weak_perspective(points: Tensor, pixels: Tensor, valid: Tensor) -> Tensor:
    """Returns the scale, u and v (B, 3) that take the valid points (B, N, 2) to their pixels.

    It is the least-squares fit of `pixels = scale * points + (u, v)`.
    """
    weights = valid[..., None]
    count = weights.sum(1, keepdim=True).clamp(min=1)
    point_mean = (points * weights).sum(1, keepdim=True) / count
    pixel_mean = (pixels * weights).sum(1, keepdim=True) / count
    centred = (points - point_mean) * weights
    covariance = (centred * (pixels - pixel_mean)).sum((1, 2))
    scale = covariance / (centred.square().sum((1, 2)) + 1e-4)
    offset = pixel_mean - scale[:, None, None] * point_mean
    return torch.cat([scale[:, None], offset[:, 0]], 1)


def published_loss(
    prediction: Prediction, batch: Batch, config: KeypointTransformerConfig
) -> Tensor:
    """Returns the pose loss of the paper's representations, with the paper's weights."""
    fields = prediction.fields
    joints = batch["joints"]
    wrists = joints[:, :, WRIST]
    pixels = _joint_pixels(batch, BINS)
    valid = batch["valid"]
    if config.padded:
        hand_keypoints = prediction.tokens.keypoints.real[:, : prediction.tokens.hand_count]
        valid = valid * hand_keypoints.amax(1)[:, None, None]  # No keypoint, no pose.
    has_wrist = valid[:, :, WRIST]
    has_both = has_wrist.amin(1)
    has_any = has_wrist.amax(1)
    valid_with_wrist = valid * has_wrist[..., None]
    differs_from_parent = bone_vectors(valid[..., None])[..., 0].abs()
    has_bone = valid[..., 1:] * (1 - differs_from_parent)

    # The origin is the right wrist, or the left one if there is no right.
    origin = torch.where(has_wrist[:, 1:] > 0, wrists[:, 1], wrists[:, 0])[:, None, None]
    xy = (joints - origin)[..., :2].flatten(1, 2)
    true_camera = weak_perspective(xy, pixels.flatten(1, 2), valid_with_wrist.flatten(1))
    camera_errors = fields["camera"] - true_camera
    loss = 100 * _masked_l1(fields["translation"] - (wrists[:, 0] - wrists[:, 1]), has_both)
    loss = loss + 0.005 * _masked_l1(camera_errors[..., :1], has_any)  # the scale
    loss = loss + 0.05 * _masked_l1(camera_errors[..., 1:], has_any)  # the offset

    if config.representation == "2.5d":
        loss = loss + _bins_loss(fields, joints, pixels, valid, has_bone)
    else:
        relative_errors = fields["relative"] - (joints - wrists[:, :, None])
        _, projected = placed_hands(fields, has_both)
        loss = loss + 0.1 * MM * _masked_l1(relative_errors, valid_with_wrist)
        loss = loss + 0.01 * _masked_l1(projected - pixels, valid_with_wrist)
    if config.representation == "bones":
        bone_errors = bone_vectors(fields["relative"]) - bone_vectors(joints)
        loss = loss + MM * _masked_l1(bone_errors, has_bone)
    if config.representation == "angles":
        loss = loss + _hand_model_loss(fields, batch)
    if config.objects:
        loss = loss + _published_object_loss(prediction, batch, has_wrist)
    return loss


def _bins_loss(
    fields: Fields, joints: Tensor, pixels: Tensor, valid: Tensor, has_bone: Tensor
) -> Tensor:
    """Returns the squared error of the 2.5D heatmaps of u, v, and depth from the parent joint."""
    bone_depths = bone_vectors(joints)[..., 2:]
    depth_bins = BINS / 2 * (bone_depths / DEPTH_RANGE_M + 1)
    # The wrist has no parent, so it gets a depth of zero that does not count.
    true_bins = torch.cat([pixels, functional.pad(depth_bins, (0, 0, 1, 0))], -1)
    is_labelled = torch.stack([valid, valid, functional.pad(has_bone, (1, 0))], -1)
    counts = is_labelled * ((true_bins >= 0) & (true_bins < BINS))
    errors = fields["bins"] - _gaussians(true_bins, BINS, _BIN_SIGMA)
    return 1000 * (errors.square() * counts[..., None]).mean()


def _hand_model_loss(fields: Fields, batch: Batch) -> Tensor:
    """Returns the L1 loss of the joint angles, and of the shape that the two hands share."""
    is_posed = batch["posed"]
    hand_count = is_posed.sum(1, keepdim=True).clamp(min=1)
    mean_shape = (batch["shape"] * is_posed[..., None]).sum(1) / hand_count
    angle_weight = 0.07 / 32 * batch["angles"][0].numel()
    angle_loss = angle_weight * _masked_l1(fields["angles"] - batch["angles"], is_posed)
    shape_loss = 5 * _masked_l1(fields["shape"] - mean_shape, is_posed.amax(1))
    return angle_loss + shape_loss


def _published_object_loss(prediction: Prediction, batch: Batch, has_wrist: Tensor) -> Tensor:
    """Returns the loss of the object's box corners, and of its offsets from the two wrists."""
    fields = prediction.fields
    tokens = prediction.tokens
    is_present = batch["object_present"]
    if tokens.maps is not None:
        is_present = is_present * tokens.keypoints.real[:, tokens.hand_count :].amax(1)
    with_left, with_right = (is_present[:, None] * has_wrist).unbind(1)
    from_wrists = batch["object_position"][:, None] - batch["joints"][:, :, WRIST]
    from_left, from_right = from_wrists.unbind(1)

    shift = fields["object_position"] - from_right
    corner_errors = corner_errors_mm(prediction, batch, shift * with_right[:, None])
    best_error, score_loss = _winner_takes_all(corner_errors, fields["object_scores"])
    is_heavy = sum(batch["object"] == number for number in _HEAVY_OBJECTS)
    weights = is_present * (1 + _HEAVY_EXTRA_WEIGHT * is_heavy)
    corner_loss = ((0.1 * best_error + score_loss) * weights).mean()

    # Going from the right wrist by way of the left must lead to the same place.
    loop_errors = fields["translation"] + fields["object_from_left"] - fields["object_position"]
    offset_loss = (
        _masked_l1(shift, with_right)
        + _masked_l1(fields["object_from_left"] - from_left, with_left)
        + _masked_l1(loop_errors, with_left * with_right)
    )
    return corner_loss + 100 * offset_loss
