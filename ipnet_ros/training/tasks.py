"""Tasks for IPNet and the detector. A task gives the loop its samples, loss and figures."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.datasets.simulated import Shares
from ipnet_ros.datasets.simulated_crops import POSE_SCENE_SHARES, pose_sample
from ipnet_ros.datasets.simulated_overviews import DETECTOR_SCENE_SHARES, detector_sample
from ipnet_ros.errors import OptionError
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.networks.detector import detector_loss
from ipnet_ros.networks.detector_config import DetectorConfig
from ipnet_ros.networks.ipnet.config import OPTIONAL_VERDICTS, IPNetConfig, JointSet
from ipnet_ros.networks.ipnet.loss import (
    Batch,
    claim_loss,
    distances,
    error_loss,
    head_loss,
    paper_pose_loss,
    pose_loss,
    weighted_mean,
    whole_pose_weight,
)
from ipnet_ros.networks.ipnet.network import Prediction

EXAMPLE_INDICES = range(0, 256, 4)  # the samples on which an 8-bit graph is calibrated


class Task(Protocol):
    """All that the training loop needs to know about one kind of network."""

    def sample(self, index: int) -> dict[str, np.ndarray]:
        """An input and its labels, which depend on nothing but the index."""

    def predict(self, network: Any, batch: Batch) -> Any:
        """Runs the network, and returns whatever `score` needs."""

    def score(self, prediction: Any, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and the figures for the log."""

    def example_crops(self) -> np.ndarray | None:
        """What an 8-bit graph is calibrated on; None for a network that gets none."""


class PoseScoring(Task):
    """The part of IPNet's task that does not depend on where the samples come from."""

    def __init__(self, config: IPNetConfig, paper_loss: bool) -> None:
        self.config = config
        self.pose_loss = paper_pose_loss if paper_loss else pose_loss

    def example_crops(self) -> np.ndarray | None:
        if self.config.backbone != "unet":
            return None
        return np.array([self.sample(index)["crop"] for index in EXAMPLE_INDICES])

    def predict(self, network: Any, batch: Batch) -> Prediction:
        return network.predict(batch["crop"])

    def score(self, prediction: Prediction, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        loss_of_heads = head_loss if self.config.verdicts else error_loss
        loss = self.pose_loss(prediction, batch, self.config)
        loss = loss + claim_loss(prediction, batch) + loss_of_heads(prediction.outputs, batch)
        with torch.no_grad():
            figures = self._errors_mm(prediction, batch)
            if self.config.verdicts:
                figures |= _accuracies(prediction.outputs, batch)
        return loss, figures

    def _errors_mm(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        """The mean error of each stage and of the mesh, and the one that the network expects."""
        errors = {}
        for stage, votes in enumerate(prediction.votes):
            name = f"stage{stage}_mm" if stage else "image_mm"
            errors[name] = distances(votes.joints, batch["joints"])
        if prediction.meshes:
            errors["mesh_mm"] = distances(prediction.meshes[-1].vertices, batch["vertices"])
        errors["expected_mm"] = prediction.outputs["errors"]
        weights = whole_pose_weight(batch)
        unit_mm = self.config.cube_mm / 2
        return {name: unit_mm * weighted_mean(error, weights) for name, error in errors.items()}


class PoseTask(PoseScoring):
    """IPNet on simulated crops. `shares` says how often each kind of scene is drawn."""

    def __init__(self, config: IPNetConfig, paper_loss: bool, shares: Shares | None = None) -> None:
        super().__init__(config, paper_loss)
        self.shares = shares or POSE_SCENE_SHARES
        if config.joints != JointSet():
            raise OptionError("the simulator labels only the default 21 joints")
        if config.mano or config.half_m != CUBE_HALF_M:
            raise OptionError(
                "the simulator trains only networks with our hand model and a cube of 250 mm"
            )
        self.vertices = load_hand_model().spread_vertices(config.vertices)

    def sample(self, index: int) -> dict[str, np.ndarray]:
        sample = pose_sample(index, self.config.crop_size, self.shares)
        return {**sample, "vertices": sample["vertices"][self.vertices]}


class DetectorTask:
    """The detector on simulated overviews. `shares` says how often each kind of scene is drawn."""

    def __init__(self, config: DetectorConfig, shares: Shares | None = None) -> None:
        self.config = config
        self.shares = shares or DETECTOR_SCENE_SHARES

    def sample(self, index: int) -> dict[str, np.ndarray]:
        sample = detector_sample(index, self.shares, margin=0 if self.config.depth_votes else 1)
        return {**sample, "overview": sample["overview"][: self.config.channels]}

    def example_crops(self) -> np.ndarray:
        return np.array([self.sample(index)["overview"] for index in EXAMPLE_INDICES])

    def predict(self, network: Any, batch: Batch) -> dict[str, Tensor]:
        return network(batch["overview"])

    def score(
        self, prediction: dict[str, Tensor], batch: Batch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        loss, terms = detector_loss(prediction, batch)
        return loss, {name: term.detach() for name, term in terms.items()}


def _accuracies(outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    """The share of IPNet's verdicts of each kind that are right."""
    presence = _is_correct(outputs["presence"], batch["present"])
    side = _is_correct(outputs["is_right"], batch["is_right"])
    figures = {
        "presence_accuracy": presence.mean(),
        "side_accuracy": weighted_mean(side, batch["present"]),
    }
    for name in OPTIONAL_VERDICTS:
        if name in outputs:
            is_correct = _is_correct(outputs[name], batch[name])
            figures[f"{name}_accuracy"] = weighted_mean(is_correct, batch[f"{name}_weight"])
    return figures


def _is_correct(logits: Tensor, labels: Tensor) -> Tensor:
    return ((logits > 0) == (labels > 0.5)).float()
