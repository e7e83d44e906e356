import numpy as np
import pytest

from ipnet_ros.evaluation.pair_suite import PAIR_SUITE_VERSION, pair_cases
from ipnet_ros.evaluation.suite import SENSORS


def test_the_two_hand_suite_does_not_change_unless_its_version_does():
    first = [
        next(pair_cases(sensor, holding, 1)) for sensor in SENSORS for holding in (False, True)
    ]
    joints = sum(np.abs(hand.joints).sum() for case in first for hand in case.hands)
    poses = sum(np.abs(case.object_pose).sum() for case in first[1::2])
    assert (PAIR_SUITE_VERSION, joints, poses) == pytest.approx((1, 280.93, 25.614), rel=1e-4)
    assert np.mean([case.frames[0].mean() for case in first]) == pytest.approx(1092.1, rel=1e-3)
