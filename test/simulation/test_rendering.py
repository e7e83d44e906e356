import numpy as np
import pytest
from scipy.spatial import cKDTree

from ipnet_ros import Error, Intrinsics
from ipnet_ros.geometry.rotations import random_rotation
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.raster import EMPTY_M
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import BOX, CYLINDER, ELLIPSOID, distance_to, moved, solid
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS, Sensor, make_sensor
from ipnet_ros.simulation.sequence import Sequence

LENS = Intrinsics(200, 200, 50, 50)
ORIGIN = Viewpoint(np.zeros(3), np.eye(3))


def points_of(depth, lens, mask):
    return lens.unproject(np.argwhere(mask)[:, ::-1], depth[mask])


@pytest.mark.parametrize("shape", [ELLIPSOID, BOX, CYLINDER])
def test_rays_hit_a_solid_where_its_distance_function_is_zero(shape):
    rotation = random_rotation(np.random.default_rng(shape))
    thing = moved(solid(shape, (0, 0, 0), (0.03, 0.05, 0.07)), rotation, (0.01, 0, 0.5))
    depth = Scene((), thing).render(ORIGIN, LENS, 100, 100).depth
    points = points_of(depth, LENS, depth < EMPTY_M)
    assert len(points) > 500
    assert max(abs(distance_to(thing, load_meshes().grids, *point)) for point in points) < 1e-5
    assert min(distance_to(thing, load_meshes().grids, *(0.99 * point)) for point in points) > 0


def test_a_floor_that_passes_behind_the_camera_is_drawn():
    depth = Scene((), solid(BOX, (0, 0.3, 0), (5, 0.1, 5))).render(ORIGIN, LENS, 100, 100).depth
    np.testing.assert_allclose(depth[90], 1.0, rtol=1e-6)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("distortion", [(), (0.3, 0.1, 0, 0)])
def test_the_image_shows_the_near_side_of_the_true_hand(side, distortion):
    lens = Intrinsics(300, 300, 160, 120, 320, 240, distortion)
    depth, (hand,) = Sequence(1, "still", (side,), "ideal", lens).frame(0)
    points = points_of(depth / 1000, lens, depth > 0)
    on_fingers = points[np.linalg.norm(points - hand.joints[10], axis=1) < 0.06]
    assert len(on_fingers) > 500
    assert cKDTree(hand.vertices).query(on_fingers)[0].mean() < 0.004
    column, row = np.rint(lens.project(hand.joints[9])).astype(int)
    assert 0.005 < hand.joints[9, 2] - depth[row, column] / 1000 < 0.03


def test_a_frame_depends_only_on_seed_and_time():
    first, second = Sequence(3), Sequence(3)
    second.frame(9.0)
    assert np.array_equal(first.frame(1.0).depth, second.frame(1.0).depth)
    assert not np.array_equal(first.frame(1.0).depth, Sequence(4).frame(1.0).depth)


@pytest.mark.parametrize("kind", SENSOR_KINDS[:-1])
def test_sensors_add_fresh_unbiased_noise(kind):
    rng = np.random.default_rng(0)
    sensor, wall = make_sensor(kind, rng, 0.7), np.full((200, 200), 0.8, np.float32)
    first, second = (sensor.observe(wall, 400, rng) for _ in range(2))
    assert not np.array_equal(first, second)
    assert (first > 0).mean() > 0.97
    assert first[first > 0].mean() == pytest.approx(0.8, abs=0.002)
    assert 0.0003 < first[first > 0].std() < 0.006


def test_a_shadow_is_as_wide_as_the_disparity_step():
    depth = np.ones((4, 100), np.float32)
    depth[:, 50:70] = 0.5
    seen = Sensor(400, baselines=(0.05,)).observe(depth, 400, np.random.default_rng(0))
    assert np.flatnonzero(seen[0] == 0).tolist() == list(range(31, 50))


@pytest.mark.parametrize(
    "option", [{"script": "juggle"}, {"sensor": "sonar"}, {"sides": ("up",)}, {"seed": -1}]
)
def test_unknown_choices_are_refused(option):
    with pytest.raises(Error):
        Sequence(**option)
