from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.teleop_bench import (
    HALF_ROUND,
    PERIOD,
    TOOL,
    Bench,
    angle_between,
    distance_between,
    moved,
)

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop import TeleopOptions

# A camera that looks along the base's x: its right is the base's -y, and its down is -z.
LOOKING_ALONG_X = tuple(Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]).as_quat())


def assert_same_pose(first, second, tolerance=1e-9):
    assert_allclose(first.position, second.position, atol=tolerance)
    assert angle_between(first, second) < tolerance


def test_the_first_target_is_the_tools_pose_with_the_camera_turned_half_round():
    (first,) = Bench(base_from_camera=HALF_ROUND).press().commands
    assert_allclose(first.pose, TOOL.as_matrix(), atol=1e-9)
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
    assert_same_pose(bench.tool, moved(TOOL, shift, turn))


def test_scale_and_position_only():
    bench = Bench(scale=0.5, position_only=True).press().glide((0.1, 0, 0), (0.5, 0, 0))
    assert_same_pose(bench.tool, moved(TOOL, (0.05, 0, 0)))


def test_a_new_press_starts_from_where_the_tool_is():
    bench = Bench().press().glide((0.1, 0, 0))
    bench.release().glide((-0.3, 0, 0), (0, 1, 0)).press().run(10)
    assert_same_pose(bench.tool, moved(TOOL, (0.1, 0, 0)))


def test_speed_turning_and_the_box_hold_for_a_fast_hand():
    bench = Bench(box=(0.3, 0, 0.25, 0.5, 0.2, 0.4)).press().glide((0.6, 0, -0.3), (0, 2, 0))
    steps = list(pairwise(bench.targets))
    assert max(distance_between(*step) for step in steps) == pytest.approx(0.25 * PERIOD)
    assert max(angle_between(*step) for step in steps) == pytest.approx(1.0 * PERIOD)
    assert all(pose.position[0] <= 0.5 and pose.position[2] >= 0.25 for pose in bench.targets)
    assert_allclose(bench.tool.position, (0.5, 0.1, 0.25))


def test_a_late_frame_loses_none_of_a_slow_reach():
    bench = Bench().press().glide((0.04, 0, 0), frames=10)
    bench.change_hand(moved(bench.hands[0].wrist, (0.02, 0, 0))).run(period=0.15)
    assert_same_pose(bench.run(10).tool, moved(TOOL, (0.06, 0, 0)))


@pytest.mark.parametrize("arm_follows", ["pose", "twist"])
@pytest.mark.parametrize("speed", [0.5, 1.0, 2.0])
def test_the_target_stops_when_a_quick_hand_does(speed, arm_follows):
    bench = Bench()
    bench.arm_follows = arm_follows
    bench.press().glide((0.4 * speed, 0, 0), (0, 0, 1.5 * speed), frames=12)
    when_the_hand_stopped = bench.targets[-1]
    assert distance_between(when_the_hand_stopped, TOOL) > 0.08
    assert bench.run(60).status.startswith("engaged")
    assert distance_between(bench.tool, when_the_hand_stopped) < 0.026
    assert angle_between(bench.tool, when_the_hand_stopped) < 0.101


def push_a_blocked_arm(frames=60):
    """The arm stays where it is, and its encoders tremble."""
    bench = Bench().press()
    bench.arm_follows = None
    for frame in range(frames):
        bench.tool = moved(TOOL, (0, 1e-5 * (frame % 2), 0))
        bench.glide((0.005, 0, 0), (0, 0, 0.025), frames=1)
    return bench


def test_the_target_waits_for_a_blocked_arm_and_drops_the_rest():
    bench = push_a_blocked_arm()
    at_the_lead = moved(TOOL, (0.05, 0, 0), (0, 0, 0.3))
    assert_same_pose(bench.targets[-1], at_the_lead, 1e-4)
    bench.arm_follows = "pose"
    assert bench.run(60).status.startswith("engaged")
    assert_same_pose(bench.tool, at_the_lead, 1e-4)


def test_the_twists_are_bounded_while_a_trembling_pose_shows_no_motion():
    travel = np.sum(push_a_blocked_arm(120).sent("twist"), axis=0) * PERIOD
    assert 0.09 < travel[0] <= 0.1 and 0.5 < travel[5] <= 0.6


@pytest.mark.parametrize(
    "halt",
    [
        lambda bench: setattr(bench, "held", False),
        lambda bench: setattr(bench, "hands", []),
        lambda bench: setattr(bench, "hands", None),
        lambda bench: bench.change_hand(confidence=0.1),
        lambda bench: bench.ages.update(tool=1.0),
        lambda bench: setattr(bench, "tool_frame", "world"),
    ],
    ids=["release", "lost hand", "late frame", "doubt", "old tool pose", "another base"],
)
def test_a_stop_or_a_pause_brings_the_target_back_to_the_tool(halt):
    bench = push_a_blocked_arm(10)
    assert distance_between(bench.targets[-1], TOOL) > 0.04
    halt(bench)
    assert_same_pose(bench.run(4).targets[-1], TOOL, 1e-4)
    assert bench.commands[-1].frame_id == "base" and not bench.commands[-1].twist.any()


@pytest.mark.parametrize("is_paused", [False, True])
@pytest.mark.parametrize(
    "nonsense",
    [
        moved(TOOL, -TOOL.position),
        moved(TOOL, (0, 0, 0.07)),
        moved(TOOL, (0.04, 0, 0)),
        moved(TOOL, turn=(0, 0.25, 0)),
        moved(TOOL, turn=(3.1, 0, 0)),
    ],
)
def test_a_tool_pose_that_jumps_is_never_commanded(nonsense, is_paused):
    bench = Bench().press().change_hand(confidence=0.1 if is_paused else 1.0).run(3)
    bench.arm_follows, bench.tool = None, nonsense
    assert bench.run().status.startswith("stopped: the tool pose jumped")
    assert "has not changed since it jumped" in bench.change_hand(confidence=1.0).press().status
    for target in bench.targets:
        assert_same_pose(target, TOOL)


@pytest.mark.parametrize(
    ("shift", "turn"),
    [((0.04, 0, 0), (0, 0, 0)), ((0, -0.01, 0), (0, 0, 0)), ((0, 0, 0), (0.2, 0, 0))],
)
@pytest.mark.parametrize("flickers", [False, True])
def test_a_frozen_tool_pose_stops_the_twists(shift, turn, flickers):
    bench = Bench().press()
    bench.arm_follows = None
    hands = bench.glide(shift, turn, frames=1).hands
    for frame in range(200):
        is_late = flickers and frame % 10 > 5
        bench.hands = None if is_late else hands
        bench.run()
    assert bench.status.startswith("stopped: the tool pose is frozen")
    travel = np.sum(bench.sent("twist"), axis=0) * PERIOD
    assert np.linalg.norm(travel[:3]) < 0.11 and np.linalg.norm(travel[3:]) < 0.66


def test_a_still_hand_and_a_still_tool_are_no_fault():
    assert Bench().press().run(150).status.startswith("engaged")


def test_an_arm_that_follows_only_the_twist_arrives_too():
    bench = Bench(base_from_camera=HALF_ROUND)
    bench.arm_follows = "twist"
    bench.press().glide((0.1, 0, 0), (0.4, 0, 0)).run(60)
    assert_same_pose(bench.tool, moved(TOOL, (-0.1, 0, 0), (-0.4, 0, 0)), 1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_from_camera": (0, 0, 3.14)}, "unit quaternion"),
        ({"base_from_camera": (0, 0, 0, 0)}, "unit quaternion"),
        ({"box": (1, 0, 0, 0, 1, 1)}, "larger max"),
        ({"box": ("a",) * 6}, "finite numbers"),
        ({"gripper_closed": 0.1}, "under gripper_open"),
        ({"gripper_positions": (0.04, 0.04)}, "two different numbers"),
        ({"gripper_joint": "finger"}, "needs gripper_positions"),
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
