import numpy as np
import pytest

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.options import ReadOptions

LENSES = [
    Intrinsics(60, 61, 35, 22, 64, 48, (0.05, -0.02, 0.004, 0.01, 0)),
    Intrinsics(60, 61, 35, 22, 64, 48, (0.05, -0.02, 0.01, 0.02), "equidistant"),
]
PIXELS = np.stack(np.meshgrid(np.arange(64), np.arange(48)), axis=-1)


@pytest.mark.parametrize("lens", LENSES)
def test_mirrored_depth_gives_the_same_points_on_the_other_side(lens):
    depth = np.random.default_rng(0).uniform(0.4, 1, (48, 64))
    frame = corrected(depth, lens, ReadOptions(mirrored=True))
    as_stored = lens.unproject(PIXELS, depth)
    points = frame.intrinsics.unproject(PIXELS, frame.depth)
    np.testing.assert_allclose(points[:, ::-1], as_stored * (-1, 1, 1), atol=1e-6)


@pytest.mark.parametrize("lens", LENSES)
def test_radial_depth_of_a_flat_wall_becomes_flat_and_keeps_its_holes(lens):
    ranges = np.linalg.norm(lens.unproject(PIXELS, 0.8), axis=-1)
    raw = np.rint(ranges / 0.00025).astype(np.uint16)
    raw[0, :2] = 0, 65535
    frame = corrected(raw, lens, ReadOptions(radial=True), unit=0.00025)
    np.testing.assert_allclose(frame.depth[1:], 0.8, atol=0.001)
    assert frame.depth[0, :2].tolist() == [0, 0]
