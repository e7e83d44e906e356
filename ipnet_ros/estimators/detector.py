"""Runs the detector on a whole frame: where hands may be, and how likely one is at any place."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.camera.depth import FARTHEST_HAND_M, NEAREST_HAND_M, DepthFrame
from ipnet_ros.camera.overview import DEPTH_OFFSET_UNIT_M, Overview
from ipnet_ros.estimators.hypothesis import IMPOSSIBLE, Proposal
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.networks.detector_fields import DEPTH, DEPTH_ERROR, DIRECTION, IS_RIGHT, OFFSET
from ipnet_ros.runtime import Network

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_IMAGE_UP = np.array([0.0, -1.0, 0.0])


class Detection(NamedTuple):
    proposal: Proposal
    logit: float


class HeatMap:
    """The detector's answer for one frame: a logit and the fields of a hand in each cell."""

    def __init__(self, overview: Overview, heat: np.ndarray, fields: np.ndarray) -> None:
        self._overview = overview
        self._heat = heat
        self._local_maxima = cv2.dilate(heat, _NEIGHBOURS)
        self._fields = fields

    def logit_at(self, point: np.ndarray) -> float:
        """The highest logit about a camera-frame point, or about the nearest cell to it."""
        cell = np.nan_to_num(self._overview.project(point))
        column, row = cell.clip(0, np.subtract(self._heat.shape[::-1], 1)).astype(int)
        return float(self._local_maxima[row, column])

    def detections(self, least_logit: float) -> Iterator[Detection]:
        """The peaks above `least_logit` that are within the trained range, the likeliest first."""
        is_peak = (self._heat > least_logit) & (self._heat == self._local_maxima)
        if not is_peak.any():
            return
        depths, depth_errors = self._depth_votes()
        for row, column in np.argwhere(is_peak)[np.argsort(-self._heat[is_peak])].tolist():
            around = np.s_[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
            z = float(depths[around].flat[depth_errors[around].argmin()])
            fields = self._fields[:, row, column].astype(np.float64)
            if NEAREST_HAND_M < z < FARTHEST_HAND_M and np.isfinite(fields).all():
                cell_middle = np.array([column + 0.5, row + 0.5])
                centre = self._overview.unproject(cell_middle + fields[OFFSET], z)
                up = look_along(centre, _IMAGE_UP)[:, :2] @ fields[DIRECTION]
                proposal = Proposal(centre, up, "right" if fields[IS_RIGHT] > 0 else "left")
                if np.isfinite(centre).all():
                    yield Detection(proposal, float(self._heat[row, column]))

    def _depth_votes(self) -> tuple[np.ndarray, np.ndarray]:
        """The depth that each cell gives the hand's centre, and a score that grows with its error.

        A detector without `depth_votes` states no error, so its highest logit wins.
        """
        has_errors = len(self._fields[DEPTH_ERROR]) > 0
        surfaces = self._overview.cell_depths(margin=0 if has_errors else 1)
        depths = surfaces + self._fields[DEPTH][0] * DEPTH_OFFSET_UNIT_M
        errors = self._fields[DEPTH_ERROR][0] if has_errors else -self._heat
        return depths, np.where(np.isfinite(surfaces), errors, np.inf)


class HandDetector:
    def __init__(self, network: Network) -> None:
        self.network = network

    def detect(self, frame: DepthFrame) -> HeatMap:
        overview = Overview(frame)
        features = overview.features()[: self.network.config["channels"]]
        outputs = self.network(features[None])
        heat = np.fmax(outputs["heat"][0, 0], np.float32(IMPOSSIBLE))  # which also replaces NaN
        return HeatMap(overview, heat, outputs["fields"][0])
