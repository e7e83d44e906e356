import numpy as np
import pytest
from made_up_hands import PINCH, posed_hand
from support.robot_hand import FINGERS, JOINTS, VELOCITY, curl, write_robot_hand
from support.teleop_bench import PERIOD, Bench

from ipnet_ros.errors import OptionError
from ipnet_ros.hand.measures import retargeting_keypoints

pytest.importorskip("dex_retargeting")

AT_REST = dict.fromkeys(JOINTS, 0.0)


def bent(*fingers):
    return {
        f"{f}_{joint}_flexion": degrees
        for f in fingers
        for joint, degrees in (("mcp", 70), ("pip", 80), ("dip", 50))
    }


def finger_bench(config, joints=AT_REST, **options):
    bench = Bench(**{"base_from_camera": (), "retarget": str(config), **options})
    bench.joints = joints
    return show(bench, frames=0)


def show(bench, frames=30, **degrees):
    side = bench.options.followed_side
    bench.change_hand(side=side, keypoints=retargeting_keypoints(posed_hand(side, **degrees)))
    return bench.run(frames)


def positions(bench):
    return dict(zip(bench.teleoperator.fingers.names, bench.sent("fingers")[-1], strict=True))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("kind", ["vector", "dexpilot", "position"])
def test_each_finger_bends_its_own_robot_finger(tmp_path, side, kind):
    bench = finger_bench(write_robot_hand(tmp_path, side, kind), max_joint_speed=10).press()
    for moving in FINGERS:
        reached = positions(show(bench, **bent(moving)))
        assert all(
            curl(reached, f) > 1.8 if f == moving else curl(reached, f) < 0.9 for f in FINGERS
        ), reached
    assert reached["thumb_swing"] < 0.5
    assert positions(show(bench, **PINCH))["thumb_swing"] > 0.8


def test_a_config_with_a_floating_base_sends_only_the_hands_joints(tmp_path):
    bench = finger_bench(
        write_robot_hand(tmp_path, kind="position", add_dummy_free_joint=True)
    ).press()
    assert list(positions(show(bench, 3))) == JOINTS


@pytest.mark.parametrize(("asked", "speed"), [(2.0, 2.0), (20.0, VELOCITY)])
def test_joints_ramp_from_where_the_robot_is(tmp_path, asked, speed):
    bench = finger_bench(
        write_robot_hand(tmp_path), dict.fromkeys(JOINTS, 1.5), max_joint_speed=asked
    ).press()
    commands = np.array(show(bench).sent("fingers"))
    assert (commands[0] == 1.5).all()
    assert np.abs(np.diff(commands, axis=0)).max() == pytest.approx(speed * PERIOD)


def test_order_sign_offset_and_limits_are_the_drivers(tmp_path):
    mapping = {
        "joint_names": ("ring_base", "index_base"),
        "driver_joint_names": ("0", "1"),
        "joint_signs": (1, -1),
        "joint_offsets": (np.pi, 2.0),
        "joint_upper": (np.pi + 0.5, 9.0),
    }
    config = write_robot_hand(tmp_path)
    plain = positions(show(finger_bench(config).press(), **bent("index", "ring")))
    bench = finger_bench(config, {"elbow": 0.3, "1": 2.0, "0": np.pi}, **mapping).press()
    assert positions(bench) == {"0": np.pi, "1": 2.0}
    mapped = positions(show(bench, **bent("index", "ring")))
    assert mapped == pytest.approx({"0": np.pi + 0.5, "1": 2.0 - plain["index_base"]}, abs=0.01)


def test_without_measurements_it_starts_at_home_and_never_returns_there(tmp_path):
    bench = finger_bench(
        write_robot_hand(tmp_path), None, joint_names=tuple(JOINTS), joint_home=(0.1,) * 9
    ).press()
    assert set(positions(bench).values()) == {0.1}
    show(bench, **bent(*FINGERS))
    bench.held = False
    bench.run(1)
    closed, sent = positions(bench), len(bench.commands)
    assert len(show(bench).commands) == sent
    assert positions(bench.press()) == closed and curl(closed, "index") > 1.8


@pytest.mark.parametrize(
    ("joints", "reason"),
    [
        (None, "joint_home is not set"),
        ({"index_base": 0.0}, "joint_home is not set"),
        (AT_REST | {"ring_base": np.pi}, "ring_base outside the URDF's limits"),
        (AT_REST | {"ring_base": np.nan}, "ring_base outside the URDF's limits"),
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
