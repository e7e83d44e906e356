from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.teleop_bench import HALF_ROUND, PERIOD, TOOL, Bench, angle_between, moved

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import ToolPose

# A camera that looks along the base's x: its right is the base's -y, and its down is -z.
LOOKING_ALONG_X = tuple(Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]).as_quat())


def assert_same_pose(first, second, tolerance=1e-9):
    assert_allclose(first.position, second.position, atol=tolerance)
    assert angle_between(first, second) < tolerance


def test_the_first_target_is_the_tools_pose_with_the_camera_turned_half_round():
    (first,) = Bench(base_from_camera=HALF_ROUND).press().commands
    assert_same_pose(first.pose, TOOL)
    assert first.frame_id == "base" and np.allclose(first.twist, 0)


@pytest.mark.parametrize(
    ("camera", "shift", "turn"),
    [
        (HALF_ROUND, (-0.1, -0.04, 0.02), (-0.5, 0, 0.2)),
        (LOOKING_ALONG_X, (0.02, -0.1, -0.04), (0.2, -0.5, 0)),
    ],
)
def test_the_tool_moves_and_turns_as_the_wrist_does_in_the_room(camera, shift, turn):
    bench = Bench(base_from_camera=camera).press().glide((0.1, 0.04, 0.02), (0.5, 0, 0.2))
    assert_same_pose(bench.tool.pose, moved(TOOL, shift, turn))


def test_scale_and_position_only():
    bench = Bench(scale=0.5, position_only=True).press().glide((0.1, 0, 0), (0.5, 0, 0))
    assert_same_pose(bench.tool.pose, moved(TOOL, (0.05, 0, 0)))


def test_a_new_press_starts_from_where_the_tool_is():
    bench = Bench().press().glide((0.1, 0, 0))
    bench.held = False
    bench.run().glide((-0.3, 0, 0), (0, 1, 0)).press().run(10)
    assert_same_pose(bench.tool.pose, moved(TOOL, (0.1, 0, 0)))


def test_speed_turning_and_the_box_hold_for_a_fast_hand():
    bench = (
        Bench(box=(0.3, 0, 0.25, 0.5, 0.2, 0.4)).press().glide((0.6, 0, -0.3), (0, 2, 0), frames=90)
    )
    steps = list(pairwise(bench.sent("pose")))
    assert max(np.linalg.norm(b.position - a.position) for a, b in steps) == pytest.approx(
        0.25 * PERIOD
    )
    assert max(angle_between(a, b) for a, b in steps) == pytest.approx(1.0 * PERIOD)
    assert all(pose.position[0] <= 0.5 and pose.position[2] >= 0.25 for pose in bench.sent("pose"))
    assert_allclose(bench.tool.pose.position, (0.5, 0.1, 0.25))


def test_the_target_waits_for_a_blocked_arm_and_returns_to_it_on_release():
    bench = Bench().press()
    bench.is_blocked = True
    bench.glide((0.3, 0, 0), (0, 0, 1.5))
    assert_same_pose(bench.commands[-1].pose, moved(TOOL, (0.05, 0, 0), (0, 0, 0.3)))
    assert_allclose(bench.commands[-1].twist, (0.25, 0, 0, 0, 0, 1.0), atol=1e-9)
    bench.held = False
    assert_same_pose(bench.run().commands[-1].pose, TOOL)


def test_an_arm_that_follows_only_the_twist_arrives_too():
    bench = Bench(base_from_camera=HALF_ROUND).press()
    bench.is_blocked = True
    bench.change_hand(wrist=moved(bench.hands[0].wrist, (0.1, 0, 0), (0.4, 0, 0)))
    for _ in range(90):
        step = bench.run().commands[-1].twist * PERIOD
        bench.tool = ToolPose("base", moved(bench.tool.pose, step[:3], step[3:]))
    assert_same_pose(bench.tool.pose, moved(TOOL, (-0.1, 0, 0), (-0.4, 0, 0)), 1e-4)


def test_the_gripper_keeps_its_grip_over_a_stop_and_then_opens_gradually():
    bench = Bench()
    bench.change_hand(pinch=0.01)
    bench.press().held = False
    bench.run().change_hand(pinch=0.12)
    assert set(bench.press().sent("gripper")) == {0.0}
    openings = bench.run(20).sent("gripper")
    assert openings[-1] == 1 and np.diff(openings).max() == pytest.approx(2 * PERIOD)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_from_camera": (0, 0, 3.14)}, "unit quaternion"),
        ({"base_from_camera": (0, 0, 0, 0)}, "unit quaternion"),
        ({"box": (1, 0, 0, 0, 1, 1)}, "larger max"),
        ({"box": ("a",) * 6}, "finite numbers"),
        ({"gripper_closed": 0.1}, "under gripper_open"),
        ({"max_speed": float("nan")}, "max_speed must be"),
        ({"finger_message": "Float64MultiArray"}, "joint_names must give"),
        ({"joint_names": (0, 1)}, "in quotes"),
        ({"joint_names": ("a", "a")}, "a is repeated"),
        ({"joint_names": ("a", "b"), "joint_offsets": (1.0,)}, "joint_offsets has 1 values"),
        ({"joint_names": ("a",), "joint_signs": (2,)}, "1 or -1"),
    ],
)
def test_bad_options_are_refused_by_name(options, words):
    with pytest.raises(OptionError, match=words):
        TeleopOptions(**options)
