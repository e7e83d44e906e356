"""Our readout for depth, which gives absolute 3D points.

Every query is a point in the crop. Tokens vote for its place, and each decoder layer refines it.
"""

import torch
from torch import Tensor, nn

from ipnet_ros.camera.pair_crop import PAIR_HALF_M
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.rotations import ROTATION_SIZE, gram_schmidt
from ipnet_ros.networks.keypoint_transformer.tokens import POINT_CODE, Tokens, point_code
from ipnet_ros.networks.keypoint_transformer.transformer import DecoderLayer, learned_queries, mlp

JOINTS = 2 * JOINT_COUNT  # of both hands
PRESENCE_SIZE = 4  # logits: a left hand, a right hand, any hand, the object
# Each head's output is scaled to its usual size, so that training starts near the right range.
_TYPICAL_ERROR_M = 0.02
_TYPICAL_VOTE = 0.25  # cube space
_TYPICAL_STEP = 0.05  # cube space
_VOTE_LOGIT_GAIN = 3
_VOTE_SIZE = 4  # an offset and a logit

Fields = dict[str, Tensor]  # all that a readout predicts, by name


def by_axis(points: Tensor) -> Tensor:
    """Copies (B, N, C) to (B, C, N). Results computed from a view would keep its slow layout."""
    return points.transpose(1, 2).contiguous()


class _Refinement(nn.Module):
    """A decoder layer that moves each query's point, its anchor.

    Each head attends mostly to the tokens within its own learned distance of the anchor. The query
    is told where those tokens lie, as well as what they hold.
    """

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.layer = DecoderLayer(config)
        self.norm = nn.LayerNorm(config.width)
        self.place = nn.Linear(POINT_CODE + 3, config.width)
        self.surroundings = nn.Linear(3 * config.heads, config.width)
        self.log_falloff = nn.Parameter(torch.linspace(0.0, 3.5, config.heads))
        self.step_head = nn.Linear(config.width, 3)
        nn.init.zeros_(self.step_head.weight)
        nn.init.zeros_(self.step_head.bias)

    def forward(
        self,
        x: Tensor,
        embedding: Tensor,
        anchors: Tensor,
        tokens: Tensor,
        points: Tensor,
        bias: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the new states (B, Q, width), the new anchors (B, Q, 3) and the attention.

        `points` (B, K, 3) are where the `tokens` lie. Points and anchors are in cube space.
        """
        x = x + self.place(torch.cat([point_code(anchors), 4 * anchors], -1))
        offsets = by_axis(anchors)[..., None] - by_axis(points)[:, :, None]  # (B, 3, Q, K)
        distances = (offsets * offsets).sum(1, keepdim=True).sqrt()
        cross_bias = distances * -self.log_falloff.exp()[:, None, None]
        if bias is not None:
            cross_bias = cross_bias + bias
        x, weights = self.layer.attend(x, embedding, tokens, None, cross_bias)

        attended_points = weights @ points[:, None]  # (B, heads, Q, 3)
        to_attended = (attended_points - anchors[:, None]).transpose(1, 2).flatten(2)
        x = x + self.surroundings((8 * to_attended).clamp(-4, 4))
        x = self.layer.feed_forward(x)
        step = _TYPICAL_STEP * self.step_head(self.norm(x)).float()
        return x, anchors + step, weights


class PointReadout(nn.Module):
    """Decodes tokens into 3D points.

    The queries are the left hand's joints, the right hand's, and then the object's centre, once for
    each hypothesis of its rotation.
    """

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        width = config.width
        self.objects = config.objects
        self.count = JOINTS + (config.hypotheses if config.objects else 0)
        self.queries = learned_queries(self.count, width)
        self.vote_mix = nn.Linear(width, width)
        self.vote_head = nn.Linear(width, _VOTE_SIZE * self.count)
        nn.init.normal_(self.vote_head.weight, std=0.01)
        self.layers = nn.ModuleList(_Refinement(config) for _ in range(config.decoder_layers))
        self.norm = nn.LayerNorm(width)
        self.error_head = mlp(width, width // 2, 1)
        query_groups = 3 if config.objects else 2
        self.presence_head = mlp(query_groups * width, width, PRESENCE_SIZE)
        if config.objects:
            self.axis_head = nn.Linear(width, 9)
            self.rotation_mix = mlp(width, 2 * width, width)
            self.rotation_head = nn.Linear(width, ROTATION_SIZE + 1)  # and a score

    def forward(
        self, features: Tensor, tokens: Tokens, bias: Tensor | None
    ) -> tuple[Fields, Tensor]:
        """Returns the fields, with lengths in metres, and the first layer's cross-attention.

        `joints` (stages, B, 2, 21, 3) holds the voted joints, then those after each layer.
        """
        assert tokens.points is not None
        votes, vote_weights = self._vote(features, tokens.points, bias)
        anchors = (votes * vote_weights[:, None]).sum(-1).transpose(1, 2)

        embedding = self.queries.view(self.count, -1)
        x = vote_weights @ features + 0.5 * embedding
        stages = [anchors]
        attention = []
        for layer in self.layers:
            x, anchors, weights = layer(
                x, embedding, anchors.detach(), features, tokens.points, bias
            )
            stages.append(anchors)
            attention.append(weights)
        x = self.norm(x)
        points_m = PAIR_HALF_M * torch.stack(stages)

        left, right = x.split(JOINT_COUNT, 1)[:2]
        group_means = [left.mean(1), right.mean(1)]
        log_errors = self.error_head(x[:, :JOINTS]).float().clamp(-3, 3)
        fields = {
            "joints": points_m[:, :, :JOINTS].reshape(len(stages), -1, 2, JOINT_COUNT, 3),
            "errors": (_TYPICAL_ERROR_M * log_errors.exp()).view(-1, 2, JOINT_COUNT),
            "votes": PAIR_HALF_M * votes,
        }
        if self.objects:
            group_means.append(x[:, JOINTS:].mean(1))
            mixed = x[:, JOINTS:] + self.rotation_mix(x[:, JOINTS:])
            hypotheses = self.rotation_head(mixed).float()[None]
            fields["object_position"] = points_m[:, :, JOINTS:].mean(2)
            fields["object_rotations"] = gram_schmidt(hypotheses)
            fields["object_scores"] = hypotheses[..., ROTATION_SIZE]
            # For training only: each object token's guess at z z^T, for the object's z axis.
            fields["object_axes"] = self.axis_head(features[:, tokens.hand_count :]).float()
        fields["presence"] = self.presence_head(torch.cat(group_means, 1)).float()
        return fields, attention[0]

    def _vote(self, features: Tensor, points: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns where each token puts each query (B, 3, Q, K), and the weights (B, Q, K)."""
        outputs = by_axis(self.vote_head(features + self.vote_mix(features).relu())).float()
        outputs = outputs.reshape(len(features), _VOTE_SIZE, self.count, -1)
        offsets = _TYPICAL_VOTE * outputs[:, :3]
        logits = _VOTE_LOGIT_GAIN * outputs[:, 3]
        if bias is not None:
            logits = logits + bias[:, 0]
        return by_axis(points)[:, :, None] + offsets, logits.softmax(-1)
