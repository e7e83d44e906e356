"""The Keypoint Transformer's samples, loss and logged figures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ipnet_ros.datasets.simulated import Sample
from ipnet_ros.datasets.simulated_pairs import pair_sample
from ipnet_ros.errors import OptionError
from ipnet_ros.estimators.keypoint_transformer import with_object
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.loss import (
    MM,
    corner_errors_mm,
    keypoint_loss,
    lengths,
    mean_where,
    points_loss,
    presence_labels,
    presence_loss,
    published_loss,
    true_maps,
)
from ipnet_ros.networks.keypoint_transformer.network import Prediction
from ipnet_ros.networks.keypoint_transformer.tokens import Guide
from ipnet_ros.training.tasks import EXAMPLE_INDICES

_POINTS_PRESENCE_WEIGHT = 20


class KeypointTask:
    """The `Task` of a Keypoint Transformer. Without a data set's `source`, it is simulated."""

    def __init__(
        self, config: KeypointTransformerConfig, source: Callable[[int], Sample] | None = None
    ) -> None:
        self.config = config
        self._source = source

    def sample(self, index: int) -> Sample:
        """Returns a pair sample, and whether its keypoints are `guided` by the true heatmap."""
        config = self.config
        if self._source is not None:
            sample = self._source(index)
        elif config.colour:
            raise OptionError(
                "the simulator renders no colour; train a colour network on a data set"
            )
        else:
            sample = pair_sample(index, config.crop_size, config.heatmap_size)
        is_guided = index < config.warmup_samples
        return {**sample, "guided": np.asarray(is_guided, np.float32)}

    def example_crops(self) -> np.ndarray | None:
        """Returns inputs to calibrate the 8-bit graph, which only the tracker's variant gets."""
        if self.config.backbone != "unet" or self.config.representation != "points":
            return None
        samples = [self.sample(index) for index in EXAMPLE_INDICES]
        return np.array([with_object(each["crop"], int(each["object"])) for each in samples])

    def predict(self, network: Any, batch: Batch) -> Prediction:
        guide = None
        if self.config.warmup_samples:
            guide = Guide(true_maps(batch, self.config), batch["guided"])
        return network.predict(batch["crop"], batch["object"], guide)

    def score(self, prediction: Prediction, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns the loss, and the figures for the log."""
        if self.config.representation == "points":
            loss = points_loss(prediction, batch)
            loss = loss + _POINTS_PRESENCE_WEIGHT * presence_loss(prediction, batch)
        else:
            loss = published_loss(prediction, batch, self.config)
            loss = loss + presence_loss(prediction, batch)
        loss = loss + keypoint_loss(prediction, batch, self.config)
        with torch.no_grad():
            figures = self._hand_figures(prediction, batch)
            if self.config.objects:
                figures |= _object_figures(prediction, batch)
        return loss, figures

    def _hand_figures(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        outputs = prediction.outputs
        valid = batch["valid"]  # (B, 2, 21)
        errors = outputs["joints"] - batch["joints"]  # (B, 2, 21, 3)
        has_wrist = valid[:, :, WRIST]
        has_both = has_wrist.amin(1)
        wrist_errors = errors[:, :, WRIST]
        root_relative = errors - wrist_errors[:, :, None]
        is_correct = (outputs["presence"] > 0) == (presence_labels(batch) > 0.5)
        figures = {
            "relative_mm": _mean_length_mm(root_relative, valid * has_wrist[..., None]),
            "mrrpe_mm": _mean_length_mm(wrist_errors[:, 0] - wrist_errors[:, 1], has_both),
            "presence_accuracy": is_correct.float().mean(),
        }
        if self.config.representation == "points":
            voted = prediction.fields["joints"][0]  # before the decoder refines them
            in_pair = has_both[:, None, None]
            figures["votes_mm"] = _mean_length_mm(voted - batch["joints"], valid)
            figures["one_hand_mm"] = _mean_length_mm(errors, valid * (1 - in_pair))
            figures["two_hands_mm"] = _mean_length_mm(errors, valid * in_pair)
            figures["expected_mm"] = MM * mean_where(outputs["errors"], valid)
        return figures


def _object_figures(prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
    """Returns the box-corner error of the top-scored rotation hypothesis, and of the best one."""
    outputs = prediction.outputs
    no_shift = torch.zeros_like(outputs["object_position"][None])
    errors = corner_errors_mm(prediction, batch, no_shift)[-1]  # (B, hypotheses)
    top_scored = outputs["object_scores"].argmax(1, keepdim=True)
    return {
        "corners_mm": mean_where(errors.gather(1, top_scored)[:, 0], batch["object_present"]),
        "best_corners_mm": mean_where(errors.amin(1), batch["object_present"]),
    }


def _mean_length_mm(vectors_m: Tensor, weights: Tensor) -> Tensor:
    return MM * mean_where(lengths(vectors_m), weights)
