import numpy as np
import pytest

from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.hands.skin import padded, random_padding


def test_even_padding_adds_its_thickness_times_the_area_to_the_volume():
    model = load_hand_model()
    skin = model.skin(np.zeros(len(ANGLE_NAMES)), np.zeros(model.shape_count))
    plump = padded(skin, model.faces, np.full(len(skin), 0.0005, np.float32))
    thin_volume, plump_volume = (
        np.linalg.det(vertices[model.faces]).sum() / 6 for vertices in (skin, plump)
    )
    a, b, c = skin[model.faces].transpose(1, 0, 2)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2
    assert plump_volume - thin_volume == pytest.approx(0.0005 * area, rel=0.1)


def test_random_padding_leaves_fingers_most_of_their_flesh():
    fingers = load_hand_model().surface.mean_vertices[:, 0] > 0.1
    paddings = np.array(
        [random_padding(np.random.default_rng(seed))[fingers] for seed in range(200)]
    )
    assert 0.0007 < paddings.std() < 0.0015
    assert paddings.min() > -0.005
