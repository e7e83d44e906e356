"""What IPNet says about its own answer: whether it is a hand, which one, and each joint's error."""

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import Votes
from ipnet_ros.networks.layers import Embed, embedded_sum

JOINT_SUMMARY_WIDTH = 8
VERDICT_WIDTH = 128
ERROR_WIDTH = 32
VOTE_STATISTICS = 6
TYPICAL_ERROR = 0.1  # in cube space


@torch.no_grad()
def vote_statistics(first: Votes, last: Votes) -> Tensor:
    """Returns signs of doubt (B, J, 6) about each joint, from the first and the last votes.

    They are how far each set of votes spreads, how far the joint moved between them, how close
    each set's voters are to it, and the largest weight of a first vote.
    """
    moved = (last.joints - first.joints).square().sum(-1).sqrt()
    lengths = torch.stack([first.spread(), last.spread(), moved], -1)
    log_lengths = (lengths + 0.01).log()
    closeness = [(votes.code.closeness[:, 0] * votes.weights).sum(-1) for votes in (first, last)]
    support = torch.stack([*closeness, first.weights.amax(-1)], -1)
    return torch.cat([log_lengths, support], -1).detach()


def verdict_names(config: IPNetConfig) -> tuple[str, ...]:
    """The outputs that are log odds about the whole hand."""
    return ("presence", "is_right", *config.optional_verdicts)


class Heads(nn.Module):
    """Gives the verdicts' log odds (B,), and the joints' expected `errors` (B, J) in cube space."""

    def __init__(self, config: IPNetConfig, joint_width: int, image_width: int) -> None:
        super().__init__()
        joint_count = config.joints.count
        self._verdict_names = verdict_names(config)
        self.summary = Embed(joint_width, JOINT_SUMMARY_WIDTH)
        self.from_joints = Embed(joint_count * JOINT_SUMMARY_WIDTH, VERDICT_WIDTH)
        self.from_geometry = Embed(joint_count * (3 + VOTE_STATISTICS), VERDICT_WIDTH)
        self.from_image = Embed(image_width, VERDICT_WIDTH)
        self.mix = Embed(VERDICT_WIDTH, VERDICT_WIDTH)
        self.verdict_head = nn.Linear(VERDICT_WIDTH, len(self._verdict_names))

        self.error_from_joint = Embed(joint_width, ERROR_WIDTH)
        self.error_from_evidence = Embed(VOTE_STATISTICS, ERROR_WIDTH)
        self.error_from_hand = nn.Linear(VERDICT_WIDTH, ERROR_WIDTH)
        self.error_bias = nn.Parameter(torch.zeros(joint_count * ERROR_WIDTH))
        self.error_head = nn.Linear(ERROR_WIDTH, 1)

    def forward(
        self, first: Votes, last: Votes, joint_features: Tensor, deepest: Tensor
    ) -> dict[str, Tensor]:
        """`joint_features` are (B, J, C), and `deepest` is the image network's coarsest map."""
        statistics = vote_statistics(first, last)
        geometry = torch.cat([last.joints.detach(), statistics], -1)
        hand_features = embedded_sum(
            (self.from_joints, self.summary(joint_features).flatten(1)),
            (self.from_geometry, geometry.flatten(1)),
            (self.from_image, deepest.mean((2, 3))),
        ).relu()
        hand_features = hand_features + self.mix(hand_features).relu()
        logits = self.verdict_head(hand_features).float()

        error_features = embedded_sum(
            (self.error_from_joint, joint_features.detach()),
            (self.error_from_evidence, statistics),
        )
        error_features = error_features + self.error_from_hand(hand_features)[:, None]
        error_features = (error_features + self.error_bias.view(-1, ERROR_WIDTH)).relu()
        errors = TYPICAL_ERROR * self.error_head(error_features).float().squeeze(-1).exp()
        verdicts = {name: logits[:, n] for n, name in enumerate(self._verdict_names)}
        return {"errors": errors, **verdicts}
