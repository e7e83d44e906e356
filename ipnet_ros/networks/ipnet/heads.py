"""What the network says about its own answer: is it a hand, which one, and how far off is each joint."""

import torch
from torch import Tensor, nn

from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.votes import Votes
from ipnet_ros.networks.layers import Embed, embedded_sum

JOINT_SUMMARY, VERDICT_WIDTH, ERROR_WIDTH = 8, 128, 32
EVIDENCE = 6
TYPICAL_ERROR = 0.1


@torch.no_grad()
def evidence_of_doubt(first: Votes, last: Votes) -> Tensor:
    """(B, J, EVIDENCE), without gradient: how much the votes disagree, and how far they come from."""
    moved = (last.joints - first.joints).square().sum(-1).sqrt()
    lengths = (torch.stack([first.spread(), last.spread(), moved], -1) + 0.01).log()
    closeness = [(votes.code.closeness[:, 0] * votes.weights).sum(-1) for votes in (first, last)]
    return torch.cat([lengths, torch.stack([*closeness, first.weights.amax(-1)], -1)], -1).detach()


def verdict_names(config: IPNetConfig) -> tuple[str, ...]:
    """The outputs that are log odds about the whole hand."""
    return ("presence", "is_right", "holding") if config.holding else ("presence", "is_right")


class Heads(nn.Module):
    def __init__(self, config: IPNetConfig, joint_width: int, image_width: int) -> None:
        super().__init__()
        joint_count = config.joints.count
        self._verdict_names = verdict_names(config)
        self.summary = Embed(joint_width, JOINT_SUMMARY)
        self.from_joints = Embed(joint_count * JOINT_SUMMARY, VERDICT_WIDTH)
        self.from_geometry = Embed(joint_count * (3 + EVIDENCE), VERDICT_WIDTH)
        self.from_image = Embed(image_width, VERDICT_WIDTH)
        self.mix = Embed(VERDICT_WIDTH, VERDICT_WIDTH)
        self.verdict_head = nn.Linear(VERDICT_WIDTH, len(self._verdict_names))

        self.error_from_joint = Embed(joint_width, ERROR_WIDTH)
        self.error_from_evidence = Embed(EVIDENCE, ERROR_WIDTH)
        self.error_from_hand = nn.Linear(VERDICT_WIDTH, ERROR_WIDTH)
        self.error_bias = nn.Parameter(torch.zeros(joint_count * ERROR_WIDTH))
        self.error_head = nn.Linear(ERROR_WIDTH, 1)

    def forward(
        self, first: Votes, last: Votes, joint_features: Tensor, deepest: Tensor
    ) -> dict[str, Tensor]:
        evidence = evidence_of_doubt(first, last)
        geometry = torch.cat([last.joints.detach(), evidence], -1)
        hand = embedded_sum(
            (self.from_joints, self.summary(joint_features).flatten(1)),
            (self.from_geometry, geometry.flatten(1)),
            (self.from_image, deepest.mean((2, 3))),
        ).relu()
        hand = hand + self.mix(hand).relu()
        verdicts = self.verdict_head(hand).float()

        doubt = (
            embedded_sum(
                (self.error_from_joint, joint_features.detach()),
                (self.error_from_evidence, evidence),
            )
            + self.error_from_hand(hand)[:, None]
            + self.error_bias.view(-1, ERROR_WIDTH)
        ).relu()
        errors = TYPICAL_ERROR * self.error_head(doubt).float().squeeze(-1).exp()
        return {"errors": errors} | {
            name: verdicts[:, n] for n, name in enumerate(self._verdict_names)
        }
