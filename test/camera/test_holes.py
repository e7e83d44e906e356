import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.camera.holes import without_scattered_holes

LENS = Intrinsics(300, 300, 160, 120)
SLOPE = np.tile(np.arange(500, 820, dtype=np.uint16), (240, 1))
ROWS, COLUMNS = np.indices(SLOPE.shape)


@pytest.mark.parametrize(
    "kept",
    [
        np.random.default_rng(0).random(SLOPE.shape) < 0.5,
        (ROWS % 2 == 0) & (COLUMNS % 2 == 0),
        (ROWS % 3 == 0) & (COLUMNS % 3 == 0),
        ROWS % 3 > 0,
    ],
    ids=["speckle", "twice the size", "three times the size", "rows"],
)
def test_scattered_holes_are_filled_from_their_neighbours(kept):
    filled = without_scattered_holes(DepthFrame(SLOPE * kept, LENS)).depth
    assert (np.abs(filled - to_metres(SLOPE)) < 0.0025).mean() > 0.97


def test_the_gaps_between_fingers_stay():
    depth = SLOPE.copy()
    depth[100:140, 140:180:10] = 0
    frame = DepthFrame(depth, LENS)
    assert without_scattered_holes(frame) is frame
