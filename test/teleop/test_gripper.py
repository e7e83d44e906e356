import numpy as np
import pytest
from support.teleop_bench import OPEN, PERIOD, PINCHED, Bench, errors_with

# A Robotiq 2F-85's joint, which is at zero when it is open.
ROBOTIQ = {"gripper_joint": "knuckle", "gripper_positions": (0.8, 0.0)}
HALF_OPEN = 0.06


def measured_bench(opening):
    bench = Bench(**ROBOTIQ)
    bench.joints = {"elbow": 1.0, "knuckle": 0.8 * (1 - opening)}
    return bench


def test_an_unmeasured_gripper_is_left_alone_until_the_operator_pinches():
    bench = Bench().change_hand(pinch=OPEN).engage().change_hand(pinch=HALF_OPEN).run(30)
    assert not bench.sent("gripper") and "close your hand" in bench.status
    bench.change_hand(pinch=PINCHED).run().change_hand(pinch=OPEN).run(20)
    openings = bench.sent("gripper")
    assert openings[0] == 0 and openings[-1] == 1
    assert np.diff(openings).max() == pytest.approx(2 * PERIOD)
    assert not bench.sent("gripper_position")


def test_an_open_measured_gripper_closes_from_where_it_is_in_its_own_units():
    bench = measured_bench(1.0).engage().run(20)
    positions = bench.sent("gripper_position")
    assert positions[0] == pytest.approx(0.8 * 2 * PERIOD) and positions[-1] == 0.8


def test_a_measured_gripper_that_holds_something_waits_for_the_hand_to_meet_it():
    bench = measured_bench(0.6).change_hand(pinch=OPEN).engage().run(30)
    assert not bench.sent("gripper")
    openings = bench.change_hand(pinch=HALF_OPEN).run(10).sent("gripper")
    assert max(openings) < 0.6 and openings[-1] == pytest.approx(0.5)


@pytest.mark.parametrize("is_measured", [False, True])
def test_pressing_again_does_not_relax_the_grip(is_measured):
    bench = measured_bench(0.6) if is_measured else Bench()
    assert bench.engage().run(15).sent("gripper")[-1] == 0
    sent = len(bench.sent("gripper"))
    bench.release().change_hand(pinch=HALF_OPEN).engage().change_hand(pinch=OPEN).run(30)
    assert set(bench.sent("gripper")[sent:]) == {0}


def test_a_gripper_that_another_program_has_closed_is_not_opened():
    bench = measured_bench(1.0).change_hand(pinch=OPEN).engage().release()
    sent = len(bench.sent("gripper"))
    assert bench.sent("gripper")[-1] == 1
    bench.joints["knuckle"] = 0.5
    assert len(bench.engage().run(30).sent("gripper")) == sent


@pytest.mark.parametrize(
    ("joints", "age", "reason"),
    [
        (None, 0.0, "knuckle is not arriving"),
        ({"knuckle": 0.4}, 1.0, "in the past"),
        ({"knuckle": np.inf}, 0.0, "no valid position"),
        ({"knuckle": 1.5}, 0.0, "outside gripper_positions"),
    ],
)
def test_a_bad_gripper_state_refuses_a_press(joints, age, reason):
    bench = Bench(**ROBOTIQ)
    bench.joints, bench.ages["joints"] = joints, age
    assert reason in bench.press().status and not bench.commands


@pytest.mark.parametrize("hidden", [[4], [8], [3, 4, 7, 8]])
def test_the_gripper_holds_while_a_fingertip_is_hidden_and_the_arm_goes_on(hidden):
    bench = Bench().engage().change_hand(pinch=OPEN, joint_errors=errors_with(hidden))
    start = bench.tool.position
    assert "the gripper holds" in bench.glide((0.1, 0, 0)).status
    np.testing.assert_allclose(bench.tool.position - start, (0.1, 0, 0), atol=1e-9)
    # The tracker's filter is still on its way back from its guess.
    bench.change_hand(joint_errors=errors_with()).run(5).change_hand(pinch=PINCHED).run(10)
    assert set(bench.sent("gripper")) == {0}
    assert bench.change_hand(pinch=OPEN).run(20).sent("gripper")[-1] == 1


def test_other_hidden_fingers_do_not_hold_the_gripper():
    bench = Bench().change_hand(joint_errors=errors_with([11, 12, 15, 16, 19, 20])).engage()
    assert bench.change_hand(pinch=OPEN).run(20).sent("gripper")[-1] == 1
