import numpy as np
import torch

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.networks.hand_model import SkinnedHand


def test_torch_and_numba_agree_within_a_hundredth_of_a_millimetre():
    model, rng = load_hand_model(), np.random.default_rng(0)
    angles = rng.uniform(LOWER, UPPER, (16, len(LOWER)))
    shapes = rng.uniform(-3, 3, (16, model.shape_count))
    hand = SkinnedHand(model, np.arange(model.hand_vertex_count))

    found = hand(torch.tensor(angles).float(), torch.tensor(shapes).float()).numpy()

    for points, pose, shape in zip(found, angles, shapes, strict=True):
        expected = np.vstack(
            [model.pose(pose, shape)[0], model.skin(pose, shape)[: model.hand_vertex_count]]
        )
        assert np.linalg.norm(points - expected, axis=1).max() < 1e-5
