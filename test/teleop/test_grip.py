"""A grip that holds: what closes it, and what may and may not open it."""

from dataclasses import replace

import numpy as np
import pytest
from made_up_hands import PINCH
from support.robot_hand import JOINTS, curl, write_robot_hand
from support.teleop_bench import OPEN, PINCHED, Bench, bent, errors_with, keypoints_of

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop import TeleopOptions
from ipnet_ros.teleop.squeeze import gripping_keypoints, squeezed

CAN = 0.07  # the pinch distance of a hand around a can
AROUND_A_CAN = {"thumb_cmc_abduction": 45} | {
    f"{finger}_{joint}_flexion": 25
    for finger in ("index", "middle", "ring")
    for joint in ("mcp", "pip")
}


def open_gripper(**options):
    bench = Bench(gripper_joint="jaw", gripper_positions=(0.0, 1.0), **options)
    bench.joints = {"jaw": 1.0}
    return bench.change_hand(pinch=OPEN).engage()


def opening(bench):
    return bench.sent("gripper")[-1]


@pytest.mark.parametrize("hidden", [[], [8, 12]], ids=["in view", "behind the can"])
def test_holding_closes_the_gripper_however_wide_the_hand_is(hidden):
    bench = open_gripper().change_hand(pinch=CAN, holding=True, joint_errors=errors_with(hidden))
    assert opening(bench.run(20)) == 0


@pytest.mark.parametrize("grip", [{"pinch": PINCHED}, {"pinch": CAN, "holding": True}])
def test_only_a_clear_opening_lets_go(grip):
    bench = open_gripper().change_hand(**grip).run(20)
    sent = len(bench.sent("gripper"))
    loosened = max(grip["pinch"], 0.03) + 0.015
    bench.change_hand(pinch=loosened, holding=False).run(60)
    bench.change_hand(pinch=OPEN).run(2).change_hand(pinch=loosened).run(5)
    bench.change_hand(pinch=OPEN, joint_errors=errors_with([4, 8])).run(30)
    assert set(bench.sent("gripper")[sent:]) == {0}
    assert opening(bench.change_hand(joint_errors=errors_with()).run(30)) == 1


def test_the_widest_grip_ends_when_the_hand_has_been_empty_for_a_second():
    bench = open_gripper().change_hand(holding=True).run(20).change_hand(holding=False)
    assert opening(bench.run(28)) == 0 and opening(bench.run(25)) == 1


@pytest.mark.parametrize(("error", "expected"), [(0.013, 0), (0.03, 1)])
def test_a_doubted_pinch_closes_only_if_its_errors_leave_no_other_reading(error, expected):
    bench = open_gripper().change_hand(pinch=PINCHED, joint_errors=errors_with([4, 8], error))
    assert opening(bench.run(25)) == expected


def test_on_a_button_the_gripper_ignores_the_hand_and_holds_through_silence():
    bench = open_gripper(grip_input="button").change_hand(pinch=PINCHED, holding=True)
    bench.grip_held = False
    assert opening(bench.run(20)) == 1
    bench.change_hand(pinch=OPEN, holding=False).grip_held = True
    assert opening(bench.run(20)) == 0
    bench.grip_held = None
    assert opening(bench.run(30)) == 0 and "button is silent" in bench.status
    bench.grip_held = False
    assert opening(bench.run(20)) == 1


def test_letting_go_of_both_buttons_keeps_the_grip_until_its_button_is_pressed_again():
    bench = open_gripper(grip_input="button")
    bench.grip_held = True
    bench.run(20).grip_held = False
    assert opening(bench.run(2).release().engage().run(20)) == 0
    bench.grip_held = True
    bench.run().grip_held = False
    assert opening(bench.run(20)) == 1


@pytest.mark.parametrize(
    "options",
    [{"joy_grip_button": 1}, {"grip_input": "button", "joy_grip_button": 4, "joy_button": 4}],
)
def test_a_grip_button_that_could_not_work_is_refused(options):
    with pytest.raises(OptionError, match="joy_grip_button"):
        TeleopOptions(**options)


@pytest.mark.parametrize(
    ("follow", "hidden", "share"), [("wrist", [], 0), ("grasp", [], 1), ("grasp", [8], 0)]
)
def test_the_arm_follows_the_grasp_point_if_asked_and_while_it_is_seen(follow, hidden, share):
    bench = Bench(follow=follow, max_speed=2.0).engage()
    start, hand = bench.tool.position, bench.hands[0]
    bench.change_hand(joint_errors=errors_with(hidden)).reshape(**PINCH)
    bench.change_hand(joint_errors=errors_with()).run(20)
    x, y, z = (bench.hands[0].keypoints - hand.keypoints)[[4, 8]].mean(axis=0)
    shift = hand.wrist.rotation.apply([z, y, -x])
    assert np.linalg.norm(shift) > 0.03
    np.testing.assert_allclose(bench.tool.position - start, share * shift, atol=1e-6)


@pytest.mark.parametrize("scale", [1.0, 1.6])
def test_the_robots_tips_aim_inside_the_operators_grip_whatever_its_size(scale):
    def width(keypoints):
        return np.linalg.norm(keypoints[[8, 12]].mean(axis=0) - keypoints[4])

    hand = keypoints_of(**AROUND_A_CAN)
    everything = gripping_keypoints(hand, holding=True)
    assert scale * width(squeezed(hand, everything, scale, 0.02)) == pytest.approx(
        width(hand) - 0.04
    )
    assert width(squeezed(hand, everything, scale, 1.0)) == pytest.approx(0)


def test_a_pinch_leaves_the_other_fingers_out():
    is_gripping = gripping_keypoints(keypoints_of(**PINCH), holding=False)
    assert np.flatnonzero(is_gripping).tolist() == list(range(1, 9))


def test_fingers_squeeze_what_is_held_and_keep_it_while_hidden_or_misread(tmp_path):
    pytest.importorskip("dex_retargeting")
    bench = Bench(base_from_camera=(), retarget=str(write_robot_hand(tmp_path)), max_joint_speed=10)
    bench.joints = dict.fromkeys(JOINTS, 0.0)

    def index_curl():
        names = bench.teleoperator.finger_names
        return curl(dict(zip(names, bench.sent("fingers")[-1], strict=True)), "index")

    bench.change_hand(pinch=OPEN).engage().reshape(10, **AROUND_A_CAN)
    loose = index_curl()
    bench.change_hand(holding=True).run(10)
    firm = index_curl()
    assert loose + 0.1 < firm < loose + 0.8

    holding = bench.hands[0]
    bench.reshape(5)
    bench.change_hand(joint_errors=errors_with([4, 8, 12])).reshape(25, **bent("index"))
    assert index_curl() == pytest.approx(firm, abs=0.05)
    bench.hands = [replace(holding, holding=False, joint_errors=errors_with([4, 8, 12]))]
    bench.run().change_hand(joint_errors=errors_with()).reshape(50)
    assert index_curl() < loose
