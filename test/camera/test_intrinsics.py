import cv2
import numpy as np
import pytest

from ipnet_ros import Error, Intrinsics

POINTS = np.random.default_rng(0).uniform((-0.3, -0.2, 0.5), (0.3, 0.2, 1.0), (50, 3))
K = np.array([[500.0, 0, 320], [0, 510, 240], [0, 0, 1]])
LENSES = [
    ((), "plumb_bob"),
    ((-0.2, 0.05, 0.001, -0.002, 0.01), "plumb_bob"),
    ((5.0, 3.2, 1e-4, -1e-4, 0.16, 5.3, 4.9, 0.87), "rational_polynomial"),
    ((0.02, -0.01, 0.003, 0.0), "equidistant"),
]


@pytest.mark.parametrize(("coefficients", "model"), LENSES)
def test_projection_matches_opencv_and_unprojection_undoes_it(coefficients, model):
    lens = Intrinsics(500, 510, 320, 240, distortion=coefficients, distortion_model=model)
    project = cv2.fisheye.projectPoints if lens.is_fisheye else cv2.projectPoints
    expected = project(
        POINTS[None], np.zeros(3), np.zeros(3), K, np.array(coefficients or (0.0,) * 4)
    )[0]
    np.testing.assert_allclose(lens.project(POINTS), expected.reshape(-1, 2), atol=1e-6)
    np.testing.assert_allclose(
        lens.unproject(lens.project(POINTS), POINTS[:, 2]), POINTS, atol=1e-5
    )


def test_a_point_behind_the_camera_has_no_pixel():
    assert np.isnan(Intrinsics(500, 500, 320, 240).project([0, 0, -1])).all()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"fx": 0}, "fx is 0"),
        ({"fy": -500}, "fy is -500"),
        ({"cx": float("nan")}, "cx is nan"),
        ({"fx": "wide"}, "numbers"),
        ({"width": 0}, "width is 0"),
        ({"distortion": (float("inf"),)}, "finite"),
        ({"distortion_model": "magic"}, "plumb_bob"),
    ],
)
def test_impossible_intrinsics_are_refused_by_value(change, named):
    with pytest.raises(Error, match=named):
        Intrinsics(**{"fx": 500, "fy": 500, "cx": 320, "cy": 240, **change})
