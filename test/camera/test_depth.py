import numpy as np
import pytest

from ipnet_ros import Error, Intrinsics
from ipnet_ros.camera.depth import (
    DepthFrame,
    range_warning,
    scaled_to_metres,
    to_metres,
    unit_warning,
)

LENS = Intrinsics(60, 60, 32, 24)


def test_every_way_of_saying_no_measurement_becomes_zero():
    assert to_metres(np.array([0, 65535, 500], np.uint16)).tolist() == [0, 0, 0.5]
    assert to_metres(np.array([np.nan, np.inf, -np.inf, -1, 0.5])).tolist() == [0, 0, 0, 0, 0.5]


@pytest.mark.parametrize(
    "layout", [np.asfortranarray, lambda a: a.astype(">u2"), lambda a: a[..., None], np.copy]
)
def test_memory_layout_does_not_matter_and_the_image_is_left_alone(layout):
    depth = layout(np.arange(1, 13, dtype=np.uint16).reshape(3, 4))
    depth.flags.writeable = False
    np.testing.assert_allclose(
        DepthFrame(depth, LENS).metres_at(np.array([6, -1, 11])), [0.007, 0, 0.012], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("depth", "named"),
    [
        (np.zeros((48, 64, 3), np.uint8), "colour"),
        (np.zeros((48, 64), np.uint8), "uint8"),
        (np.zeros((0, 64), np.uint16), "64 x 0"),
        (np.zeros((4, 4097), np.uint16), "4097"),
        (np.full((48, 64), 600.0), "millimetres"),
        ([[1.0]], "list"),
    ],
)
def test_what_is_not_depth_is_refused_by_name(depth, named):
    with pytest.raises(Error, match=named):
        DepthFrame(depth, LENS)


def test_intrinsics_for_another_size_are_refused_with_both_sizes():
    with pytest.raises(Error, match=r"64 x 48.*640 x 480"):
        DepthFrame(np.zeros((48, 64), np.uint16), Intrinsics(600, 600, 320, 240, 640, 480))


def test_any_unit_becomes_metres_and_a_saturated_pixel_stays_unmeasured():
    tenths = np.array([0, 65535, 5000], np.uint16)
    np.testing.assert_allclose(scaled_to_metres(tenths, 0.0001), [0, 0, 0.5])
    millimetres = np.array([np.nan, 70_000, 500])
    np.testing.assert_allclose(to_metres(scaled_to_metres(millimetres, 0.001)), [0, 70, 0.5], 1e-6)


def room_with_a_far_hand():
    depth = np.full((480, 640), 3000, np.uint16)
    depth[200:240, 300:325] = 1500
    return depth


def test_a_small_thing_within_range_gives_no_warning():
    assert range_warning(room_with_a_far_hand(), "unit") is None
    assert range_warning(room_with_a_far_hand() / 1000, "unit") is None


@pytest.mark.parametrize(("factor", "median"), [(10, "30 m"), (0.01, "0.03 m")])
def test_another_unit_gives_a_warning_that_names_the_option(factor, median):
    depth = (room_with_a_far_hand() * factor).astype(np.uint16)
    depth[0, 0] = 500  # Speckle.
    warning = range_warning(depth, "--my-option")
    assert median in warning and "--my-option" in warning


def test_an_image_without_measurements_is_not_blamed_on_its_unit():
    assert "no measurements" in range_warning(np.zeros((48, 64), np.uint16), "unit")


def test_a_scene_that_is_oddly_far_looks_like_another_unit_though_something_is_in_range():
    assert unit_warning(room_with_a_far_hand() // 2, "--my-option") is None
    depth = room_with_a_far_hand() * 2
    depth[:100] = 1000
    assert range_warning(depth, "--my-option") is None
    assert "--my-option" in unit_warning(depth, "--my-option")
