"""teleop_node with simulated_robot_node, joined as the launch argument `robot` joins them."""

import pytest
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Empty, Header, String
from support.camera_node import LATCHED
from support.ros import NodeProcess, Probe
from support.teleop_rig import BUTTON_TIMEOUT_S, PATIENT
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from ipnet_ros.msg import Grip, GripArray, Hand, HandArray

NAMESPACE = "/rehearsal"


def test_a_hand_that_holds_something_closes_the_simulated_gripper():
    parameters = PATIENT | {"use_sim_time": False, "robot": "panda"}
    with (
        NodeProcess("simulated_robot_node", NAMESPACE, parent_frame="room") as robot,
        NodeProcess("teleop_node", NAMESPACE, ["-r", "hands:=seen"], **parameters),
        Probe(NAMESPACE) as probe,
    ):
        topics = {Bool: "teleop/enable", HandArray: "seen", GripArray: "seen/grips"}
        topics |= {Empty: "simulated_robot/reset", PoseStamped: "teleop/pose"}
        send = {
            kind: probe.node.create_publisher(kind, name, 1).publish
            for kind, name in topics.items()
        }
        states = probe.record(String, "teleop/state", LATCHED)
        joints = probe.record(JointState, "joint_states")
        markers = probe.record(MarkerArray, "simulated_robot/markers")
        transforms = probe.record(TFMessage, "/tf")
        button = Bool(data=False)

        def beat():
            header = Header(stamp=probe.node.get_clock().now().to_msg(), frame_id="room")
            hand = Hand(track_id=3, side="right", side_is_sure=True, confidence=1.0, pinch=0.1)
            send[HandArray](HandArray(header=header, hands=[hand]))
            send[GripArray](GripArray(header=header, grips=[Grip(track_id=3, holding=True)]))
            send[Bool](button)

        def jaw():
            return joints[-1].position[joints[-1].name.index("panda_finger_joint1")]

        probe.node.create_timer(0.04, beat)
        probe.wait_for(lambda: states and joints and markers and transforms)
        assert jaw() == pytest.approx(0.04, abs=1e-3)
        frames = {each.child_frame_id for message in transforms for each in message.transforms}
        assert {marker.header.frame_id for marker in markers[0].markers} <= frames
        for _ in range(10):
            button.data = True
            if probe.spin_until(lambda: jaw() < 0.002, 3.0):
                break
            button.data = False
            probe.spin_until(lambda: False, 1.2 * BUTTON_TIMEOUT_S)
        assert jaw() < 0.002, states[-1].data

        button.data = False
        probe.wait_for(lambda: send[Empty](Empty()) or jaw() > 0.039, "the reset")
        probe.wait_for(
            lambda: send[PoseStamped](PoseStamped()) or "Ignoring a command" in robot.log
        )
        assert robot.is_alive
