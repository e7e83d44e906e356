"""The paper's read-out: learned queries, and its three pose representations. Fields are (layers, B, ...)."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.hand.angles import ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, JOINT_NAMES, PARENTS, SIDES, TIPS, WRIST
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.networks.hand_model import SkinnedHand
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.points import Fields
from ipnet_ros.networks.keypoint_transformer.rotations import gram_schmidt, rotated
from ipnet_ros.networks.keypoint_transformer.tokens import Tokens
from ipnet_ros.networks.keypoint_transformer.transformer import (
    UNSEEN,
    DecoderLayer,
    learned_queries,
    mlp,
    xavier_uniform,
)

# Pixels and bins are those of a crop 128 wide, whatever its real size, so that the published loss weights hold.
BINS, DEPTH_RANGE_M = 128, 0.15
_BONE_M, _OFFSET_M, _PIXELS_PER_M = 0.03, 0.1, 400.0
QUERIED_JOINTS = {
    "bones": tuple(range(1, JOINT_COUNT)),
    "2.5d": tuple(range(JOINT_COUNT)),
    "angles": tuple(joint for joint in range(JOINT_COUNT) if joint not in TIPS),
}
# The wrist's query gives a rotation and the palm's arch; the others up to three angles.
_OUTPUTS = {"bones": 3, "2.5d": 3 * BINS, "angles": 7}


def query_sight(config: KeypointTransformerConfig) -> Tensor:
    """Which queries (columns) each (row) sees. Order: both hands' joints, global, object rotations and position."""
    joints = torch.tensor(QUERIED_JOINTS[config.representation])
    limbs = torch.cat([(joints + 3) // 4, (joints + 3) // 4 + 6, torch.tensor([12])])
    hands, count = len(limbs), len(limbs) + config.objects * (config.hypotheses + 1)
    sees = torch.ones(count, count, dtype=torch.bool)
    sees[:hands, :hands] = limbs[:, None] == limbs
    sees[:hands, hands:] = config.representation == "angles"
    if config.representation == "2.5d":
        sees[[WRIST, JOINT_COUNT + WRIST]] = True
    return sees


def _along_fingers(steps: Tensor) -> Tensor:
    """Each joint's step from its parent (..., 20, C), to its place relative to the wrist (..., 21, C)."""
    places = steps.reshape(*steps.shape[:-2], 5, 4, -1).cumsum(-2).flatten(-3, -2)
    return torch.cat([torch.zeros_like(places[..., :1, :]), places], -2)


def parent_steps(joints: Tensor) -> Tensor:
    """The inverse of `_along_fingers`."""
    return joints[..., 1:, :] - torch.stack([joints[..., parent, :] for parent in PARENTS[1:]], -2)


class _PosedHands(nn.Module):
    slots: Tensor
    limits: Tensor
    mirrors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hand = SkinnedHand(load_hand_model(), np.zeros(0, int))
        queried, width = (
            [JOINT_NAMES[joint] for joint in QUERIED_JOINTS["angles"]],
            _OUTPUTS["angles"],
        )
        slots = [
            width * queried.index(joint) + ("flexion", "abduction", "twist").index(kind)
            if joint in queried
            else 6
            for joint, kind in (name.rsplit("_", 1) for name in ANGLE_NAMES)
        ]
        self.register_buffer("slots", torch.tensor(slots), persistent=False)
        for name, rows in (
            ("limits", [LOWER, UPPER]),
            ("mirrors", [[MIRROR[side]] for side in SIDES]),
        ):
            self.register_buffer(
                name, torch.tensor(np.array(rows), dtype=torch.float32), persistent=False
            )

    def forward(self, numbers: Tensor, shape: Tensor, scale: Tensor) -> Fields:
        lower, upper = self.limits
        angles = (
            lower + (upper - lower) * numbers.flatten(-2).index_select(-1, self.slots).sigmoid()
        )
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            joints = self.hand(angles.flatten(0, 2), torch.stack([shape, shape], 2).flatten(0, 2))
        joints = (
            joints.view(*angles.shape[:3], JOINT_COUNT, 3) * self.mirrors * scale[..., None, None]
        )
        return {
            "angles": angles,
            "shape": shape,
            "relative": rotated(gram_schmidt(numbers[..., 0, :]), joints),
        }


class PublishedReadout(nn.Module):
    sight: Tensor
    rotation_rows: Tensor

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        sees, hidden = query_sight(config), (width, width, width)
        self.joint_queries = 2 * len(QUERIED_JOINTS[config.representation])
        self.queries, self.norm = learned_queries(len(sees), width), nn.LayerNorm(width)
        if config.architecture == "cnn_sa":
            self.from_pool = mlp(width, config.feed_forward, len(sees) * width)
        else:
            self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
            xavier_uniform(self.layers)
        self.joint_head = mlp(*hidden, _OUTPUTS[config.representation])
        self.posed = _PosedHands() if config.representation == "angles" else None
        self.global_head = mlp(*hidden, 7 + load_hand_model().shape_count)
        if config.objects:
            self.rotation_head, self.offset_head = mlp(*hidden, 7), mlp(*hidden, 6)
        rotation_rows = torch.zeros(len(sees), 1)
        rotation_rows[self.joint_queries + 1 : -1] = 1
        self.register_buffer("sight", UNSEEN * ~sees, persistent=False)
        self.register_buffer("rotation_rows", rotation_rows, persistent=False)

    def forward(
        self, features: Tensor, tokens: Tokens, bias: Tensor | None
    ) -> tuple[Fields, Tensor | None]:
        """The fields, and the first layer's cross-attention."""
        identity = self.queries.view(len(self.sight), -1)
        if self.config.architecture == "cnn_sa":
            pooled = self.from_pool(features.mean(1)).view(1, -1, *identity.shape)
            return self._read(self.norm(pooled + identity)), None
        if self.config.objects and self.config.architecture == "keypoints":
            real = tokens.keypoints.real
            is_hand = (torch.arange(real.shape[1], device=real.device) < tokens.hand_count).float()
            has_object = real[:, tokens.hand_count :].amax(1)[:, None, None, None]
            bias = UNSEEN * has_object * self.rotation_rows * is_hand + (
                0 if bias is None else bias
            )
        x, states, attention = identity.new_zeros(len(features), *identity.shape), [], []
        for layer in self.layers.children():
            assert isinstance(layer, DecoderLayer)
            x, weights = layer.look(x, identity, features, self.sight, bias)
            x = layer.own.digest(x)
            states.append(x)
            attention.append(weights)
        return self._read(self.norm(torch.stack(states))), attention[0]

    def _read(self, states: Tensor) -> Fields:
        count = self.joint_queries
        numbers = (
            self.joint_head(states[:, :, :count])
            .float()
            .reshape(*states.shape[:2], 2, count // 2, -1)
        )
        whole = self.global_head(states[:, :, count]).float()
        fields = {
            "translation": _OFFSET_M * whole[..., :3],
            "camera": torch.cat(
                [_PIXELS_PER_M * whole[..., 3:4].exp(), BINS / 2 + BINS / 4 * whole[..., 4:6]], -1
            ),
        }
        if self.posed is not None:
            fields |= self.posed(numbers, whole[..., 7:], 1 + 0.1 * whole[..., 6:7])
        elif self.config.representation == "bones":
            fields["relative"] = _along_fingers(_BONE_M * numbers)
        else:
            fields["bins"] = numbers.reshape(*numbers.shape[:-1], 3, BINS)
            best = fields["bins"].argmax(-1).float()
            across = (best[..., :2] - best[..., :1, :2]) / fields["camera"][
                :, :, None, None, :1
            ].detach()
            depths = _along_fingers((best[..., 1:, 2:] / (BINS / 2) - 1) * DEPTH_RANGE_M)
            fields |= {"pixels": best[..., :2], "relative": torch.cat([across, depths], -1)}
        if self.config.objects:
            offers = self.rotation_head(states[:, :, count + 1 : -1]).float()
            offsets = _OFFSET_M * self.offset_head(states[:, :, -1]).float()
            fields |= {"object_rotations": gram_schmidt(offers), "object_scores": offers[..., 6]}
            fields |= {"object_position": offsets[..., :3], "object_from_left": offsets[..., 3:]}
        return fields


def placed_hands(fields: Fields, both: Tensor) -> tuple[Tensor, Tensor]:
    """Joints about the right wrist, and their pixels. `both` (B,) is 0 for a lone hand, which stays at the origin."""
    moved = fields["translation"] * both[:, None]
    joints = fields["relative"] + torch.stack([moved, torch.zeros_like(moved)], 2)[:, :, :, None]
    camera = fields["camera"][:, :, None, None]
    return joints, fields["pixels"] if "pixels" in fields else camera[..., :1] * joints[
        ..., :2
    ] + camera[..., 1:]
