"""The task for a network and a source of samples."""

from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.datasets.public.colour_samples import ColourSamples
from ipnet_ros.datasets.public.depth_samples import DepthSamples
from ipnet_ros.datasets.public.epochs import Epochs
from ipnet_ros.errors import OptionError
from ipnet_ros.networks.detector_config import DetectorConfig
from ipnet_ros.networks.ipnet.config import IPNetConfig, JointSet
from ipnet_ros.training.keypoint_task import KeypointTask
from ipnet_ros.training.options import Recipe
from ipnet_ros.training.tasks import DetectorTask, PoseScoring, PoseTask, Task


class DatasetPoseTask(PoseScoring):
    """IPNet on the crops of a public data set."""

    def __init__(self, config: IPNetConfig, recipe: Recipe, epochs: Epochs) -> None:
        super().__init__(config, recipe.paper_loss)
        dataset = epochs.training[0]
        if config.joints != JointSet(**dataset.skeleton.graph):
            raise OptionError(
                f"this network's {config.joints.count} joints are not those of {dataset.title}"
            )
        if config.mano != bool(recipe.mano_path):
            held = "MANO, so it needs" if config.mano else "our hand model, so it cannot take"
            raise OptionError(f"this network holds {held} --mano-path")
        mano_path = Path(recipe.mano_path) if config.mano else None
        vertices = config.vertices if config.hand_model_stages else 0
        self._samples = DepthSamples(epochs, config.crop_size, config.half_m, vertices, mano_path)

    def sample(self, index: int) -> dict[str, np.ndarray]:
        return self._samples(index)


def make_task(config: Any, recipe: Recipe, epochs: Epochs | None = None) -> Task:
    """The task for the network with this config. Without `epochs`, its samples are simulated."""
    if isinstance(config, DetectorConfig):
        return DetectorTask(config, recipe.scene_shares)
    if isinstance(config, IPNetConfig):
        if epochs is None:
            return PoseTask(config, recipe.paper_loss, recipe.scene_shares)
        return DatasetPoseTask(config, recipe, epochs)
    if epochs is None:
        return KeypointTask(config)
    angles = config.representation == "angles"
    samples = ColourSamples(epochs, config.crop_size, config.heatmap_size, config.objects, angles)
    return KeypointTask(config, samples)
