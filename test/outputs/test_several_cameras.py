import numpy as np
import pytest
from support.rigs import POSES, filmed

from ipnet_ros import Hand
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transforms import inverted, transform_points
from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.outputs.several_cameras import Timeline, Turn
from ipnet_ros.sources.placement import Placement


def test_only_a_newer_stamp_goes_out_and_a_late_image_is_refused():
    timeline = Timeline()
    assert timeline.admit("a", 10.0, now=0) is Turn.NEWEST
    assert timeline.admit("b", 10.0, now=0) is Turn.EARLIER
    assert timeline.admit("c", 9.95, now=0) is Turn.EARLIER
    assert timeline.admit("c", 10.01, now=0) is Turn.NEWEST
    with pytest.raises(InputError, match=r"0\.31 s before"):
        timeline.admit("d", 9.7, now=0)
    with pytest.raises(InputError, match="do not advance"):
        timeline.admit("a", 10.0, now=0)


@pytest.mark.parametrize(("own_clock", "once_alone"), [(0.0, Turn.RESTART), (500.0, Turn.NEWEST)])
def test_a_camera_with_its_own_clock_counts_only_once_the_others_are_silent(own_clock, once_alone):
    timeline = Timeline()
    timeline.admit("a", 100.0, now=0)
    with pytest.raises(InputError, match="synchronise the clocks"):
        timeline.admit("b", own_clock, now=0.1)
    assert timeline.admit("a", 100.1, now=0.1) is Turn.NEWEST
    assert timeline.admit("b", own_clock + 1, now=1) is once_alone


def test_stamps_do_not_go_back_when_a_camera_that_ran_ahead_dies():
    timeline = Timeline()
    timeline.admit("a", 10.9, now=0)
    with pytest.raises(InputError):
        timeline.admit("b", 10.6, now=0.6)
    assert timeline.admit("b", 11.0, now=1) is Turn.NEWEST


def test_hands_in_the_world_frame_are_drawn_and_segmented_as_in_the_cameras():
    frame, pose = filmed()[0], POSES["left"]
    image = DepthFrame(frame.depth, frame.intrinsics)
    in_world = Hand(1, frame.hands[0], 1.0, np.zeros(21), True, False, np.zeros(3), np.zeros(3))
    backwards = np.eye(4)
    backwards[:3, 3] = -1.3 * pose[:3, 2]
    placed = CameraView(image, [in_world], placement=Placement("base", pose))
    plain = CameraView(image, [in_world.transformed(inverted(pose))])
    behind = CameraView(image, [in_world.transformed(backwards)], placement=Placement("base", pose))

    assert np.array_equal(placed.picture(), plain.picture())
    assert not np.array_equal(placed.picture(), behind.picture())
    assert len(behind.labelled_points()) == 0
    for cloud in (CameraView.labelled_points, CameraView.scene_points):
        moved, own = (
            np.column_stack([cloud(view)[axis] for axis in "xyz"]) for view in (placed, plain)
        )
        assert len(own) > 100
        np.testing.assert_allclose(moved, transform_points(pose, own), atol=1e-5)
