import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.detector import HandDetector


def one_peak(overviews):
    rows, columns = np.array(overviews.shape[2:]) // 4
    heat, fields = (
        np.full((1, 1, rows, columns), -9, np.float32),
        np.zeros((1, 6, rows, columns), np.float32),
    )
    heat[0, 0, 8, 8], fields[0, 4] = 3, -1
    return {"heat": heat, "fields": fields}


@pytest.mark.parametrize(("millimetres", "depths"), [(1500, [1.5]), (1700, [])])
def test_a_peak_counts_only_within_the_trained_range(millimetres, depths):
    frame = DepthFrame(np.full((96, 128), millimetres, np.uint16), Intrinsics(128, 128, 64, 48))
    detections = HandDetector(one_peak).detect(frame)
    assert [each.region.centre[2] for each in detections] == pytest.approx(depths)
    assert [each.surface_z for each in detections] == pytest.approx(depths)
