import numpy as np
import pytest
from made_up_hands import PINCH
from support.robot_hand import FINGERS, JOINTS, VELOCITY, curl, write_robot_hand
from support.teleop_bench import PERIOD, Bench, bent, errors_with

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.inputs import JointsReport

pytest.importorskip("dex_retargeting")

AT_REST = dict.fromkeys(JOINTS, 0.0)


HOME = {"joint_names": tuple(JOINTS), "joint_home": (0.1,) * 9}


def finger_bench(config, joints=AT_REST, **options):
    bench = Bench(**{"base_from_camera": (), "retarget": str(config), **options})
    bench.joints = joints
    return bench


def positions(bench):
    return dict(zip(bench.teleoperator.finger_names, bench.sent("fingers")[-1], strict=True))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("kind", ["vector", "dexpilot", "position"])
def test_each_finger_bends_its_own_robot_finger(tmp_path, side, kind):
    bench = finger_bench(write_robot_hand(tmp_path, side, kind), max_joint_speed=10).press()
    for moving in FINGERS:
        reached = positions(bench.reshape(**bent(moving)))
        assert all(
            curl(reached, f) > 1.8 if f == moving else curl(reached, f) < 0.9 for f in FINGERS
        ), reached
    assert reached["thumb_swing"] < 0.5
    assert positions(bench.reshape(**PINCH))["thumb_swing"] > 0.8


def test_a_config_with_a_floating_base_sends_only_the_hands_joints(tmp_path):
    bench = finger_bench(
        write_robot_hand(tmp_path, kind="position", add_dummy_free_joint=True)
    ).press()
    assert list(positions(bench.run(3))) == JOINTS


@pytest.mark.parametrize(("asked", "speed"), [(2.0, 2.0), (20.0, VELOCITY)])
def test_joints_ramp_from_where_the_robot_is(tmp_path, asked, speed):
    measured = dict.fromkeys(JOINTS, 0.05)
    bench = finger_bench(write_robot_hand(tmp_path), measured, max_joint_speed=asked)
    commands = np.array(bench.reshape(0, **bent(*FINGERS)).press().run(30).sent("fingers"))
    assert (commands[0] == 0.05).all()
    assert np.abs(np.diff(commands, axis=0)).max() == pytest.approx(speed * PERIOD)


@pytest.mark.parametrize("grip", [0.7, 1.7], ids=["a wide grip", "tighter than a human's"])
def test_a_robot_hand_that_holds_something_waits_for_the_operator_to_close(tmp_path, grip):
    measured = dict.fromkeys(JOINTS, grip)
    bench = finger_bench(write_robot_hand(tmp_path), measured, max_joint_speed=10)
    assert positions(bench.press().run(20)) == measured and "close your hand" in bench.status
    reached = positions(bench.reshape(10, **bent("index")).reshape(10))
    assert curl(reached, "index") < 0.9 and curl(reached, "ring") == 2 * grip


@pytest.mark.parametrize("side", ["left", "right"])
def test_pressing_again_does_not_relax_the_squeeze(tmp_path, side):
    bench = finger_bench(write_robot_hand(tmp_path, side), max_joint_speed=10).engage()
    # What is held keeps the fingers short of their command.
    bench.joints = dict.fromkeys(JOINTS, 0.6)
    squeeze = positions(bench.reshape(15, **bent(*FINGERS)).release())
    sent = len(bench.reshape(0).commands)
    bench.press().run(20)
    for command in bench.sent("fingers")[sent:]:
        assert list(command[3:]) == list(squeeze.values())[3:]
    assert curl(squeeze, "index") > 1.8
    assert curl(positions(bench.reshape(10, **bent(*FINGERS)).reshape(10)), "index") < 0.9


def test_fingers_that_something_else_has_moved_start_from_where_they_are(tmp_path):
    bench = finger_bench(write_robot_hand(tmp_path)).engage().run(10).release()
    bench.joints = dict.fromkeys(JOINTS, 1.2)
    assert curl(positions(bench.press().run(15)), "index") == 2.4


@pytest.mark.parametrize("kind", ["vector", "dexpilot", "position"])
def test_a_hidden_finger_holds_while_the_others_follow(tmp_path, kind):
    bench = finger_bench(write_robot_hand(tmp_path, kind=kind), max_joint_speed=10).engage()
    before = positions(bench.reshape(15, **bent("index")))
    bench.change_hand(joint_errors=errors_with([7, 8]))
    hidden = positions(bench.reshape(15, **bent("ring")))
    assert curl(hidden, "index") == curl(before, "index") > 1.8
    assert curl(hidden, "ring") > 1.8
    seen = positions(bench.change_hand(joint_errors=errors_with()).run(25))
    assert curl(seen, "index") < 0.9


@pytest.mark.parametrize(
    ("report", "seconds_ago", "reason"),
    [
        (JointsReport(JOINTS, [0.0] * 9), 5.0, "is not arriving"),
        (JointsReport(JOINTS, [0.0] * 9, age=5.0), 0.0, "in the past"),
        (JointsReport(JOINTS, [np.nan] * 9), 0.0, "no valid position"),
        (JointsReport(JOINTS, []), 0.0, "no valid position"),
        (JointsReport(JOINTS[:4], [0.0] * 4), 0.0, "is not arriving"),
    ],
)
def test_bad_joint_states_refuse_a_press_despite_joint_home(tmp_path, report, seconds_ago, reason):
    bench = finger_bench(write_robot_hand(tmp_path), None, **HOME).release()
    bench.give(report)
    bench.now += seconds_ago
    bench.held = True
    assert reason in bench.run().status and not bench.commands


def test_joint_states_that_stop_coming_stop_the_fingers(tmp_path):
    bench = finger_bench(write_robot_hand(tmp_path), **HOME).press()
    bench.joints = None
    assert bench.run(9).status == "stopped: the state of joint thumb_swing is not arriving"


def test_order_sign_offset_and_limits_are_the_drivers(tmp_path):
    mapping = {
        "joint_names": ("ring_base", "index_base"),
        "driver_joint_names": ("0", "1"),
        "joint_signs": (1, -1),
        "joint_offsets": (np.pi, 2.0),
        "joint_upper": (np.pi + 0.5, 9.0),
    }
    config = write_robot_hand(tmp_path)
    plain = positions(finger_bench(config).press().reshape(**bent("index", "ring")))
    bench = finger_bench(config, {"elbow": 0.3, "1": 2.0, "0": np.pi}, **mapping).press()
    assert positions(bench) == {"0": np.pi, "1": 2.0}
    mapped = positions(bench.reshape(**bent("index", "ring")))
    assert mapped == pytest.approx({"0": np.pi + 0.5, "1": 2.0 - plain["index_base"]}, abs=0.01)


def test_without_measurements_it_starts_at_home_and_never_returns_there(tmp_path):
    bench = finger_bench(write_robot_hand(tmp_path), None, **HOME).press()
    assert set(positions(bench).values()) == {0.1}
    bench.reshape(**bent(*FINGERS))
    bench.held = False
    bench.run(1)
    closed, sent = positions(bench), len(bench.commands)
    assert len(bench.reshape().commands) == sent
    assert positions(bench.press()) == closed and curl(closed, "index") > 1.8


@pytest.mark.parametrize(
    ("joints", "reason"),
    [
        (None, "joint_home is not set"),
        ({"elbow": 0.0}, "joint_home is not set"),
        (AT_REST | {"ring_base": np.pi}, "ring_base outside the URDF's limits"),
        (AT_REST | {"ring_base": np.nan}, "ring_base has no valid position"),
    ],
)
def test_it_refuses_to_engage_without_a_known_start(tmp_path, joints, reason):
    bench = finger_bench(write_robot_hand(tmp_path), joints).press()
    assert reason in bench.status and not bench.commands


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"retarget": "leap"}, "leap_hand_left, leap_hand_left_dexpilot"),
        (
            {"retarget": "leap_hand_right"},
            "set urdf_dir to the folder that holds leap_hand/leap_hand_right.urdf",
        ),
        ({"joint_names": ("pinky",)}, "no joint pinky; it has index_base"),
        ({"joint_names": ("ring_base",), "joint_lower": (3.0,)}, "ring_base no room"),
        (
            {"joint_names": ("ring_base",), "joint_home": (3.14,)},
            "joint_home puts ring_base outside",
        ),
    ],
)
def test_a_wrong_set_up_stops_start_up(tmp_path, options, words):
    with pytest.raises(OptionError, match=words):
        finger_bench(write_robot_hand(tmp_path), **options)


@pytest.mark.parametrize("broken", ["vector_right.yml", "right.urdf"])
def test_a_damaged_config_or_urdf_is_named(tmp_path, broken):
    config = write_robot_hand(tmp_path)
    (tmp_path / broken).write_text("[<robot")
    with pytest.raises(OptionError, match=broken):
        finger_bench(config)
