"""The Keypoint Transformer: backbone, keypoint tokens, encoder and readout, put together."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ipnet_ros.networks.keypoint_transformer.backbone import make_pyramid
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.object_boxes import ObjectBoxes
from ipnet_ros.networks.keypoint_transformer.points import (
    JOINTS,
    PRESENCE_SIZE,
    Fields,
    PointReadout,
)
from ipnet_ros.networks.keypoint_transformer.published import BINS, PublishedReadout, placed_hands
from ipnet_ros.networks.keypoint_transformer.tokens import (
    CellTokens,
    Guide,
    KeypointEdit,
    KeypointTokens,
    Tokens,
)
from ipnet_ros.networks.keypoint_transformer.transformer import (
    MASKED,
    EncoderLayer,
    mlp,
    xavier_uniform,
)
from ipnet_ros.objects.models import OBJECT_NAMES

# Each token is classified as one of the two hands' joints, or as one of these.
BACKGROUND = JOINTS
OBJECT = JOINTS + 1
_OBJECT_OUTPUTS = ("object_rotations", "object_scores", "object_position")
_OBJECT_EMBEDDING_GAIN = 4


class Prediction(NamedTuple):
    """The network's outputs, and all else that its losses need."""

    outputs: dict[str, Tensor]
    fields: Fields  # from the readout
    tokens: Tokens
    classes: Tensor | None  # (encoder layers, B, K, classes) logits of what each token is
    attention: Tensor | None  # (B, heads, queries, K), of the first decoder layer
    boxes: ObjectBoxes


class KeypointTransformer(nn.Module):
    """Maps a crop to the joints of two hands, and the pose of an object.

    The input (B, channels + 1, S, S) has one extra plane, filled with the number of the object to
    look for (0 for none). `joints` (B, 2, 21, 3) are left, then right, in metres along the crop's
    axes: from its centre with the `points` representation, and otherwise from the right wrist.
    `presence` (B, 4) is the log odds of a left hand, a right hand, any hand, and the object.
    """

    def __init__(
        self, config: KeypointTransformerConfig, pretrained_backbone: bool = False
    ) -> None:
        super().__init__()
        self.config = config
        width = config.width
        is_points = config.representation == "points"
        has_keypoints = config.architecture == "keypoints"
        self._object_outputs = _OBJECT_OUTPUTS if config.objects else ()
        hand_outputs = ("joints", "errors" if is_points else "pixels", "presence")
        self.OUTPUTS = (*hand_outputs, *self._object_outputs)

        self.backbone = make_pyramid(config, pretrained_backbone)
        tokeniser = KeypointTokens if has_keypoints else CellTokens
        self.tokens = tokeniser(config, self.backbone.widths)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.norm = nn.LayerNorm(width)
        class_layers = 1 if is_points else 4
        class_count = 1 + (OBJECT if config.objects else BACKGROUND)
        self.class_head = mlp(*[width] * class_layers, class_count) if has_keypoints else None
        self.readout = PointReadout(config) if is_points else PublishedReadout(config)

        # Only our variant is told which object it sees. The paper's has presence from the backbone.
        self.identity = None
        self.presence_head = None
        if not is_points:
            self.presence_head = mlp(self.backbone.deepest_width, 2 * width, PRESENCE_SIZE)
        elif config.objects:
            self.identity = nn.Linear(len(OBJECT_NAMES), width, bias=False)
        self.boxes = ObjectBoxes()
        if not config.pre_norm:
            xavier_uniform(self.encoder)

    def forward(self, crop: Tensor, edit: KeypointEdit | None = None) -> dict[str, Tensor]:
        image = crop[:, :-1]
        object_number = crop[:, -1, 0, 0]
        return self.predict(image, object_number, edit=edit).outputs

    def predict(
        self,
        crop: Tensor,
        object_number: Tensor,
        guide: Guide | None = None,
        edit: KeypointEdit | None = None,
    ) -> Prediction:
        """Runs the network on crops (B, channels, S, S), with an object's number (B,) for each.

        `edit` may change the hands' keypoints before their features are sampled.
        """
        levels, deepest = self.backbone(crop)
        tokens: Tokens = self.tokens(crop, levels, guide, edit)
        padding_bias = None
        if self.config.padded:
            padding_bias = (MASKED * (1 - tokens.keypoints.real))[:, None, None]

        x = tokens.features
        if self.identity is not None:
            embedding = self.identity(_OBJECT_EMBEDDING_GAIN * _one_hot(object_number))
            hand_tokens, object_tokens = x[:, : tokens.hand_count], x[:, tokens.hand_count :]
            x = torch.cat([hand_tokens, object_tokens + embedding[:, None]], 1)
        encoded = []
        for layer in self.encoder:
            x = layer(x, padding_bias)
            encoded.append(self.norm(x))
        classes = None if self.class_head is None else self.class_head(torch.stack(encoded))

        fields, attention = self.readout(encoded[-1], tokens, padding_bias)
        outputs = self._hand_outputs(fields, deepest)
        outputs |= {name: fields[name][-1] for name in self._object_outputs}
        return Prediction(outputs, fields, tokens, classes, attention, self.boxes)

    def _hand_outputs(self, fields: Fields, deepest: Tensor) -> dict[str, Tensor]:
        """Returns the last decoder layer's hands. `pixels` run from -1 to 1 across the crop."""
        if self.presence_head is None:
            return {
                "joints": fields["joints"][-1],
                "errors": fields["errors"],
                "presence": fields["presence"],
            }
        presence = self.presence_head(deepest.mean((2, 3))).float()
        has_both = (presence[:, :2].amin(1) > 0).float()
        joints, pixels = placed_hands(fields, has_both)
        return {
            "joints": joints[-1],
            "pixels": (2 * pixels[-1] + 1) / BINS - 1,
            "presence": presence,
        }


def _one_hot(object_number: Tensor) -> Tensor:
    """Returns (B, objects) for numbers (B,) that count from 1. Number 0 gives all zeros."""
    count = len(OBJECT_NAMES)
    numbers = torch.arange(1, count + 1, device=object_number.device, dtype=torch.float32)
    return (object_number[:, None] == numbers).float()
