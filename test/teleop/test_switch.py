"""When teleoperation engages, pauses and stops."""

from dataclasses import replace

import numpy as np
import pytest
from support.teleop_bench import (
    TOOL,
    WRIST,
    Bench,
    bent,
    distance_between,
    errors_with,
    keypoints_of,
    moved,
    wrist_fields,
)

from ipnet_ros.teleop.inputs import ToolReport

FIST = keypoints_of(**bent("index", "middle", "ring", "little"))


def test_nothing_is_sent_before_a_press():
    bench = Bench().run(30)
    assert bench.status.startswith("stopped") and not bench.commands
    assert bench.engage().status == "engaged: arm following right hand 7"


def test_a_button_that_is_held_from_the_start_engages_nothing():
    bench = Bench()
    bench.held = True
    assert not bench.run(30).commands
    assert "press was ignored: the button was already held" in bench.status


def test_two_publishers_that_disagree_cannot_keep_engaging():
    bench = Bench().press()
    bench.held = False
    sent = len(bench.run().commands)
    for frame in range(60):
        bench.held = frame % 4 == 0
        bench.run()
    assert len(bench.commands) == sent
    assert "press was ignored: the button must stay released for 0.25 s" in bench.status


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
    "another base": (lambda b: setattr(b, "tool_frame", "world"), "frame changed", 1),
    "pushed arm": (
        lambda b: setattr(b, "tool", moved(TOOL, (0, 0.2, 0))),
        "moved away",
        1,
    ),
    "clock reset": (lambda b: setattr(b, "now", 0.0), "already held", 1),
    "flipped wrist": (lambda b: b.change_hand(moved(WRIST, turn=(3.05, 0, 0))), "turned", 1),
    "snapped wrist": (lambda b: b.change_hand(moved(WRIST, turn=(0, 0, 1.0))), "turned", 1),
    "instant fist": (lambda b: b.change_hand(keypoints=FIST), "changed shape", 1),
    "smaller hand": (lambda b: b.change_hand(keypoints=0.8 * keypoints_of()), "changed size", 1),
    "shared id": (lambda b: b.hands.append(b.hands[0]), "same id", 1),
    "NaN stamp": (lambda b: b.ages.update(hands=np.nan), "is stamped", 1),
    "NaN pinch": (lambda b: b.change_hand(pinch=np.nan), "invalid number", 1),
    "NaN confidence": (lambda b: b.change_hand(confidence=np.nan), "invalid number", 1),
    "NaN error": (lambda b: b.change_hand(joint_errors=errors_with([8], np.nan)), "invalid", 1),
    "NaN keypoints": (lambda b: b.change_hand(keypoints=FIST * np.nan), "invalid number", 1),
    "no quaternion": (lambda b: b.change_hand(wrist_quaternion=np.zeros(4)), "invalid number", 1),
    "stalled process": (lambda b: setattr(b, "now", b.now + 1), "messages stopped", 1),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_stops_the_robot_until_a_fresh_press(name):
    cause, reason, frames = FAULTS[name]
    bench = Bench().engage()
    hands, tool, ages = list(bench.hands), bench.tool, dict(bench.ages)
    cause(bench)
    assert bench.run(frames).status.startswith("stopped") and reason in bench.status
    assert not bench.commands[-1].twist.any() and bench.commands[-1].gripper is None
    assert max(distance_between(target, TOOL) for target in bench.targets) < 1e-9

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
    assert "silent" in bench.status
    assert len(bench.sent("pose")) == poses + 2  # the pause and the stop


@pytest.mark.parametrize("gap", [[], None], ids=["empty frames", "no frames"])
def test_a_short_gap_pauses_and_then_resumes(gap):
    bench = Bench().press().glide((0.1, 0, 0), frames=10)
    hands, bench.hands, sent = bench.hands, gap, len(bench.commands)
    assert bench.run(4).status.startswith("paused")
    (halt,) = bench.commands[sent:]
    assert not halt.twist.any()
    bench.hands = hands
    assert bench.run().status.startswith("engaged")


def test_a_second_hand_that_comes_in_is_not_followed():
    bench = Bench().press()
    bench.hands.insert(
        0, replace(bench.hands[0], track_id=3, **wrist_fields(moved(WRIST, (0.05, 0, 0))))
    )
    assert bench.run(20).status.startswith("engaged")
    np.testing.assert_allclose(bench.tool.position, TOOL.position)


@pytest.mark.parametrize(
    ("options", "cause", "reason"),
    [
        ({"base_from_camera": ()}, lambda b: None, "set base_from_camera"),
        ({}, lambda b: setattr(b, "tool", None), "tool pose is not arriving"),
        ({}, lambda b: b.ages.update(tool=5.0), "tool pose is stamped over 0.25 s in the past"),
        ({}, lambda b: setattr(b, "hands", None), "tracker's output is not arriving"),
        ({}, lambda b: b.change_hand(side=None), "no right hand"),
        ({"operator_side": "left"}, lambda b: b.change_hand(side="right"), "no left hand"),
        ({}, lambda b: b.change_hand(confidence=0.5), "confidence"),
        ({}, lambda b: setattr(b, "tool_frame", ""), "names no frame"),
        ({}, lambda b: b.hands.append(replace(b.hands[0], track_id=9)), "2 right hands"),
        ({"box": (0, 0, 0, 0.2, 0.2, 0.2)}, lambda b: None, "outside the box"),
    ],
)
def test_it_refuses_to_engage_and_says_why(options, cause, reason):
    bench = Bench(**options)
    cause(bench)
    assert reason in bench.press().run(5).status and not bench.commands
    assert bench.status.startswith("stopped: the press was ignored")


def test_a_hand_that_arrives_after_the_press_is_not_followed():
    bench = Bench()
    hands, bench.hands = bench.hands, []
    bench.press().hands = hands
    assert not bench.run(30).commands


@pytest.mark.parametrize(
    ("position", "quaternion", "reason"),
    [
        ([0, 0, np.nan], [0, 0, 0, 1], "not a valid pose"),
        ([1e300, 0, 0], [0, 0, 0, 1], "not a valid pose"),
        (TOOL.position, [0, 0, 0, 0], "not a valid pose"),
        ([0, 0, 0], [0, 0, 0, 1], "all zeros"),
    ],
)
def test_an_invalid_tool_pose_stops_the_robot(position, quaternion, reason):
    bench = Bench().press()
    bench.give(ToolReport(np.array(position), np.array(quaternion)))
    assert bench.status.startswith("stopped") and reason in bench.status
    assert distance_between(bench.targets[-1], TOOL) < 1e-9


def test_the_quickest_real_turn_and_fist_stop_nothing():
    bench = Bench().engage().glide(turn=(np.pi, 0, 0), frames=6)
    for keypoints in np.linspace(keypoints_of(), FIST, 4):
        bench.change_hand(keypoints=keypoints).run()
    assert bench.status.startswith("engaged")


DOUBTS = {
    "low confidence": {"confidence": 0.6},
    "wrist out of the image": {"joint_errors": errors_with([0], 0.03)},
    "fingertips out of the image": {"joint_errors": errors_with([4, 8, 12, 16, 20], 0.03)},
    "blurred palm": {"joint_errors": errors_with(range(21), 0.02)},
}


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("doubt", DOUBTS)
def test_nothing_that_a_doubted_hand_does_reaches_the_robot(doubt, side):
    bench = Bench(operator_side=side).engage()
    bench.change_hand(moved(WRIST, turn=(3, 0, 0)), pinch=0.1, **DOUBTS[doubt])
    assert bench.glide((0.2, 0, 0)).status.startswith("paused")

    # The tracker's filter is still on its way back from the wrong pose.
    bench.change_hand(confidence=1.0, joint_errors=errors_with()).glide((0.05, 0, 0), frames=5)
    assert bench.change_hand(pinch=0.01).run(10).status.startswith("engaged")
    assert max(distance_between(target, TOOL) for target in bench.targets) < 1e-9
    assert set(bench.sent("gripper")) == {0}
    assert distance_between(bench.glide((0.05, 0, 0)).tool, TOOL) == pytest.approx(0.05)
