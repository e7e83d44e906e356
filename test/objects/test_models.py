import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ipnet_ros import Error
from ipnet_ros.objects.models import OBJECT_NAMES, load_object
from ipnet_ros.objects.mssd import mssd


def turned(axis, degrees, shift=(0, 0, 0)):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler(axis, degrees, degrees=True).as_matrix(), shift
    return pose


@pytest.mark.parametrize("name", OBJECT_NAMES)
def test_a_mesh_is_wound_outwards_and_fills_its_box(name):
    model = load_object(name)
    assert np.linalg.det(model.vertices[model.faces]).sum() > 0
    np.testing.assert_array_equal(
        model.corners[[0, 7]], [model.vertices.min(axis=0), model.vertices.max(axis=0)]
    )
    assert model.ycb_name[4:] == name


def test_the_origin_is_ycb_videos():
    extents = 2 * np.abs(load_object("bleach_cleanser").vertices).max(axis=0)
    np.testing.assert_allclose(extents, (0.112422, 0.072590, 0.277178), atol=0.001)


def test_a_bowl_looks_the_same_under_its_symmetries():
    bowl = load_object("bowl")
    assert cKDTree(bowl.vertices).query(bowl.vertices @ bowl.symmetries[20].T)[0].mean() < 0.004


def test_mssd_forgives_symmetries_and_nothing_else():
    truth, box, banana = (
        turned("y", 40, (0.1, 0, 0.6)),
        load_object("sugar_box"),
        load_object("banana"),
    )
    assert mssd(
        box, turned("z", 0, (0.03, 0.04, 0)) @ truth @ turned("z", 180), truth
    ) == pytest.approx(0.05)
    assert mssd(box, truth @ turned("x", 180), truth) > 0.15
    assert mssd(load_object("mug"), truth @ turned("z", 35), truth) == pytest.approx(0, abs=1e-9)
    widest = np.hypot(*banana.vertices[:, :2].T).max()
    assert mssd(banana, truth @ turned("z", 180), truth) == pytest.approx(2 * widest)


def test_an_unknown_object_is_refused_with_the_choices():
    with pytest.raises(Error, match="mustard_bottle"):
        load_object("teapot")
