"""The paper's readout, with its three pose representations: bones, 2.5D and joint angles.

Every field has the shape (decoder layers, B, ...), because each layer's answer is trained.
"""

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
from ipnet_ros.networks.keypoint_transformer.rotations import ROTATION_SIZE, gram_schmidt, rotated
from ipnet_ros.networks.keypoint_transformer.tokens import Tokens
from ipnet_ros.networks.keypoint_transformer.transformer import (
    MASKED,
    DecoderLayer,
    learned_queries,
    mlp,
    xavier_uniform,
)
from ipnet_ros.networks.layers import register_constants

# Pixels are those of a crop 128 wide, whatever its real size, for the paper's loss weights.
BINS = 128
DEPTH_RANGE_M = 0.15  # The 2.5D depth bins span this much either side of the parent joint.
# Each head's output is scaled to its usual size.
_TYPICAL_BONE_M = 0.03
_TYPICAL_OFFSET_M = 0.1
_TYPICAL_PIXELS_PER_M = 400.0

# For each representation, the joints that have a query, and the size of a query's output.
QUERIED_JOINTS = {
    "bones": tuple(range(1, JOINT_COUNT)),
    "2.5d": tuple(range(JOINT_COUNT)),
    "angles": tuple(joint for joint in range(JOINT_COUNT) if joint not in TIPS),
}
_OUTPUT_SIZES = {"bones": 3, "2.5d": 3 * BINS, "angles": ROTATION_SIZE + 1}
# With angles, the wrist's query gives a rotation and then the palm's arch. The others give these.
_ANGLE_KINDS = ("flexion", "abduction", "twist")
_PALM_ARCH_SLOT = ROTATION_SIZE

# The parts of the global query's output.
_TRANSLATION = slice(0, 3)  # from the right wrist to the left
_CAMERA_SCALE = slice(3, 4)
_CAMERA_OFFSET = slice(4, 6)
_HAND_SCALE = slice(6, 7)
_SHAPE = slice(7, None)


def query_visibility(config: KeypointTransformerConfig) -> Tensor:
    """Returns the self-attention mask (Q, Q): whether each row's query sees each column's.

    The queries are the left hand's joints, the right hand's, the global query and, with objects,
    the rotation hypotheses and the position. A joint's query sees those of its own finger.
    """
    joints = torch.tensor(QUERIED_JOINTS[config.representation])
    finger = (joints + 3) // 4  # 0 for the wrist, and 1 to 5 from the thumb
    groups_per_hand = 6
    groups = torch.cat([finger, finger + groups_per_hand, torch.tensor([2 * groups_per_hand])])
    hand_queries = len(groups)
    count = hand_queries + (config.hypotheses + 1 if config.objects else 0)
    sees = torch.ones(count, count, dtype=torch.bool)
    sees[:hand_queries, :hand_queries] = groups[:, None] == groups
    sees[:hand_queries, hand_queries:] = config.representation == "angles"
    if config.representation == "2.5d":
        sees[[WRIST, JOINT_COUNT + WRIST]] = True
    return sees


def bone_vectors(joints: Tensor) -> Tensor:
    """Returns each joint's offset from its parent: (..., 21, C) to (..., 20, C)."""
    parents = torch.stack([joints[..., parent, :] for parent in PARENTS[1:]], -2)
    return joints[..., 1:, :] - parents


def _joints_from_bones(bones: Tensor) -> Tensor:
    """Sums bone vectors (..., 20, C) along each finger, to joints (..., 21, C) from the wrist."""
    by_finger = bones.reshape(*bones.shape[:-2], 5, 4, -1)
    joints = by_finger.cumsum(-2).flatten(-3, -2)
    wrist = torch.zeros_like(joints[..., :1, :])
    return torch.cat([wrist, joints], -2)


def _angle_slots() -> list[int]:
    """Returns where each of the hand model's angles is, among one hand's flattened outputs."""
    queried = [JOINT_NAMES[joint] for joint in QUERIED_JOINTS["angles"]]
    slots = []
    for name in ANGLE_NAMES:
        joint, kind = name.rsplit("_", 1)
        if joint in queried:
            slots.append(_OUTPUT_SIZES["angles"] * queried.index(joint) + _ANGLE_KINDS.index(kind))
        else:
            slots.append(_PALM_ARCH_SLOT)
    return slots


class _PosedHands(nn.Module):
    """The `angles` representation: poses our hand model, where the paper poses MANO."""

    slots: Tensor
    limits: Tensor
    mirrors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.hand = SkinnedHand(load_hand_model(), vertices=np.zeros(0, int))
        self.register_buffer("slots", torch.tensor(_angle_slots()), persistent=False)
        mirrors = np.array([[MIRROR[side]] for side in SIDES])
        register_constants(self, limits=np.array([LOWER, UPPER]), mirrors=mirrors)

    def forward(self, outputs: Tensor, shape: Tensor, scale: Tensor) -> Fields:
        """Takes the joint queries' outputs (layers, B, 2, queries, 7). Both hands share a shape."""
        lower, upper = self.limits
        shares = outputs.flatten(-2).index_select(-1, self.slots).sigmoid()
        angles = lower + (upper - lower) * shares
        shapes = torch.stack([shape, shape], 2)
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
            joints = self.hand(angles.flatten(0, 2), shapes.flatten(0, 2))
        joints = joints.view(*angles.shape[:3], JOINT_COUNT, 3)
        joints = joints * self.mirrors * scale[..., None, None]
        wrist_rotations = gram_schmidt(outputs[..., WRIST, :])
        return {"angles": angles, "shape": shape, "relative": rotated(wrist_rotations, joints)}


class PublishedReadout(nn.Module):
    """Decodes tokens with learned queries, in the order that `query_visibility` gives."""

    self_bias: Tensor
    is_rotation_query: Tensor

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        sees = query_visibility(config)
        count = len(sees)
        self.joint_queries = 2 * len(QUERIED_JOINTS[config.representation])
        self.queries = learned_queries(count, width)
        self.norm = nn.LayerNorm(width)
        if config.architecture == "cnn_sa":  # This baseline has an MLP in place of the decoder.
            self.from_pool = mlp(width, config.feed_forward, count * width)
        else:
            self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
            xavier_uniform(self.layers)

        hidden = (width, width, width)
        self.joint_head = mlp(*hidden, _OUTPUT_SIZES[config.representation])
        self.posed = _PosedHands() if config.representation == "angles" else None
        self.global_head = mlp(*hidden, _SHAPE.start + load_hand_model().shape_count)
        if config.objects:
            self.rotation_head = mlp(*hidden, ROTATION_SIZE + 1)  # and a score
            self.offset_head = mlp(*hidden, 6)  # from the right wrist, and from the left

        is_rotation_query = torch.zeros(count, 1)
        is_rotation_query[self.joint_queries + 1 : -1] = 1
        self.register_buffer("self_bias", MASKED * ~sees, persistent=False)
        self.register_buffer("is_rotation_query", is_rotation_query, persistent=False)

    def forward(
        self, features: Tensor, tokens: Tokens, bias: Tensor | None
    ) -> tuple[Fields, Tensor | None]:
        """Returns the fields of every layer, and the first layer's cross-attention."""
        embedding = self.queries.view(len(self.self_bias), -1)
        if self.config.architecture == "cnn_sa":
            pooled = self.from_pool(features.mean(1)).view(1, -1, *embedding.shape)
            return self._decode(self.norm(pooled + embedding)), None

        if self.config.objects and self.config.architecture == "keypoints":
            hands_hidden = self._hide_hands_from_rotation_queries(tokens)
            bias = hands_hidden if bias is None else hands_hidden + bias
        x = embedding.new_zeros(len(features), *embedding.shape)
        states, attention = [], []
        for layer in self.layers.children():
            assert isinstance(layer, DecoderLayer)
            x, weights = layer.attend(x, embedding, features, self.self_bias, bias)
            x = layer.feed_forward(x)
            states.append(x)
            attention.append(weights)
        return self._decode(self.norm(torch.stack(states))), attention[0]

    def _hide_hands_from_rotation_queries(self, tokens: Tokens) -> Tensor:
        """Returns the bias that keeps rotation queries to the object's tokens, if there are any."""
        real = tokens.keypoints.real
        is_hand = (torch.arange(real.shape[1], device=real.device) < tokens.hand_count).float()
        has_object = real[:, tokens.hand_count :].amax(1)[:, None, None, None]
        return MASKED * has_object * self.is_rotation_query * is_hand

    def _decode(self, states: Tensor) -> Fields:
        """Turns the queries' states (layers, B, Q, width) into fields."""
        count = self.joint_queries
        joint_outputs = self.joint_head(states[:, :, :count]).float()
        joint_outputs = joint_outputs.reshape(*states.shape[:2], 2, count // 2, -1)
        global_outputs = self.global_head(states[:, :, count]).float()
        pixels_per_m = _TYPICAL_PIXELS_PER_M * global_outputs[..., _CAMERA_SCALE].exp()
        origin_pixel = BINS / 2 + BINS / 4 * global_outputs[..., _CAMERA_OFFSET]
        fields = {
            "translation": _TYPICAL_OFFSET_M * global_outputs[..., _TRANSLATION],
            "camera": torch.cat([pixels_per_m, origin_pixel], -1),  # weak perspective
        }

        # Each representation gives `relative`: the joints from their own wrist, in metres.
        if self.posed is not None:
            hand_scale = 1 + 0.1 * global_outputs[..., _HAND_SCALE]
            fields |= self.posed(joint_outputs, global_outputs[..., _SHAPE], hand_scale)
        elif self.config.representation == "bones":
            fields["relative"] = _joints_from_bones(_TYPICAL_BONE_M * joint_outputs)
        else:
            fields |= _decode_bins(joint_outputs, pixels_per_m.detach())

        if self.config.objects:
            hypotheses = self.rotation_head(states[:, :, count + 1 : -1]).float()
            offsets = _TYPICAL_OFFSET_M * self.offset_head(states[:, :, -1]).float()
            fields["object_rotations"] = gram_schmidt(hypotheses)
            fields["object_scores"] = hypotheses[..., ROTATION_SIZE]
            fields["object_position"] = offsets[..., :3]
            fields["object_from_left"] = offsets[..., 3:]
        return fields


def _decode_bins(outputs: Tensor, pixels_per_m: Tensor) -> Fields:
    """The 2.5D representation: 1D heatmaps of each joint's u, v, and depth from its parent."""
    bins = outputs.reshape(*outputs.shape[:-1], 3, BINS)
    peaks = bins.argmax(-1).float()
    pixels = peaks[..., :2]
    wrist_pixels = pixels[..., :1, :]
    xy = (pixels - wrist_pixels) / pixels_per_m[:, :, None, None]
    bone_depths = (peaks[..., 1:, 2:] / (BINS / 2) - 1) * DEPTH_RANGE_M
    relative = torch.cat([xy, _joints_from_bones(bone_depths)], -1)
    return {"bins": bins, "pixels": pixels, "relative": relative}


def placed_hands(fields: Fields, has_both: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the joints (layers, B, 2, 21, 3) from the right wrist, and their pixels.

    `has_both` (B,) is 0 for a lone hand, whose wrist stays at the origin.
    """
    left_wrist = fields["translation"] * has_both[:, None]
    wrists = torch.stack([left_wrist, torch.zeros_like(left_wrist)], 2)
    joints = fields["relative"] + wrists[:, :, :, None]
    if "pixels" in fields:
        return joints, fields["pixels"]
    camera = fields["camera"][:, :, None, None]
    pixels_per_m, origin_pixel = camera[..., :1], camera[..., 1:]
    return joints, pixels_per_m * joints[..., :2] + origin_pixel
