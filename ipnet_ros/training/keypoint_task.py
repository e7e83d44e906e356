"""The Keypoint Transformer's task."""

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
    corner_misses,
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
    def __init__(
        self, config: KeypointTransformerConfig, source: Callable[[int], Sample] | None = None
    ) -> None:
        """`source` gives a data set's samples; without one they are simulated."""
        self.config, self._source = config, source

    def sample(self, index: int) -> Sample:
        config = self.config
        if self._source is None and config.colour:
            raise OptionError(
                "the simulator renders no colour; train a colour network on a data set"
            )
        sample = (
            self._source(index)
            if self._source
            else pair_sample(index, config.crop_size, config.heatmap_size)
        )
        return {**sample, "guided": np.asarray(index < config.warmup_samples, np.float32)}

    def example_crops(self) -> np.ndarray | None:
        if self.config.backbone != "unet" or self.config.representation != "points":
            return None
        return np.array(
            [with_object(s["crop"], int(s["object"])) for s in map(self.sample, EXAMPLE_INDICES)]
        )

    def predict(self, network: Any, batch: Batch) -> Prediction:
        guide = (
            Guide(true_maps(batch, self.config), batch["guided"])
            if self.config.warmup_samples
            else None
        )
        return network.predict(batch["crop"], batch["object"], guide)

    def score(self, prediction: Prediction, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        if self.config.representation == "points":
            loss = points_loss(prediction, batch) + _POINTS_PRESENCE_WEIGHT * presence_loss(
                prediction, batch
            )
        else:
            loss = published_loss(prediction, batch, self.config) + presence_loss(prediction, batch)
        with torch.no_grad():
            figures = self._figures(prediction, batch)
        return loss + keypoint_loss(prediction, batch, self.config), figures

    def _figures(self, prediction: Prediction, batch: Batch) -> dict[str, Tensor]:
        outputs, fields, valid = prediction.outputs, prediction.fields, batch["valid"]
        misses, both = outputs["joints"] - batch["joints"], valid[:, :, WRIST].amin(1)
        between = misses[:, 0, WRIST] - misses[:, 1, WRIST]
        figures = {
            "relative_mm": MM
            * mean_where(lengths(misses - misses[:, :, :1]), valid * valid[:, :, :1]),
            "mrrpe_mm": MM * mean_where(lengths(between), both),
            "presence_accuracy": ((outputs["presence"] > 0) == (presence_labels(batch) > 0.5))
            .float()
            .mean(),
        }
        if self.config.representation == "points":
            figures["votes_mm"] = MM * mean_where(
                lengths(fields["joints"][0] - batch["joints"]), valid
            )
            figures["one_hand_mm"] = MM * mean_where(
                lengths(misses), valid * (1 - both[:, None, None])
            )
            figures["two_hands_mm"] = MM * mean_where(lengths(misses), valid * both[:, None, None])
            figures["expected_mm"] = MM * mean_where(outputs["errors"], valid)
        if self.config.objects:
            turned = corner_misses(
                prediction, batch, torch.zeros_like(outputs["object_position"][None])
            )[-1]
            likeliest = turned.gather(1, outputs["object_scores"].argmax(1, keepdim=True))[:, 0]
            figures["corners_mm"] = mean_where(likeliest, batch["object_present"])
            figures["best_corners_mm"] = mean_where(turned.amin(1), batch["object_present"])
        return figures
