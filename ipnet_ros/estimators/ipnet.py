"""IPNet as an estimator: one crop for each hand, all in one batch."""

import math

import cv2
import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.observation import NO_HAND, Observation, Region
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.runtime import Network

# A crop with less of itself filled than this holds nothing that could be read as a hand.
_LEAST_FOREGROUND = 0.01
# In cube space. Ill-trained weights can expect no error at all, and the filter divides by it.
_LEAST_ERROR = 0.001


def crop_format(network: Network) -> tuple[int, float]:
    """The pixels across its crops, and half the side of their cube."""
    return network.config["crop_size"], network.config.get("cube_mm", 2000 * CUBE_HALF_M) / 2000


class IPNetEstimator:
    second_network: Network | None = None

    def __init__(self, network: Network) -> None:
        self.network = network
        self._size, self._half_m = crop_format(network)

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        if not regions:
            return []
        crops = [
            Crop(region.centre, region.up, region.side == "left", self._half_m)
            for region in regions
        ]
        images = np.array([crop.cut(frame, self._size) for crop in crops])
        outputs = self.network(images)
        observations = []
        for i, (region, crop) in enumerate(zip(regions, crops, strict=True)):
            joints, errors = (
                outputs["joints"][i],
                np.maximum(outputs["errors"][i], _LEAST_ERROR, dtype=np.float64),
            )
            presence, evidence = float(outputs["presence"][i]), float(outputs["is_right"][i])
            is_finite = math.isfinite(
                sum(joints.ravel().tolist()) + sum(errors.tolist()) + presence + evidence
            )
            if not is_finite or cv2.countNonZero(images[i, 3]) < _LEAST_FOREGROUND * self._size**2:
                joints, errors, presence, evidence = (
                    np.zeros((JOINT_COUNT, 3)),
                    np.ones(JOINT_COUNT),
                    NO_HAND,
                    0.0,
                )
            observations.append(
                Observation(
                    crop.to_camera(joints),
                    errors * crop.half_m,
                    presence,
                    region.side,
                    evidence,
                    crop,
                )
            )
        return observations
