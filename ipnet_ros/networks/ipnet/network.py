"""IPNet: the image network, the point stages and the heads, put together."""

from typing import NamedTuple

from torch import Tensor, nn

from ipnet_ros.networks.ipnet.backbone import make_backbone
from ipnet_ros.networks.ipnet.cloud import CellChoice, Cloud, Projection
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.networks.ipnet.heads import Heads, verdict_names
from ipnet_ros.networks.ipnet.mesh import Mesh
from ipnet_ros.networks.ipnet.stage import Estimate, Stage
from ipnet_ros.networks.ipnet.votes import VoteHead, Votes, decode
from ipnet_ros.networks.unet import STRIDE


class Prediction(NamedTuple):
    """The network's outputs, and all else that its losses need."""

    outputs: dict[str, Tensor]
    votes: list[Votes]  # the image network's, then each stage's
    meshes: list[Mesh]  # of the stages that have the hand model
    cells: Cloud  # every cell of the image network's feature map
    claims: Tensor | None  # with grid points: how near each cell says it is to a joint


class IPNet(nn.Module):
    """Maps crops (B, 4, S, S) of x, y, z and a foreground mask to one right hand each.

    `joints` (B, J, 3) and their expected `errors` (B, J) are in cube space. `presence`, `is_right`,
    `holding` and `touching` (B,) are log odds.
    """

    def __init__(self, config: IPNetConfig, pretrained_backbone: bool = False) -> None:
        super().__init__()
        self.config = config
        self.OUTPUTS = ("joints", "errors", *verdict_names(config))
        self.backbone = make_backbone(config, pretrained_backbone)
        self.pixel_votes = VoteHead(config.image_width, config.joints.count, initial_std=0.001)
        self.choice = CellChoice(config) if config.grid_points else None
        self.projection = None if config.grid_points else Projection(config)
        self.stages = nn.ModuleList(Stage(config, index) for index in range(config.stages))
        joint_width = config.width if config.stages else config.image_width
        self.heads = Heads(config, joint_width, self.backbone.deepest_width)

    def forward(self, crop: Tensor) -> dict[str, Tensor]:
        return self.predict(crop).outputs

    def predict(self, crop: Tensor) -> Prediction:
        """Runs the network, and keeps each step's votes and mesh."""
        maps, deepest = self.backbone(crop[:, 2:3] if self.config.depth_only else crop)
        middles = slice(STRIDE // 2, None, STRIDE)
        grid = crop[:, :, middles, middles].flatten(2).contiguous()
        cells = Cloud(grid[:, :3], grid[:, 3:], maps.flatten(2).transpose(1, 2))
        voters, claims = (cells, None) if self.choice is None else self.choice(cells)
        code, logits = self.pixel_votes(voters.features)
        votes = [decode(code, logits, voters.positions, voters.valid, self.config.reach)]
        meshes = []

        if self.stages:
            if self.projection is not None:
                voters, logits = self.projection(crop, voters.features, votes[0])
            estimate = Estimate(votes[0].joints.detach(), voters, logits.detach())
            for index, stage in enumerate(self.stages):
                estimate, stage_votes, anchor_features = stage(estimate)
                votes.append(stage_votes)
                if index in self.config.hand_model_stages and estimate.mesh is not None:
                    meshes.append(estimate.mesh)
            joint_features = anchor_features + votes[-1].weights.detach() @ estimate.cloud.features
        else:
            joint_features = votes[0].weights.detach() @ voters.features

        # The paper has no heads, so without verdicts the error head must not shape the features.
        if not self.config.verdicts:
            joint_features = joint_features.detach()
            deepest = deepest.detach()
        from_heads = self.heads(votes[0], votes[-1], joint_features, deepest)
        outputs = {"joints": votes[-1].joints, **from_heads}
        return Prediction(outputs, votes, meshes, cells, claims)
