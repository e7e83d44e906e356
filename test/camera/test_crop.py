import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.overview import Overview

CENTRE, UP = np.array([0.2, -0.1, 0.6]), np.array([1.0, 0.3, 0.2])


def slanted_wall(lens, width, height):
    """The plane z = 0.54 + 0.3 x, which passes through CENTRE."""
    rays = lens.unproject(np.indices((width, height)).T, 1.0)
    return DepthFrame(0.54 / (1 - 0.3 * rays[..., 0]), lens)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("distortion", [(), (0.2, -0.1, 0.002, 0.001)])
def test_a_crops_points_lie_on_the_surface_that_was_seen(distortion, mirrored):
    crop = Crop(CENTRE, UP, mirrored)
    image = crop.cut(
        slanted_wall(Intrinsics(400, 410, 320, 240, distortion=distortion), 640, 480), 32
    )
    points = crop.to_camera(image[:3, image[3] > 0].T)
    assert len(points) > 900
    np.testing.assert_allclose(points[:, 2], 0.54 + 0.3 * points[:, 0], atol=1e-3)


def test_up_points_to_the_top_and_mirroring_flips_only_x():
    x, y, z = Crop(CENTRE, UP).to_cube(CENTRE + 0.1 * UP)
    assert x == pytest.approx(0) and y < 0
    point = CENTRE + np.array([0.01, 0.02, 0.03])
    np.testing.assert_allclose(
        Crop(CENTRE, UP, True).to_cube(point), Crop(CENTRE, UP).to_cube(point) * (-1, 1, 1)
    )
    assert z != 0


def test_a_hand_pointing_along_the_line_of_sight_still_gets_a_frame():
    axes = Crop(CENTRE, CENTRE).camera_from_cube
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-9)


def test_outside_the_image_is_background():
    image = Crop(np.array([2.0, 0, 0.6]), UP).cut(
        slanted_wall(Intrinsics(400, 400, 320, 240), 640, 480), 16
    )
    assert not image[3].any() and np.allclose(image[2], 1)


def test_the_overview_is_the_same_at_any_resolution():
    small, large = (
        Overview(
            slanted_wall(
                Intrinsics(300 * n, 300 * n, 160 * n - 0.5, 120 * n - 0.5), 320 * n, 240 * n
            )
        )
        for n in (1, 3)
    )
    np.testing.assert_allclose(small.depth, large.depth, atol=1e-3)
    np.testing.assert_allclose(small.project(CENTRE), large.project(CENTRE))
    np.testing.assert_allclose(small.unproject(small.project(CENTRE), CENTRE[2]), CENTRE)
