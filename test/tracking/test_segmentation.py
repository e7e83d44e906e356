import numpy as np
import pytest
from support.reported_hand import make_hand

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.scenes import solids
from ipnet_ros.simulation.scenes.raster import EMPTY_M, draw_mesh, draw_solids
from ipnet_ros.tracking.segmentation import HAND, HELD, label_points

LENS = Intrinsics(460, 460, 320, 240, 640, 480)
HOLDER = make_hand(3)
WALL = solids.solid(solids.BOX, (0, 0, 1.2), (2, 2, 0.01))
BALL_IN_THE_PALM = solids.ball(np.array([0, 0.01, 0.45]), 0.035, solids.HELD)
BALL_NEARBY = solids.ball(np.array([0.16, 0, 0.5]), 0.035, solids.FURNITURE)
TABLE_UNDER_THE_HAND = solids.solid(solids.BOX, (0, 0, 0.53), (0.5, 0.4, 0.01))


def label(hands, *things):
    """The cloud, and what the renderer says each of its points is."""
    depth, truth = np.full((480, 640), EMPTY_M, np.float32), np.zeros((480, 640), np.uint8)
    model = load_hand_model()
    for index, hand in enumerate(hands):
        arm = hand.state.to_camera(model.skin(hand.state.angles, hand.state.shape))
        draw_mesh(depth, truth, LENS.lens, arm, model.arm_faces, solids.FIRST_HAND + index)
    draw_solids(depth, truth, LENS.lens, np.vstack([WALL, *things]))
    cloud = label_points(DepthFrame(depth, LENS), hands)
    columns, rows = (
        LENS.project(np.column_stack([cloud[axis] for axis in "xyz"])).round().astype(int).T
    )
    return cloud, truth[rows, columns]


def test_a_held_ball_is_told_from_the_hand_and_from_a_ball_nearby():
    cloud, truth = label([HOLDER], BALL_IN_THE_PALM, BALL_NEARBY)
    assert set(truth[cloud["label"] == HELD]) == {solids.HELD}
    assert (cloud["label"][truth == solids.HELD] == HELD).mean() > 0.9
    assert set(cloud["label"][truth == solids.FIRST_HAND]) == {HAND}
    assert solids.FURNITURE not in truth and set(cloud["track_id"]) == {3}


@pytest.mark.parametrize("things", [(), (TABLE_UNDER_THE_HAND,)], ids=["forearm", "table"])
def test_neither_the_forearm_nor_a_table_is_held(things):
    cloud, _ = label([HOLDER], *things)
    assert set(cloud["label"]) == {HAND} and len(cloud) > 300


def test_two_hands_side_by_side_keep_their_own_points():
    cloud, truth = label([HOLDER, make_hand(4, "left", position=(-0.11, 0.08, 0.5))])
    assert set(cloud["label"]) == {HAND}
    assert (cloud["track_id"] == np.where(truth == solids.FIRST_HAND, 3, 4)).mean() > 0.99


@pytest.mark.parametrize("position", [(3, 0, 0.5), (0, 0, -0.5)])
def test_a_hand_out_of_view_has_no_points(position):
    frame = DepthFrame(np.full((480, 640), 900, np.uint16), LENS)
    assert len(label_points(frame, [make_hand(position=position)])) == 0
