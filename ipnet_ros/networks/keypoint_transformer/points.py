"""The read-out for depth: every query is a point in the crop, which tokens vote for and each layer then moves."""

import torch
from torch import Tensor, nn

from ipnet_ros.camera.pair_crop import PAIR_HALF_M
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.rotations import gram_schmidt
from ipnet_ros.networks.keypoint_transformer.tokens import POINT_CODE, Tokens, point_code
from ipnet_ros.networks.keypoint_transformer.transformer import DecoderLayer, learned_queries, mlp

JOINTS = 2 * JOINT_COUNT
_TYPICAL_ERROR_M = 0.02
# In cube space: the usual length of a vote, and of a layer's correction.
_VOTE, _STEP = 0.25, 0.05
Fields = dict[str, Tensor]


def by_axis(points: Tensor) -> Tensor:
    """(B, N, C) as (B, C, N). All that is computed from a mere view would keep its slow order in memory."""
    return points.transpose(1, 2).contiguous()


class _Refinement(nn.Module):
    """A decoder layer whose heads each prefer tokens within some reach, and report where those lie."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        self.layer, self.norm = DecoderLayer(config), nn.LayerNorm(config.width)
        self.place = nn.Linear(POINT_CODE + 3, config.width)
        self.surroundings = nn.Linear(3 * config.heads, config.width)
        self.log_falloff = nn.Parameter(torch.linspace(0.0, 3.5, config.heads))
        self.step_head = nn.Linear(config.width, 3)
        nn.init.zeros_(self.step_head.weight)
        nn.init.zeros_(self.step_head.bias)

    def forward(
        self,
        x: Tensor,
        identity: Tensor,
        anchors: Tensor,
        tokens: Tensor,
        points: Tensor,
        bias: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        x = x + self.place(torch.cat([point_code(anchors), 4 * anchors], -1))
        offsets = by_axis(anchors)[..., None] - by_axis(points)[:, :, None]
        nearness = (offsets * offsets).sum(1, keepdim=True).sqrt() * -self.log_falloff.exp()[
            :, None, None
        ]
        x, weights = self.layer.look(
            x, identity, tokens, None, nearness if bias is None else nearness + bias
        )
        towards = (weights @ points[:, None] - anchors[:, None]).transpose(1, 2).flatten(2)
        x = self.layer.own.digest(x + self.surroundings((8 * towards).clamp(-4, 4)))
        return x, anchors + _STEP * self.step_head(self.norm(x)).float(), weights


class PointReadout(nn.Module):
    """Queries: the left hand's joints, the right hand's, and the object's centre once for each rotation offered."""

    def __init__(self, config: KeypointTransformerConfig) -> None:
        super().__init__()
        width, self.objects = config.width, config.objects
        self.count = JOINTS + config.objects * config.hypotheses
        self.queries = learned_queries(self.count, width)
        self.vote_mix = nn.Linear(width, width)
        self.vote_head = nn.Linear(width, 4 * self.count)
        nn.init.normal_(self.vote_head.weight, std=0.01)
        self.layers = nn.ModuleList(_Refinement(config) for _ in range(config.decoder_layers))
        self.norm = nn.LayerNorm(width)
        self.error_head = mlp(width, width // 2, 1)
        self.presence_head = mlp((2 + config.objects) * width, width, 4)
        if config.objects:
            self.axis_head = nn.Linear(width, 9)
            self.rotation_mix = mlp(width, 2 * width, width)
            self.rotation_head = nn.Linear(width, 7)

    def forward(
        self, features: Tensor, tokens: Tokens, bias: Tensor | None
    ) -> tuple[Fields, Tensor]:
        """The fields, in metres, and the first layer's cross-attention."""
        assert tokens.points is not None
        ballots = by_axis(self.vote_head(features + self.vote_mix(features).relu())).float()
        ballots = ballots.reshape(len(features), 4, self.count, -1)
        votes = by_axis(tokens.points)[:, :, None] + _VOTE * ballots[:, :3]
        shares = (3 * ballots[:, 3] if bias is None else 3 * ballots[:, 3] + bias[:, 0]).softmax(-1)
        stages, attention = [(votes * shares[:, None]).sum(-1).transpose(1, 2)], []

        identity = self.queries.view(self.count, -1)
        x = shares @ features + 0.5 * identity
        for layer in self.layers:
            x, anchors, weights = layer(
                x, identity, stages[-1].detach(), features, tokens.points, bias
            )
            stages.append(anchors)
            attention.append(weights)
        x, places = self.norm(x), PAIR_HALF_M * torch.stack(stages)

        parts = [part.mean(1) for part in x.split(JOINT_COUNT, 1)[:2]]
        errors = _TYPICAL_ERROR_M * self.error_head(x[:, :JOINTS]).float().clamp(-3, 3).exp()
        fields = {
            "joints": places[:, :, :JOINTS].reshape(len(stages), -1, 2, JOINT_COUNT, 3),
            "errors": errors.view(-1, 2, JOINT_COUNT),
            "votes": PAIR_HALF_M * votes,
        }
        if self.objects:
            parts.append(x[:, JOINTS:].mean(1))
            offers = self.rotation_head(x[:, JOINTS:] + self.rotation_mix(x[:, JOINTS:])).float()[
                None
            ]
            fields |= {
                "object_position": places[:, :, JOINTS:].mean(2),
                "object_rotations": gram_schmidt(offers),
                "object_scores": offers[..., 6],
                "object_axes": self.axis_head(features[:, tokens.hand_count :]).float(),
            }
        return fields | {"presence": self.presence_head(torch.cat(parts, 1)).float()}, attention[0]
