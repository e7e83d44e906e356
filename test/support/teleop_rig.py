"""An operator, a camera and an obedient robot around the tracking and teleoperation nodes.

The rig publishes /clock, so that stamps stay fresh however slow the machine is. The timeouts, which
run on a steady clock, are raised.
"""

import time

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, TwistStamped
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, Float64, Header, String
from support.camera_node import LATCHED, Camera
from support.robot_hand import JOINTS
from support.ros import PATIENCE_S

from ipnet_ros.msg import Hand, HandArray

TIMEOUT_S = 1.0
# Images that a paused tracker leaves unread can hold up the rig's button too, so the tracker's
# timeout must come first.
BUTTON_TIMEOUT_S = 1.8
PATIENT = {
    "use_sim_time": True,
    "max_age": 2.0,
    "max_gap": TIMEOUT_S,
    "robot_timeout": 2.0,
    "button_timeout": BUTTON_TIMEOUT_S,
    "tracker_timeout": TIMEOUT_S,
}
FIRST_TOOL = Pose(
    position=Point(x=0.4, y=0.1, z=0.3), orientation=Quaternion(x=0.5, y=-0.5, z=0.5, w=0.5)
)
JOY_BUTTON = 4


class Rig:
    def __init__(self, probe, info, finger_type=JointState, uses_joy=False):
        self.probe, self.camera = probe, Camera(probe, info)
        self.held = False  # None keeps the button silent.
        self.tool, self.joints = FIRST_TOOL, dict.fromkeys(JOINTS, 0.3)
        self._held_at, self._uses_joy = 0.0, uses_joy
        self._states = probe.record(String, "teleop/state", LATCHED)
        self.poses = probe.record(PoseStamped, "teleop/pose")
        self.twists = probe.record(TwistStamped, "teleop/twist")
        self.openings = probe.record(Float64, "teleop/gripper")
        self.fingers = probe.record(finger_type, "teleop/fingers")
        outputs = {
            Clock: "/clock",
            Bool: "teleop/enable",
            Joy: "joy",
            PoseStamped: "teleop/tool_pose",
            JointState: "joint_states",
        }
        self._publishers = {
            kind: probe.node.create_publisher(kind, topic, 10) for kind, topic in outputs.items()
        }
        probe.node.create_timer(0.04, self._beat)

    @property
    def state(self):
        return self._states[-1].data if self._states else ""

    @property
    def command_count(self):
        return sum(map(len, (self.poses, self.twists, self.openings, self.fingers)))

    def show(self, image):
        self._beat()
        return self.camera.show(image)

    def stream_for(self, image, seconds):
        """For showing that nothing happens."""
        until = time.monotonic() + seconds
        self.camera.stream_until(image, lambda: time.monotonic() > until)

    def engage(self, image, is_ready=lambda hands: hands and hands[0].side_is_sure):
        """Releases and presses until the node agrees. It refuses until DDS has matched."""
        deadline = time.monotonic() + PATIENCE_S
        while not self.state.startswith("engaged"):
            assert time.monotonic() < deadline, self.state
            self.held = False
            self.camera.stream_until(
                image,
                lambda: (
                    self._is_released()
                    and self.camera.answers
                    and is_ready(self.camera.answers[-1].hands)
                ),
            )
            self.held = True
            self._beat()
            until = time.monotonic() + TIMEOUT_S / 2
            self.camera.stream_until(
                image,
                lambda until=until: self.state.startswith("engaged") or time.monotonic() > until,
            )

    def _is_released(self):
        return self._states and time.monotonic() - self._held_at > 1.2 * BUTTON_TIMEOUT_S

    def _beat(self):
        if self.poses:
            self.tool = self.poses[-1].pose
        if self.fingers:
            last = self.fingers[-1]
            self.joints = dict(
                zip(
                    JOINTS,
                    last.position if isinstance(last, JointState) else last.data,
                    strict=True,
                )
            )
        stamp = Time(sec=self.camera.stamp_ns // 10**9, nanosec=self.camera.stamp_ns % 10**9)
        header = Header(stamp=stamp, frame_id="base")
        messages = [
            Clock(clock=stamp),
            PoseStamped(header=header, pose=self.tool),
            JointState(header=header, name=list(self.joints), position=list(self.joints.values())),
        ]
        if self.held is not None:
            joy = Joy(header=header, buttons=[int(not self.held)] * JOY_BUTTON + [int(self.held)])
            messages.append(joy if self._uses_joy else Bool(data=self.held))
            self._held_at = time.monotonic() if self.held else self._held_at
        for message in messages:
            self._publishers[type(message)].publish(message)


class ScriptedOperator:
    """Publishes a hand, a button, a tool that stays where it is, and an open gripper's joint."""

    def __init__(self, probe):
        self.probe = probe
        self.held, self.tool = False, FIRST_TOOL
        self.pinch, self.speed, self._wrist_x = 0.12, 0.0, 0.0
        self._states = probe.record(String, "teleop/state", LATCHED)
        self.poses = probe.record(PoseStamped, "teleop/pose")
        self.twists = probe.record(TwistStamped, "teleop/twist")
        topics = {
            Bool: "teleop/enable",
            PoseStamped: "teleop/tool_pose",
            JointState: "joint_states",
            HandArray: "hands",
        }
        self._publishers = {
            kind: probe.node.create_publisher(kind, topic, 1) for kind, topic in topics.items()
        }
        probe.node.create_timer(1 / 30, self._beat)

    @property
    def state(self):
        return self._states[-1].data if self._states else ""

    def engage(self):
        deadline = time.monotonic() + PATIENCE_S
        self.probe.wait_for(lambda: self.state, "the latched state")
        release_s = 0.5  # Before the first press, no timeout has to pass.
        while self.state.startswith("stopped"):
            assert time.monotonic() < deadline, self.state
            self.held = False
            self.probe.spin_until(lambda: False, release_s)
            self.held = True
            self.probe.spin_until(lambda: not self.state.startswith("stopped"), TIMEOUT_S)
            release_s = 1.2 * BUTTON_TIMEOUT_S

    def wait_while_engaged(self, condition):
        """Presses again if a stall of the machine has stopped the node."""
        deadline = time.monotonic() + PATIENCE_S
        while not self.probe.spin_until(condition, 0.2):
            assert time.monotonic() < deadline, self.state
            self.engage()

    def _beat(self):
        self._wrist_x += self.speed / 30
        hand = Hand(track_id=1, side="right", side_is_sure=True, confidence=1.0, pinch=self.pinch)
        hand.joints[Hand.WRIST] = Point(x=self._wrist_x, z=0.6)
        header = Header(stamp=self.probe.node.get_clock().now().to_msg(), frame_id="base")
        for message in (
            PoseStamped(header=header, pose=self.tool),
            JointState(header=header, name=["finger"], position=[0.04]),
            HandArray(header=header, hands=[hand]),
            Bool(data=self.held),
        ):
            self._publishers[type(message)].publish(message)
