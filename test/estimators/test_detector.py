"""Decoding the detector's maps, with a network that gives one scripted peak."""

import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.networks.detector_fields import DEPTH_ERROR, DIRECTION


class OnePeak:
    """The cell to the right of the peak is the surest of the hand's depth."""

    config = {"channels": 8}  # noqa: RUF012

    def __call__(self, overviews):
        cells = np.array(overviews.shape[2:]) // 4
        heat = np.full((1, 1, *cells), -9, np.float32)
        fields = np.zeros((1, 7, *cells), np.float32)
        heat[0, 0, 8, 8] = 3
        fields[0, DIRECTION] = -1
        fields[0, DEPTH_ERROR, 8, 9] = -2
        return {"heat": heat, "fields": fields}


def detect(depth):
    return HandDetector(OnePeak()).detect(DepthFrame(depth, Intrinsics(128, 128, 64, 48)))


@pytest.mark.parametrize(("millimetres", "depths"), [(1500, [1.5]), (1700, []), (0, [])])
def test_a_peak_counts_only_within_the_trained_range(millimetres, depths):
    detections = detect(np.full((96, 128), millimetres, np.uint16)).detections(0)
    assert [each.proposal.centre[2] for each in detections] == pytest.approx(depths)


def test_a_hand_beside_an_elbow_gets_the_depth_of_the_surest_cell():
    depth = np.full((96, 128), 700, np.uint16)
    depth[:, :34] = 400
    (detection,) = detect(depth).detections(0)
    assert detection.proposal.centre[2] == pytest.approx(0.7)


def test_the_logit_at_a_place_is_that_of_the_peak_nearby():
    heat_map = detect(np.full((96, 128), 700, np.uint16))
    (detection,) = heat_map.detections(0)
    assert heat_map.logit_at(detection.proposal.centre + np.array([0.015, 0, 0])) == 3
    assert heat_map.logit_at(detection.proposal.centre + np.array([0.1, 0, 0])) == -9
