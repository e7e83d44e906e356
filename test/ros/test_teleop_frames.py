"""teleop_node without base_from_camera."""

import numpy as np
from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header
from support.camera_node import LATCHED, xyz
from support.rigs import tf_message
from support.ros import NodeProcess, Probe
from support.teleop_rig import FIRST_TOOL, PATIENT, ScriptedOperator
from tf2_msgs.msg import TFMessage

from ipnet_ros.cdr import serialise
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.transforms import rigid_transform


def test_the_rotation_comes_from_tf():
    parameters = PATIENT | {"use_sim_time": False}
    remapping = ["-r", "teleop/tool_pose:=arm_pose"]
    with NodeProcess("teleop_node", "/by_tf", remapping, **parameters), Probe("/by_tf") as probe:
        operator = ScriptedOperator(probe)  # Its hand is in the frame "base".
        tool = probe.node.create_publisher(PoseStamped, "arm_pose", 1)
        pose = PoseStamped(header=Header(frame_id="arm_base"), pose=FIRST_TOOL)
        probe.node.create_timer(0.04, lambda: tool.publish(pose))
        quarter_turn = rigid_transform(turn(2, np.pi / 2), (1, 2, 3))
        static = probe.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        static.publish(serialise(tf_message(0, ("arm_base", "base", quarter_turn))))

        def lead():
            return np.diff(xyz([FIRST_TOOL.position, operator.poses[-1].pose.position]), axis=0)[0]

        operator.engage()
        operator.speed = 0.05
        leads = []
        operator.wait_while_engaged(
            lambda: operator.poses and np.linalg.norm(lead()) > 0.005 and not leads.append(lead())
        )
        np.testing.assert_allclose(leads[0] / np.linalg.norm(leads[0]), (0, 1, 0), atol=1e-3)
