import numpy as np
import pytest
from made_up_hands import enclosed_volume, random_hand
from scipy.spatial.distance import pdist

from ipnet_ros.hand.angles import ANGLE_INDEX
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.tracking.hand import Hand


@pytest.mark.parametrize("side", SIDES)
def test_every_measure_agrees_with_the_joints(side):
    hand = Hand(
        7, random_hand(0, side, scale=0.9), 0.9, np.zeros(21), True, False, np.zeros(3), np.zeros(3)
    )
    near, far = np.diff(hand.joints[5:8], axis=0)
    assert hand.side == side
    assert list(hand.angles) == list(ANGLE_INDEX)
    assert np.cos(hand.angles["index_pip_flexion"]) == pytest.approx(
        near @ far / np.linalg.norm(near) / np.linalg.norm(far)
    )
    assert hand.pinch == pytest.approx(np.linalg.norm(hand.joints[4] - hand.joints[8]))
    np.testing.assert_allclose(pdist(hand.keypoints), pdist(hand.joints))
    np.testing.assert_allclose(hand.grasp_pose[:3, 3], hand.joints[[4, 8]].mean(axis=0))
    assert np.linalg.norm(hand.mesh.vertices - hand.joints[8], axis=1).min() < 0.003
    assert enclosed_volume(*hand.mesh) > 0
    assert hand.mano is None
