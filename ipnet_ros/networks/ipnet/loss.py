"""IPNet's losses: ours for the pose, the paper's, and the heads'. Lengths are in cube space.

A batch holds the true `joints` (B, J, 3) and `vertices` (B, V, 3). For each crop, it also says
whether a hand is `present`, and whether that `is_right`, is `holding` something and is `touching`
another. `pose_weight`, `holding_weight` and `touching_weight` say how much those labels count.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from ipnet_ros.networks.ipnet.config import OPTIONAL_VERDICTS, IPNetConfig, JointSet
from ipnet_ros.networks.ipnet.network import Prediction
from ipnet_ros.networks.ipnet.votes import Votes, encode, squared_distances

HUBER_KNEE = 0.01
CLAIM_REACH = 0.5
Batch = dict[str, Tensor]


def distances(a: Tensor, b: Tensor) -> Tensor:
    """Returns the distances (...) between points (..., 3), with a finite gradient at zero."""
    return ((a - b).square().sum(-1) + 1e-6).sqrt()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Returns the mean of a batch (B, ...) whose samples have weights (B,)."""
    per_sample = values.reshape(len(weights), -1).mean(1)
    return (per_sample * weights).sum() / weights.sum().clamp(min=1e-6)


def whole_pose_weight(batch: Batch) -> Tensor:
    """Returns 1 for each right hand, and 0 for other crops, which have no mesh to match."""
    return (batch["pose_weight"] >= 1).float()


def pose_loss(prediction: Prediction, batch: Batch, config: IPNetConfig) -> Tensor:
    """Our loss for the votes, joints and meshes. It converges faster than the paper's."""
    joints = batch["joints"]
    weight = batch["pose_weight"]
    terms = []
    for votes in prediction.votes:
        terms.append(0.5 * weighted_mean(_vote_errors(votes, joints, config.reach), weight))
        terms.append(weighted_mean(distances(votes.joints, joints), weight))
    relative_errors = _relative_errors(prediction.votes[-1].joints, joints, config.joints)
    terms.append(weighted_mean(relative_errors, weight))
    for mesh in prediction.meshes:
        whole = whole_pose_weight(batch)
        terms.append(0.25 * weighted_mean(distances(mesh.vertices, batch["vertices"]), whole))
        terms.append(0.002 * mesh.shape.square().mean())
        if config.joints == JointSet():
            terms.append(0.25 * weighted_mean(distances(mesh.joints, joints), whole))
    return torch.stack(terms).sum()


def _vote_errors(votes: Votes, joints: Tensor, reach: float) -> Tensor:
    """Returns the mean L1 error (B, J) of the valid votes. Directions count by their closeness."""
    target = encode(joints, votes.positions, votes.valid, reach)
    direction_errors = (votes.code.direction - target.direction).abs().sum(1, keepdim=True)
    closeness_errors = (votes.code.closeness - target.closeness).abs()
    errors = closeness_errors * votes.valid[:, None] + direction_errors * target.closeness
    return errors.sum(-1).squeeze(1) / (votes.valid.sum(-1) + 1)


def _relative_errors(found: Tensor, truth: Tensor, joints: JointSet) -> Tensor:
    """Returns the error (B,) in the pinch and in the bones' vectors, which set the angles."""
    thumb_tip = joints.fingers[0][-1]
    index_tip = joints.fingers[1][-1]
    found_pinch = distances(found[:, thumb_tip], found[:, index_tip])
    true_pinch = distances(truth[:, thumb_tip], truth[:, index_tip])
    pinch_errors = found_pinch - true_pinch
    step_errors = distances(found.diff(dim=1), truth.diff(dim=1)).mean(1)
    return step_errors + 0.15 * pinch_errors.abs()


def paper_pose_loss(prediction: Prediction, batch: Batch, config: IPNetConfig) -> Tensor:
    """The published terms and weights, which put 1 on a Huber function of slope 0.01."""
    joints = batch["joints"]
    weight = batch["pose_weight"]
    terms = []
    for votes in prediction.votes:
        target = encode(joints, votes.positions, votes.valid, config.reach)
        terms.append(_huber(torch.cat(votes.code, 1), torch.cat(target, 1), weight))
        terms.append(100 * _huber(votes.joints, joints, weight))
    for mesh in prediction.meshes:
        whole = whole_pose_weight(batch)
        terms.append(10 * _huber(mesh.vertices, batch["vertices"], whole))
        terms.append(mesh.shape.abs().mean())
        if config.joints == JointSet():
            terms.append(10 * _huber(mesh.joints, joints, whole))
    return torch.stack(terms).sum()


def _huber(found: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    losses = functional.huber_loss(found, truth, reduction="none", delta=HUBER_KNEE)
    return weighted_mean(losses, weights)


def claim_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Teaches each foreground cell how near it is to a joint, for the choice of grid points."""
    if prediction.claims is None:
        return batch["present"].new_zeros(())
    valid = prediction.cells.valid[:, 0]
    to_nearest_joint = squared_distances(batch["joints"], prediction.cells.positions).amin(1).sqrt()
    target = (1 - to_nearest_joint / CLAIM_REACH).relu()
    errors = (prediction.claims - target).square() * valid
    return weighted_mean(errors.sum(1) / (valid.sum(1) + 1), batch["present"])


def head_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
    """The loss of the verdicts, and of the joints' expected errors."""
    present = batch["present"]
    # Few crops hold no hand, but a false hand is the worse mistake.
    presence = cross_entropy(outputs["presence"], present, weight=1 + 3 * (1 - present))
    side = cross_entropy(outputs["is_right"], batch["is_right"], reduction="none")
    loss = 0.15 * presence + 0.3 * weighted_mean(side, present) + error_loss(outputs, batch)
    for name in OPTIONAL_VERDICTS:
        if name in outputs:
            losses = cross_entropy(outputs[name], batch[name], reduction="none")
            loss = loss + 0.15 * weighted_mean(losses, batch[f"{name}_weight"])
    return loss


def error_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
    """Teaches `errors` each joint's mean distance from the truth, and leaves the joints alone.

    It is the negative log likelihood of an exponential distribution with that mean.
    """
    actual = distances(outputs["joints"].detach(), batch["joints"])
    expected = outputs["errors"]
    return 0.05 * weighted_mean(actual / expected + expected.log(), batch["present"])
