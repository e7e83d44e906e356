"""Simulated depth through hand_pose_node and teleop_node, each its own process, to a robot."""

import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from geometry_msgs.msg import Point, Pose
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.camera_node import xyz
from support.drivers import calibration, raw
from support.robot_hand import FINGERS, JOINTS, curl, write_robot_hand
from support.ros import NodeProcess, Probe
from support.scenes import VGA
from support.teleop_rig import (
    BUTTON_TIMEOUT_S,
    FIRST_TOOL,
    JOY_BUTTON,
    PATIENT,
    Rig,
    ScriptedOperator,
)

from ipnet_ros.simulation.motion.scripts import GESTURES
from ipnet_ros.simulation.sequence import Sequence

HALF_ROUND = [0.0, 0.0, 1.0, 0.0]
BARE_WALL = raw(np.full((VGA.height, VGA.width), 2000, np.uint16))
PEDAL = """
import signal
import rclpy
from std_msgs.msg import Bool
presses = []
signal.signal(signal.SIGUSR1, lambda *_: presses.append(1))
rclpy.init()
node = rclpy.create_node("pedal")
publisher = node.create_publisher(Bool, "/stops/teleop/enable", 10)
node.create_timer(0.04, lambda: publisher.publish(Bool(data=bool(presses))))
rclpy.spin(node)
"""


@cache
def frame(side, index, seed=1):
    return _sequence(side, seed).frame(index / 30)


@cache
def _sequence(side, seed):
    return Sequence(seed, "gestures", (side,), intrinsics=VGA)


def image(side="right", index=0, seed=1):
    return raw(frame(side, index, seed).depth)


@contextmanager
def nodes(namespace, finger_type=JointState, **parameters):
    with (
        NodeProcess("hand_pose_node", namespace, device="cpu") as tracker,
        NodeProcess(
            "teleop_node", namespace, base_from_camera=HALF_ROUND, **PATIENT, **parameters
        ) as teleop,
        Probe(namespace) as probe,
    ):
        rig = Rig(probe, calibration(VGA), finger_type, uses_joy="joy_button" in parameters)
        probe.wait_for(lambda: rig.state or not teleop.is_alive, "the latched state")
        assert rig.state.startswith("stopped")
        yield rig, tracker, teleop
        assert teleop.stop() == 0 and "Traceback" not in teleop.log


def hold(rig, shown, condition, before=()):
    """Shows one image until the robot has caught up, pressing again if the machine stalls.

    After a new press a grip waits for the hand to close, so the images `before` are shown again.
    """
    for attempt in range(1, 151):
        if attempt % 30 == 0 and "close your hand" in rig.state:
            for earlier in (*reversed(before), *before):
                rig.show(earlier)
        rig.engage(shown)
        rig.show(shown)
        if rig.probe.spin_until(condition, 0.03):
            return
    raise AssertionError(f"the robot is at {rig.joints} and {rig.state}")


@pytest.mark.parametrize(
    ("side", "finger_type"), [("right", JointState), ("left", Float64MultiArray)]
)
def test_a_hand_that_opens_closes_and_pinches_drives_the_robot(tmp_path, side, finger_type):
    pytest.importorskip("dex_retargeting")
    parameters = {
        "retarget": write_robot_hand(tmp_path, side),
        "max_joint_speed": 10,
        "max_gripper_speed": 10,
    }
    if finger_type is Float64MultiArray:
        parameters |= {
            "finger_message": "Float64MultiArray",
            "joint_names": JOINTS,
            "joy_button": JOY_BUTTON,
        }
    images = [image(side, index) for index in range(0, 130, 2)]

    def curls():
        return np.array([curl(rig.joints, finger) for finger in FINGERS])

    poses = {
        # The gripper is sent nothing until the hand has first closed.
        "open": lambda: (
            curls().max() < 0.9
            and rig.joints["thumb_swing"] < 0.8
            and (rig.openings[-1].data > 0.8 if rig.openings else not has_pinched)
        ),
        "fist": lambda: curls().min() > 2.0,
        "pinch": lambda: (
            curls()[0] > curls()[1:].max() + 0.5
            and rig.joints["thumb_swing"] > 0.8
            and rig.openings
            and rig.openings[-1].data < 0.2
        ),
    }
    with nodes(f"/{side}", finger_type, **parameters) as (rig, _, _):
        rig.engage(images[0])
        rig.probe.wait_for(lambda: rig.fingers)
        first = rig.fingers[0]
        assert list(first.position if finger_type is JointState else first.data) == [0.3] * len(
            JOINTS
        )
        for index, shown in enumerate(images):
            rig.show(shown)
            has_pinched = index // 15 >= GESTURES.index("pinch")
            if index % 15 == 4:
                before = images[max(index - 15, 0) : index]
                hold(rig, shown, poses[GESTURES[index // 15]], before)


def assert_stays_stopped(rig, shown, reason):
    rig.camera.stream_until(shown, lambda: rig.state.startswith("stopped"))
    assert reason in rig.state
    rig.probe.wait_for(
        lambda: not xyz([rig.twists[-1].twist.linear, rig.twists[-1].twist.angular]).any(), "a halt"
    )
    # Topics are not ordered among themselves, so the last commands may trail the state.
    rig.stream_for(shown, 0.3)
    count = rig.command_count
    rig.stream_for(shown, 0.5)
    assert rig.command_count == count and rig.state.startswith("stopped")
    return count


def test_the_arm_starts_at_the_tool_and_every_fault_stops_it_for_good():
    mine, later, anothers = image(), [image(index=index) for index in range(1, 13)], image(seed=2)
    with nodes("/stops") as (rig, tracker, _):

        def assert_needs_a_fresh_press(count):
            rig.held = True
            rig.camera.stream_until(mine, lambda: rig.show(mine).hands)
            rig.stream_for(mine, 0.5)
            assert rig.command_count == count
            rig.engage(mine)

        rig.stream_for(mine, 0.5)
        assert rig.command_count == 0
        rig.engage(mine)
        first = rig.probe.wait_for(lambda: rig.poses)[0]
        assert first.header.frame_id == "base" and first.pose.position == FIRST_TOOL.position
        assert first.pose.orientation == FIRST_TOOL.orientation

        wrist_shift = frame("right", 12).hands[0].position - frame("right", 0).hands[0].position
        expected = xyz([FIRST_TOOL.position])[0] + wrist_shift * (-1, -1, 1)
        for shown in later:
            rig.show(shown)
        hold(
            rig,
            later[-1],
            lambda: (
                np.linalg.norm(xyz([rig.tool.position]) - expected)
                < np.linalg.norm(wrist_shift) / 2
            ),
        )

        # Another person's hand comes to the same place.
        for _ in range(8):
            rig.show(BARE_WALL)
        assert_needs_a_fresh_press(assert_stays_stopped(rig, anothers, "lost"))

        # A pedal comes up released, takes over the switch, and is killed while it is held.
        with subprocess.Popen([sys.executable, "-c", PEDAL]) as pedal:
            try:
                rig.camera.stream_until(mine, lambda: rig.state.startswith("stopped"))
                assert "released" in rig.state
                rig.held = None
                rig.stream_for(mine, 1.5 * BUTTON_TIMEOUT_S)
                pedal.send_signal(signal.SIGUSR1)
                rig.camera.stream_until(mine, lambda: rig.state.startswith("engaged"))
            finally:
                pedal.kill()
        assert_needs_a_fresh_press(assert_stays_stopped(rig, mine, "button's messages stopped"))

        tracker.process.send_signal(signal.SIGSTOP)
        try:
            count = assert_stays_stopped(rig, mine, "tracker went silent")
        finally:
            tracker.process.send_signal(signal.SIGCONT)
        assert_needs_a_fresh_press(count)

        tracker.process.kill()
        assert_stays_stopped(rig, mine, "tracker went silent")


def test_a_wrong_parameter_stops_start_up_with_one_line():
    with NodeProcess("teleop_node", "/wrong", base_from_camera=[0.0, 0.0, 3.14]) as teleop:
        assert teleop.process.wait(120) == 1
        assert (
            teleop.log.strip()
            == "error: base_from_camera must be a unit quaternion x, y, z, w, not [0.0, 0.0, 3.14]"
        )


@contextmanager
def scripted(namespace, **parameters):
    """The teleoperation node alone, engaged on a scripted hand."""
    parameters |= {"base_from_camera": [0.0, 0.0, 0.0, 1.0], **PATIENT, "use_sim_time": False}
    with NodeProcess("teleop_node", namespace, **parameters) as teleop, Probe(namespace) as probe:
        operator = ScriptedOperator(probe)
        operator.engage()
        yield operator, teleop


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGTSTP"])
def test_a_signal_ends_the_node_with_a_stop(name):
    # A node inherits an ignored SIGHUP, so these tests must not pass one on from `nohup`.
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with scripted(f"/{name.lower()}") as (operator, teleop):
        signal.signal(signal.SIGHUP, earlier)
        operator.speed = 0.1
        operator.wait_while_engaged(lambda: operator.twists and operator.twists[-1].twist.linear.x)
        teleop.process.send_signal(getattr(signal, name))
        operator.probe.wait_for(lambda: not teleop.is_alive)
        assert teleop.process.returncode == 0 and "shutting down" in teleop.log
        operator.probe.wait_for(lambda: operator.twists[-1].twist.linear.x == 0, "a halt")


def test_the_grippers_controller_is_sent_joint_positions_and_a_bad_tool_pose_is_not_sent_back():
    gripper = {"gripper_joint": "finger", "gripper_positions": [0.0, 0.04]}
    with scripted("/gripper", **gripper) as (operator, _):
        commands = operator.probe.record(Float64MultiArray, "teleop/gripper_command")
        operator.pinch = 0.06
        operator.wait_while_engaged(lambda: commands and commands[-1].data[0] < 0.0201)
        assert list(commands[-1].data) == pytest.approx([0.02])

        operator.tool = Pose(position=Point(z=0.01))
        operator.probe.wait_for(lambda: operator.state.startswith("stopped"))
        assert "tool pose jumped" in operator.state
        operator.probe.spin_until(lambda: False, 0.3)
        targets = xyz([message.pose.position for message in operator.poses])
        assert np.abs(targets - xyz([FIRST_TOOL.position])).max() < 1e-9
