"""Where the rotation from the hands' frame to the robot's comes from."""

import pytest
from numpy.testing import assert_allclose
from support.teleop_bench import TOOL, Bench

from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer
from ipnet_ros.teleop import Teleoperator, TeleopOptions

HALF_ROUND = (0, 0, 1, 0)
QUARTER_ROUND = (0, 0, 0.5**0.5, 0.5**0.5)


def bench_with(hands_frame, base_from_camera, stamp=None):
    bench = Bench(base_from_camera=base_from_camera)
    mount = Transform("base", "camera", (1, 2, 3), QUARTER_ROUND, stamp)
    bench.teleoperator = Teleoperator(bench.options, TransformBuffer([mount]))
    bench.camera_frame = hands_frame
    return bench


@pytest.mark.parametrize(
    ("hands_frame", "base_from_camera", "shift"),
    [
        ("camera", (), (0, 0.1, 0)),
        ("camera", HALF_ROUND, (-0.1, 0, 0)),
        ("base", (), (0.1, 0, 0)),
        ("base", HALF_ROUND, (0.1, 0, 0)),
    ],
    ids=["tf", "given_over_tf", "in_the_base_frame", "in_the_base_frame_with_an_old_rotation"],
)
def test_the_tool_moves_the_way_that_the_hand_does(hands_frame, base_from_camera, shift):
    bench = bench_with(hands_frame, base_from_camera).press().glide((0.1, 0, 0))
    assert_allclose(bench.tool.position - TOOL.position, shift, atol=1e-6)


@pytest.mark.parametrize(("hands_frame", "stamp"), [("elsewhere", None), ("camera", 5000.0)])
def test_a_frame_that_is_unknown_or_moves_drives_nothing(hands_frame, stamp):
    bench = bench_with(hands_frame, (), stamp).press().glide((0.1, 0, 0), frames=5)
    assert f"no static transform joins the hands' frame '{hands_frame}'" in bench.status
    assert not bench.commands


def test_a_setup_for_fingers_drives_no_arm_unless_it_asks():
    assert not TeleopOptions(retarget="leap_hand_right").drives_arm
    assert TeleopOptions(retarget="leap_hand_right", arm_with_fingers=True).drives_arm
