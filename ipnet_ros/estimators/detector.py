"""Finds where hands may be in a whole frame. It errs towards too many: the estimator has the last word."""

from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.overview import DEPTH_OFFSET_UNIT_M, DETECTOR_STRIDE, Overview
from ipnet_ros.estimators.observation import Region
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.hand.skeleton import opposite
from ipnet_ros.runtime import Network

_LEAST_LOGIT = -1.4
_MOST_DETECTIONS = 8
# Neither network is trained on hands that are farther, and things there are small enough to pass for one.
_NEAREST_M, _FARTHEST_M = 0.1, 1.6
_BEHIND_SURFACE_M, _FARTHEST_BEHIND_M = 0.02, 0.25
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_IMAGE_UP = np.array([0.0, -1.0, 0.0])


class Detection(NamedTuple):
    region: Region
    logit: float
    surface_z: float = 0.0  # at the peak itself; 0 for none

    @property
    def other_guesses(self) -> list[Region]:
        """The detector's side and direction are often wrong, and an elbow before the hand spoils its distance."""
        centre, up, side, _ = self.region
        deeper = centre * max(self.surface_z + _BEHIND_SURFACE_M, centre[2]) / centre[2]
        across = np.cross(up, centre) / np.linalg.norm(centre)
        return [
            Region(deeper, up, opposite(side)),
            Region(deeper, -up, side),
            Region(centre, across, opposite(side)),
            Region(centre, -across, side),
        ]

    @property
    def is_likely(self) -> bool:
        return self.logit > -0.3


class HandDetector:
    def __init__(self, network: Network) -> None:
        self.network = network

    def detect(self, frame: DepthFrame) -> list[Detection]:
        """The likeliest first."""
        overview = Overview(frame)
        if not overview.depth.any():
            return []
        outputs = self.network(overview.features()[None])
        heat, fields = outputs["heat"][0, 0], outputs["fields"][0]
        if heat.max() <= _LEAST_LOGIT:
            return []
        surfaces = overview.cell_depths()
        is_peak = (
            (heat > _LEAST_LOGIT) & (heat == cv2.dilate(heat, _NEIGHBOURS)) & np.isfinite(surfaces)
        )
        detections = []
        for row, column in np.argwhere(is_peak)[
            np.argsort(-heat[is_peak])[:_MOST_DETECTIONS]
        ].tolist():
            right, down, behind, up_x, up_y, is_right = fields[:, row, column].tolist()
            z = float(surfaces[row, column]) + behind * DEPTH_OFFSET_UNIT_M
            centre = overview.unproject(
                np.array([column + 0.5 + right, row + 0.5 + down]) * DETECTOR_STRIDE, z
            )
            if _NEAREST_M < z < _FARTHEST_M and np.isfinite(centre.sum() + up_x + up_y):
                up = look_along(centre, _IMAGE_UP) @ (up_x, up_y, 0.0)
                region = Region(centre, up, "right" if is_right > 0 else "left")
                surface_z = min(overview.typical_depth(row, column), z + _FARTHEST_BEHIND_M)
                detections.append(Detection(region, float(heat[row, column]), surface_z))
        return detections
