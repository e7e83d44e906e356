from dataclasses import replace

import numpy as np
import pytest
from support.teleop_bench import TOOL, WRIST, Bench, moved

from ipnet_ros.teleop.signals import ToolPose, Unsafe, checked_pose


def test_nothing_is_sent_before_a_press():
    bench = Bench().run(30)
    assert bench.status.startswith("stopped") and not bench.commands
    assert bench.press().status == "engaged: arm following right hand 7"


def test_a_button_that_is_held_from_the_start_engages_nothing():
    bench = Bench()
    bench.held = True
    assert not bench.run(30).commands


def test_two_publishers_that_disagree_cannot_keep_engaging():
    bench = Bench().press()
    bench.held = False
    sent = len(bench.run().commands)
    for frame in range(60):
        bench.held = frame % 4 == 0
        bench.run()
    assert len(bench.commands) == sent


# How it comes about, the reason given, and the frames at 30 Hz by which the robot has stopped.
FAULTS = {
    "release": (lambda b: setattr(b, "held", False), "released", 1),
    "dead button": (lambda b: setattr(b, "held", None), "button's messages stopped", 8),
    "old button": (lambda b: b.ages.update(button=3.0), "in the past", 1),
    "silent tracker": (lambda b: setattr(b, "hands", None), "tracker went silent", 8),
    "lost hand": (lambda b: setattr(b, "hands", []), "hand was lost", 7),
    "another hand": (lambda b: b.change_hand(track_id=8), "hand was lost", 7),
    "another hand with the same id": (
        lambda b: b.change_hand(wrist=moved(WRIST, (0.25, 0, 0))),
        "jumped",
        1,
    ),
    "changed side": (lambda b: b.change_hand(side="left"), "side changed", 1),
    "doubtful side": (lambda b: b.change_hand(side=None), "side changed", 1),
    "time reset": (lambda b: setattr(b, "stamp", 0.0), "time went back", 1),
    "old frames": (lambda b: b.ages.update(hands=0.3), "in the past", 1),
    "future frames": (lambda b: b.ages.update(hands=-0.3), "in the future", 1),
    "another camera": (lambda b: setattr(b, "camera_frame", "other"), "camera's frame changed", 1),
    "silent robot": (lambda b: setattr(b, "tool", None), "tool pose is not arriving", 8),
    "old tool pose": (lambda b: b.ages.update(tool=1.0), "in the past", 1),
    "another base": (lambda b: setattr(b, "tool", ToolPose("world", TOOL)), "frame changed", 1),
    "pushed arm": (
        lambda b: setattr(b, "tool", ToolPose("base", moved(TOOL, (0, 0.2, 0)))),
        "moved away",
        1,
    ),
    "stalled process": (lambda b: setattr(b, "now", b.now + 1), "messages stopped", 1),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_stops_the_robot_until_a_fresh_press(name):
    cause, reason, frames = FAULTS[name]
    bench = Bench().press().run(5)
    hands, tool, ages = list(bench.hands), bench.tool, dict(bench.ages)
    cause(bench)
    assert bench.run(frames).status.startswith("stopped") and reason in bench.status
    assert not bench.commands[-1].twist.any() and bench.commands[-1].gripper is None

    sent = len(bench.commands)
    bench.hands, bench.tool, bench.ages, bench.held = hands, tool, ages, True
    assert len(bench.run(30).commands) == sent
    assert bench.press().status.startswith("engaged")


def test_a_frozen_frame_counts_as_silence():
    bench = Bench().press()
    stamp, poses = bench.stamp, len(bench.sent("pose"))
    for _ in range(8):
        bench.stamp = stamp - 1 / 30
        bench.run()
    assert "silent" in bench.status and len(bench.sent("pose")) == poses + 1


@pytest.mark.parametrize("gap", [[], None], ids=["empty frames", "no frames"])
def test_a_short_gap_pauses_and_then_resumes(gap):
    bench = Bench().press().glide((0.1, 0, 0), frames=10)
    hands, bench.hands, poses = bench.hands, gap, len(bench.sent("pose"))
    assert bench.run(4).status.startswith("paused")
    assert len(bench.sent("pose")) == poses and not bench.commands[-1].twist.any()
    bench.hands = hands
    assert bench.run().status.startswith("engaged")


def test_a_second_hand_that_comes_in_is_not_followed():
    bench = Bench().press()
    bench.hands.insert(0, replace(bench.hands[0], track_id=3, wrist=moved(WRIST, (0.05, 0, 0))))
    assert bench.run(20).status.startswith("engaged")
    np.testing.assert_allclose(bench.tool.pose.position, TOOL.position)


@pytest.mark.parametrize(
    ("options", "cause", "reason"),
    [
        ({"base_from_camera": ()}, lambda b: None, "set base_from_camera"),
        ({}, lambda b: setattr(b, "tool", None), "tool pose is not arriving"),
        ({}, lambda b: b.ages.update(tool=5.0), "tool pose is stamped over 0.25 s in the past"),
        ({}, lambda b: setattr(b, "hands", None), "tracker's output is not arriving"),
        ({}, lambda b: b.change_hand(side=None), "no right hand"),
        ({"operator_side": "left"}, lambda b: None, "no left hand"),
        ({}, lambda b: b.hands.append(replace(b.hands[0], track_id=9)), "2 right hands"),
        ({"box": (0, 0, 0, 0.2, 0.2, 0.2)}, lambda b: None, "outside the box"),
    ],
)
def test_it_refuses_to_engage_and_says_why(options, cause, reason):
    bench = Bench(**options)
    cause(bench)
    assert reason in bench.press().run(5).status and not bench.commands


def test_a_hand_that_arrives_after_the_press_is_not_followed():
    bench = Bench()
    hands, bench.hands = bench.hands, []
    bench.press().hands = hands
    assert not bench.run(30).commands


@pytest.mark.parametrize(
    ("position", "quaternion"), [([0, 0, np.nan], [0, 0, 0, 1]), ([0, 0, 0], [0, 0, 0, 0])]
)
def test_an_invalid_pose_stops_the_robot(position, quaternion):
    with pytest.raises(Unsafe):
        checked_pose("the tool pose", position, quaternion)
    bench = Bench().press()
    bench.teleoperator.on_tool(
        lambda: checked_pose("the tool pose", position, quaternion), 0.0, bench.now
    )
    assert bench.run().status == "stopped: the tool pose is not a valid pose"
