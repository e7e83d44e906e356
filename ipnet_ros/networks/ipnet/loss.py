"""IPNet's losses: the fast-converging default for joints and mesh, the paper's, and those of the heads."""

import torch
from torch import Tensor
from torch.nn import functional

from ipnet_ros.networks.ipnet.config import IPNetConfig, JointSet
from ipnet_ros.networks.ipnet.network import Prediction
from ipnet_ros.networks.ipnet.votes import encode, squared_distances

HUBER_KNEE = 0.01
CLAIM_REACH = 0.5
Batch = dict[str, Tensor]


def distances(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b).square().sum(-1) + 1e-6).sqrt()


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """The mean over a batch (B, ...) whose samples have weights (B,)."""
    return (values.reshape(len(weights), -1).mean(1) * weights).sum() / weights.sum().clamp(
        min=1e-6
    )


def whole_pose_weight(batch: Batch) -> Tensor:
    """1 for the right hands that the network is there to measure; a mirrored hand has no mesh to match."""
    return (batch["pose_weight"] >= 1).float()


def pose_loss(prediction: Prediction, batch: Batch, config: IPNetConfig) -> Tensor:
    """Distances for joints and vertices; L1 for the votes of the foreground, directions counting by closeness."""
    joints, weight = batch["joints"], batch["pose_weight"]
    terms = []
    for votes in prediction.votes:
        target = encode(joints, votes.positions, votes.valid, config.reach)
        direction_miss = (votes.code.direction - target.direction).abs().sum(1, keepdim=True)
        closeness_miss = (votes.code.closeness - target.closeness).abs()
        per_element = (
            (closeness_miss * votes.valid[:, None] + direction_miss * target.closeness)
            .sum(-1)
            .squeeze(1)
        )
        terms.append(0.5 * weighted_mean(per_element / (votes.valid.sum(-1) + 1), weight))
        terms.append(weighted_mean(distances(votes.joints, joints), weight))
    terms.append(
        weighted_mean(_relative_miss(prediction.votes[-1].joints, joints, config.joints), weight)
    )
    for mesh in prediction.meshes:
        whole = whole_pose_weight(batch)
        terms.append(0.25 * weighted_mean(distances(mesh.vertices, batch["vertices"]), whole))
        terms.append(0.002 * mesh.shape.square().mean())
        if config.joints == JointSet():
            terms.append(0.25 * weighted_mean(distances(mesh.joints, joints), whole))
    return torch.stack(terms).sum()


def _relative_miss(found: Tensor, truth: Tensor, joints: JointSet) -> Tensor:
    """(B,): errors in the steps between neighbouring joints, which set the angles, and in the pinch distance."""
    thumb, index = joints.fingers[0][-1], joints.fingers[1][-1]
    pinch = distances(found[:, thumb], found[:, index]) - distances(
        truth[:, thumb], truth[:, index]
    )
    return distances(found.diff(dim=1), truth.diff(dim=1)).mean(1) + 0.15 * pinch.abs()


def paper_pose_loss(prediction: Prediction, batch: Batch, config: IPNetConfig) -> Tensor:
    """The published terms and weights, which put 1 on a Huber function of slope 0.01."""

    def huber(a: Tensor, b: Tensor, weights: Tensor) -> Tensor:
        return weighted_mean(
            functional.huber_loss(a, b, reduction="none", delta=HUBER_KNEE), weights
        )

    joints, weight = batch["joints"], batch["pose_weight"]
    terms = []
    for votes in prediction.votes:
        target = encode(joints, votes.positions, votes.valid, config.reach)
        terms.append(huber(torch.cat(votes.code, 1), torch.cat(target, 1), weight))
        terms.append(100 * huber(votes.joints, joints, weight))
    for mesh in prediction.meshes:
        whole = whole_pose_weight(batch)
        terms += [10 * huber(mesh.vertices, batch["vertices"], whole), mesh.shape.abs().mean()]
        if config.joints == JointSet():
            terms.append(10 * huber(mesh.joints, joints, whole))
    return torch.stack(terms).sum()


def claim_loss(prediction: Prediction, batch: Batch) -> Tensor:
    """Teaches each foreground cell how near it is to a joint, for the choice of grid points."""
    if prediction.claims is None:
        return batch["present"].new_zeros(())
    positions, valid = prediction.cells.positions, prediction.cells.valid[:, 0]
    nearest = squared_distances(batch["joints"], positions).amin(1).sqrt()
    miss = (prediction.claims - (1 - nearest / CLAIM_REACH).relu()).square() * valid
    return weighted_mean(miss.sum(1) / (valid.sum(1) + 1), batch["present"])


def head_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
    present = batch["present"]
    # Few crops hold no hand, but a false hand is the worse mistake.
    presence = functional.binary_cross_entropy_with_logits(
        outputs["presence"], present, 1 + 3 * (1 - present)
    )
    side = functional.binary_cross_entropy_with_logits(
        outputs["is_right"], batch["is_right"], reduction="none"
    )
    loss = 0.15 * presence + 0.3 * weighted_mean(side, present) + error_loss(outputs, batch)
    if "holding" in outputs:
        holding = functional.binary_cross_entropy_with_logits(
            outputs["holding"], batch["holding"], reduction="none"
        )
        loss = loss + 0.15 * weighted_mean(holding, batch["holding_weight"])
    return loss


def error_loss(outputs: dict[str, Tensor], batch: Batch) -> Tensor:
    # The likelihood of an exponential distribution, which is greatest where `errors` is the mean distance.
    errors = (
        distances(outputs["joints"].detach(), batch["joints"]) / outputs["errors"]
        + outputs["errors"].log()
    )
    return 0.05 * weighted_mean(errors, batch["present"])
