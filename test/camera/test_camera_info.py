from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.drivers import calibration, region

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.intrinsics import DISTORTION_MODELS, Intrinsics
from ipnet_ros.errors import InputError

LENS = Intrinsics(600, 610, 322, 238, 640, 480)
EIGHT = [0.5, 0.1, 0.001, 0.002, 0.01, 0.8, 0.2, 0.03]
POINT = np.array([0.2, -0.1, 0.5])


def decode(rectified=False, **changes):
    fields = calibration(LENS, **changes)
    return decode_intrinsics(
        SimpleNamespace(**fields | {"roi": SimpleNamespace(**fields["roi"])}), rectified
    )


def test_p_is_used_when_k_is_empty():
    assert decode(k=[0.0] * 9, d=EIGHT) == LENS


def test_a_rectified_image_uses_p_alone():
    assert decode(rectified=True, k=[500, 0, 300, 0, 500, 200, 0, 0, 1], d=EIGHT) == LENS


def test_ros_1_field_names_are_read():
    fields = {
        name.upper() if len(name) == 1 else name: value
        for name, value in calibration(LENS, d=[]).items()
    }
    assert (
        decode_intrinsics(SimpleNamespace(**fields | {"roi": SimpleNamespace(**region())})) == LENS
    )


def test_the_region_is_cut_before_binning():
    binned = decode(binning_x=2, binning_y=4, roi=region(100, 40, 400, 320))
    assert (binned.width, binned.height) == (200, 80)
    np.testing.assert_allclose(binned.project(POINT), (LENS.project(POINT) - (100, 40)) / (2, 4))


@pytest.mark.parametrize("label", ["plumb_bob", "rational_polynomial", ""])
def test_all_eight_coefficients_apply_whatever_the_label(label):
    expected = replace(LENS, distortion=EIGHT, distortion_model="rational_polynomial").project(
        POINT
    )
    np.testing.assert_allclose(decode(d=EIGHT, distortion_model=label).project(POINT), expected)


@pytest.mark.parametrize("label", ["plumb_bob", "rational_polynomial", "none"])
def test_zero_coefficients_are_a_pinhole_whatever_the_flags(label):
    assert decode(d=[0.0] * 8, distortion_model=label, roi=region(do_rectify=True)).is_pinhole


def test_a_fisheye_is_told_by_its_label():
    assert decode(d=[0.1, 0.01, 0, 0], distortion_model="equidistant").is_fisheye


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"k": [0.0] * 9, "p": [0.0] * 12}, "neither K nor P"),
        ({"k": [-600, 0, 322, 0, 600, 238, 0, 0, 1]}, "fx is -600"),
        ({"k": [600, 0, np.nan, 0, 600, 238, 0, 0, 1]}, "cx is nan"),
        ({"k": [600, 0, 0, 0, 600, 0, 0, 0, 1]}, "principal point"),
        ({"d": [0.1] * 12}, "coefficients"),
        ({"d": [0.1], "distortion_model": "omnidirectional"}, "omnidirectional"),
        ({"binning_x": 1000}, "fx is 0.6"),
    ],
)
def test_a_refusal_names_the_value(changes, words):
    with pytest.raises(InputError, match=words):
        decode(**changes)


numbers = st.floats() | st.floats(10, 1000) | st.just(0.0)
counts = st.integers(0, 4) | st.integers(0, 2**32 - 1)


@given(
    st.booleans(),
    st.fixed_dictionaries(
        {},
        optional={
            "k": st.lists(numbers, min_size=9, max_size=9),
            "p": st.lists(numbers, min_size=12, max_size=12),
            "d": st.lists(numbers, max_size=15),
            "distortion_model": st.sampled_from(DISTORTION_MODELS) | st.text(),
            "roi": st.builds(region, counts, counts, counts, counts),
            **dict.fromkeys(("width", "height", "binning_x", "binning_y"), counts),
        },
    ),
)
def test_any_message_gives_finite_intrinsics_or_our_error(rectified, changes):
    try:
        intrinsics = decode(rectified, **changes)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(intrinsics.lens).all() and intrinsics.fx > 0 < intrinsics.fy
