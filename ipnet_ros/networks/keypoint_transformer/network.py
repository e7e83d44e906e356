"""The Keypoint Transformer, assembled."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.keypoint_transformer.backbone import make_pyramid
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.object_boxes import ObjectBoxes
from ipnet_ros.networks.keypoint_transformer.points import JOINTS, Fields, PointReadout
from ipnet_ros.networks.keypoint_transformer.published import BINS, PublishedReadout, placed_hands
from ipnet_ros.networks.keypoint_transformer.tokens import (
    CellTokens,
    Guide,
    KeypointEdit,
    KeypointTokens,
    Tokens,
)
from ipnet_ros.networks.keypoint_transformer.transformer import (
    UNSEEN,
    EncoderLayer,
    mlp,
    xavier_uniform,
)
from ipnet_ros.objects.models import OBJECT_NAMES

# Association classes below these are the joints.
BACKGROUND, OBJECT = JOINTS, JOINTS + 1
_OBJECT_OUTPUTS = ("object_rotations", "object_scores", "object_position")


class Prediction(NamedTuple):
    outputs: dict[str, Tensor]
    fields: Fields
    tokens: Tokens
    classes: Tensor | None  # (encoder layers, B, K, classes)
    attention: Tensor | None  # (B, heads, queries, K), of the first decoder layer
    boxes: ObjectBoxes


class KeypointTransformer(nn.Module):
    """A crop with one more plane, which holds the object's number (0 for none), to two hands and that object.

    Hands are left, then right. Lengths are in metres along the crop's axes, from its centre with the points
    representation and otherwise from the right wrist. `presence` is the log odds of a left hand, a right hand,
    any hand and the object.
    """

    def __init__(
        self, config: KeypointTransformerConfig, pretrained_backbone: bool = False
    ) -> None:
        super().__init__()
        self.config, width, is_points = config, config.width, config.representation == "points"
        self.OUTPUTS = (
            "joints",
            "errors" if is_points else "pixels",
            "presence",
            *_OBJECT_OUTPUTS * config.objects,
        )
        self.backbone = make_pyramid(config, pretrained_backbone)
        has_keypoints = config.architecture == "keypoints"
        self.tokens = (KeypointTokens if has_keypoints else CellTokens)(
            config, self.backbone.widths
        )
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(width)
        hidden = [width] * (1 if is_points else 4)
        self.class_head = mlp(*hidden, OBJECT + config.objects) if has_keypoints else None
        self.readout = PointReadout(config) if is_points else PublishedReadout(config)
        # The paper neither tells the network which object it sees, nor passes presence through the transformer.
        self.identity = (
            nn.Linear(len(OBJECT_NAMES), width, bias=False)
            if is_points and config.objects
            else None
        )
        self.presence_head = None if is_points else mlp(self.backbone.deepest_width, 2 * width, 4)
        self.boxes = ObjectBoxes()
        if not config.pre_norm:
            xavier_uniform(self.encoder)

    def forward(self, crop: Tensor, edit: KeypointEdit | None = None) -> dict[str, Tensor]:
        return self.predict(crop[:, :-1], crop[:, -1, 0, 0], edit=edit).outputs

    def predict(
        self,
        crop: Tensor,
        object_number: Tensor,
        guide: Guide | None = None,
        edit: KeypointEdit | None = None,
    ) -> Prediction:
        """The outputs, and all that the losses need. `edit` changes the hands' keypoints before they are sampled."""
        levels, deepest = self.backbone(crop)
        tokens: Tokens = self.tokens(crop, levels, guide, edit)
        x, encoded = tokens.features, []
        bias = (UNSEEN * (1 - tokens.keypoints.real))[:, None, None] if self.config.padded else None
        if self.identity is not None:
            numbers = torch.arange(
                1, len(OBJECT_NAMES) + 1, device=crop.device, dtype=torch.float32
            )
            named = self.identity(4 * (1 - (object_number[:, None] - numbers).abs()).relu())
            x = torch.cat(
                [x[:, : tokens.hand_count], x[:, tokens.hand_count :] + named[:, None]], 1
            )
        for layer in self.encoder:
            x = layer(x, bias)
            encoded.append(self.norm(x))
        classes = None if self.class_head is None else self.class_head(torch.stack(encoded))
        fields, attention = self.readout(encoded[-1], tokens, bias)

        if self.presence_head is None:
            outputs = {
                "joints": fields["joints"][-1],
                "errors": fields["errors"],
                "presence": fields["presence"],
            }
        else:
            presence = self.presence_head(deepest.mean((2, 3))).float()
            joints, pixels = placed_hands(fields, (presence[:, :2].amin(1) > 0).float())
            outputs = {
                "joints": joints[-1],
                "pixels": (2 * pixels[-1] + 1) / BINS - 1,
                "presence": presence,
            }
        outputs |= {name: fields[name][-1] for name in _OBJECT_OUTPUTS if self.config.objects}
        return Prediction(outputs, fields, tokens, classes, attention, self.boxes)
