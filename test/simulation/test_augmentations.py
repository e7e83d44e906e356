import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.scenes.people import Clothes, make_arm
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import BODY, BOX, FIRST_HAND, FURNITURE, SLEEVE, solid
from ipnet_ros.simulation.sensors.augmentations import (
    fill_holes,
    lose_scattered_pixels,
    observe_augmented,
)
from ipnet_ros.simulation.sensors.models import Noise, Sensor, harder_sensor

LENS = Intrinsics(110, 110, 47.5, 47.5)
FROM_THE_LEFT, FROM_THE_NEAREST, FROM_THE_FARTHEST = range(3)


@pytest.fixture(scope="module")
def observed():
    """The clean image of a hand in a sleeve over a table, and 400 augmented ones of it."""
    shape = np.zeros(load_hand_model().shape_count)
    arm = make_arm("right", np.zeros(3), np.eye(3), (0, 0), shape, 1.0, Clothes(cuff=0.02))
    table = solid(BOX, (0, 0, -0.15), (2, 2, 0.01))
    viewpoint = Viewpoint.looking_at(np.zeros(3), np.array([0, 0.01, 0.5]))
    rendering = Scene((arm,), table).render(viewpoint, LENS, 96, 96)
    joints = viewpoint.to_camera(arm.hand.joints)
    clean = rendering.depth.copy()
    rng = np.random.default_rng(0)
    images = [observe_augmented(rng, rendering, Sensor(LENS.fx), LENS, joints) for _ in range(400)]
    assert np.array_equal(rendering.depth, clean)
    return rendering, np.array(images)


def test_many_images_keep_all_of_the_hand_as_it_is_and_only_clothes_get_folds(observed):
    rendering, images = observed
    is_cloth = np.isin(rendering.labels, (SLEEVE, BODY))
    is_changed = (images != rendering.depth)[:, ~is_cloth]
    is_whole = is_changed.sum(axis=1) < 5  # Even an ideal sensor lets the odd edge pixel fly.
    assert 0.45 < is_whole.mean() < 0.8
    folds = np.abs(images[is_whole] - rendering.depth)[:, is_cloth]
    assert 0.001 < np.median(folds) < 0.01


def test_masks_sleeves_borders_and_lost_fingertips_all_occur(observed):
    rendering, images = observed
    hand, sleeve, table = (
        (images[:, rendering.labels == label] > 0).mean(axis=1)
        for label in (FIRST_HAND, SLEEVE, FURNITURE)
    )
    has_blank_edge = [not (edge > 0).any() for image in images for edge in (image[0], image[:, 0])]
    shares = {
        "mask": np.mean((hand > 0.5) & (table < 0.02)),
        "black sleeve": np.mean((hand > 0.7) & (sleeve < 0.8) & (table > 0.99)),
        "border": np.mean(has_blank_edge) - np.mean(table < 0.02),
        "fingertips": np.mean((hand < 0.99) & (sleeve == 1) & (table == 1)),
    }
    assert all(0.02 < share < 0.15 for share in shares.values()), shares


@pytest.mark.parametrize(
    ("mode", "filling"), [(FROM_THE_LEFT, 2), (FROM_THE_NEAREST, 1), (FROM_THE_FARTHEST, 3)]
)
def test_a_driver_fills_a_hole_from_a_neighbour(mode, filling):
    depth = np.array([[1, 1, 1], [2, 0, 2], [3, 3, 3]], np.float32)
    fill_holes(depth, mode, 1)
    assert depth.tolist() == [[1, 1, 1], [2, filling, 2], [3, 3, 3]]


def test_filling_smears_no_farther_than_its_reach():
    depth = np.tile(np.array([2, 0, 0, 0, 0, 5], np.float32), (3, 1))
    fill_holes(depth, FROM_THE_LEFT, 2)
    assert depth[1].tolist() == [2, 2, 2, 0, 0, 5]


def test_scattered_holes_are_speckle_or_a_grid_and_leave_other_pixels_alone():
    is_grid = []
    for seed in range(20):
        depth = np.ones((60, 80), np.float32)
        lose_scattered_pixels(np.random.default_rng(seed), depth)
        assert set(np.unique(depth)) == {0, 1}
        assert depth.mean() > 0.2
        is_grid.append(np.array_equal(depth > 0, np.outer(depth.any(axis=1), depth.any(axis=0))))
    assert 0.2 < np.mean(is_grid) < 0.8


def test_ripple_bends_a_slope_back_and_forth_once_for_each_step_of_disparity():
    slope = np.tile(1 / np.linspace(2, 1, 400, dtype=np.float32), (3, 1))
    sensor = Sensor(400, noise=Noise(ripple=0.004, ripple_period=0.1))
    errors = (sensor.observe(slope, 400, np.random.default_rng(0)) - slope)[1] / slope[1] ** 2
    assert np.abs(errors).max() == pytest.approx(0.004, rel=0.05)
    assert np.count_nonzero(np.diff(errors > 0)) == 20


def test_some_harder_sensors_have_ripple_seams_or_few_pixels():
    rng = np.random.default_rng(0)
    stereo = [harder_sensor("active_stereo", rng) for _ in range(200)]
    time_of_flight = [harder_sensor("time_of_flight", rng) for _ in range(200)]
    assert 0.1 < np.mean([sensor.noise.ripple > 0 for sensor in stereo]) < 0.4
    assert 0.02 < np.mean([sensor.focal < 400 for sensor in stereo]) < 0.15
    assert 0.2 < np.mean([sensor.seams > 0 for sensor in time_of_flight]) < 0.5
