"""The hand_teleop node: ROS messages into a `Teleoperator`, and its commands out."""

import gc
import time
from array import array
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Quaternion, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, Float64, Float64MultiArray, Header, String

from ipnet_ros.geometry.transform_buffer import TransformBuffer
from ipnet_ros.msg import GripArray, Hand, HandArray
from ipnet_ros.options import option
from ipnet_ros.ros.parameters import declare_options, warn_of_unknown_parameters
from ipnet_ros.ros.poses import xyz, xyzw
from ipnet_ros.ros.running import run, steady_timer
from ipnet_ros.ros.transform_listener import TransformListener
from ipnet_ros.teleop import Commands, Status, Teleoperator, TeleopOptions
from ipnet_ros.teleop.inputs import (
    ButtonReport,
    GripButtonReport,
    HandsReport,
    JointsReport,
    Report,
    SeenHand,
    ToolReport,
)

_TICK_S = 0.02
_LAST_DELIVERY_S = 0.5
# Best effort matches any publisher. With a depth of one, a release never waits behind old presses.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_SHARED_TOPIC = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_COMMANDS = QoSProfile(depth=1)


@dataclass(frozen=True)
class RehearsalSettings:
    robot: str = option("", "A simulated robot, whose gripper or hand is then set up for you.")


class TeleopNode(Node):
    def __init__(self) -> None:
        super().__init__("hand_teleop")
        options = declare_options(self, TeleopOptions, read_only=True)
        if robot := declare_options(self, RehearsalSettings, read_only=True).robot:
            from ipnet_ros.teleop.robot import load_description

            options = replace(options, **load_description(robot).teleop)
        self._options = options
        warn_of_unknown_parameters(self)
        transforms = TransformBuffer()
        self._teleoperator = Teleoperator(options, transforms)
        if options.drives_arm and not options.base_from_camera:
            TransformListener(self, transforms, static_only=True)
        self._published_status: Status | None = None
        self._state = self.create_publisher(String, "teleop/state", _LATCHED)

        self.create_subscription(HandArray, "hands", self._on_hands, _NEWEST)
        self._grips = GripArray()
        if options.grip_input == "hand":
            grips_topic = f"{self.resolve_topic_name('hands')}/grips"
            self.create_subscription(GripArray, grips_topic, self._on_grips, _NEWEST)
        elif options.joy_grip_button < 0:
            self.create_subscription(Bool, "teleop/grip", self._on_grip_button, _NEWEST)
        if options.joy_button < 0:
            self.create_subscription(Bool, "teleop/enable", self._on_enable, _NEWEST)
        if max(options.joy_button, options.joy_grip_button) >= 0:
            self.create_subscription(Joy, "joy", self._on_joy, _NEWEST)
        if options.retarget or options.gripper_joint:
            self.create_subscription(JointState, "joint_states", self._on_joints, _SHARED_TOPIC)
        if options.drives_arm:
            self.create_subscription(PoseStamped, "teleop/tool_pose", self._on_tool, _NEWEST)
            self._pose = self.create_publisher(PoseStamped, "teleop/pose", _COMMANDS)
            self._twist = self.create_publisher(TwistStamped, "teleop/twist", _COMMANDS)
            self._gripper = self.create_publisher(Float64, "teleop/gripper", _COMMANDS)
        if options.gripper_positions:
            self._gripper_command = self.create_publisher(
                Float64MultiArray, "teleop/gripper_command", _COMMANDS
            )
        if options.retarget:
            kind = JointState if options.finger_message == "JointState" else Float64MultiArray
            self._fingers = self.create_publisher(kind, "teleop/fingers", _COMMANDS)
            names = ", ".join(self._teleoperator.finger_names)
            self.get_logger().info(f"Fingers, in order: {names}")

        steady_timer(self, _TICK_S, self._update)
        gc.freeze()  # A full collection over torch's objects would pause the robot.
        self._update()

    def destroy_node(self) -> None:
        self._publish(self._teleoperator.stop("the node is shutting down"))
        if self._options.drives_arm:
            # A publisher that is destroyed takes its undelivered messages with it.
            for publisher in (self._twist, self._pose):
                publisher.wait_for_all_acked(Duration(seconds=_LAST_DELIVERY_S))
        super().destroy_node()

    def _on_enable(self, message: Bool) -> None:
        self._update(ButtonReport(message.data))

    def _on_joy(self, message: Joy) -> None:
        switch, grip = self._options.joy_button, self._options.joy_grip_button
        if (highest := max(switch, grip)) >= len(message.buttons):
            self._publish(self._teleoperator.distrust_button(f"joy has no button {highest}"))
            return
        age = self._age(message.header)
        if grip >= 0:
            self._update(GripButtonReport(bool(message.buttons[grip]), age))
        if switch >= 0:
            self._update(ButtonReport(bool(message.buttons[switch]), age))

    def _on_grip_button(self, message: Bool) -> None:
        self._update(GripButtonReport(message.data))

    def _on_grips(self, message: GripArray) -> None:
        self._grips = message

    def _on_hands(self, message: HandArray) -> None:
        stamp = _seconds(message.header)
        # A frame's grips come just after its hands, so those of the frame before are used.
        are_fresh = abs(stamp - _seconds(self._grips.header)) <= self._options.max_age
        holding = {grip.track_id for grip in self._grips.grips if grip.holding and are_fresh}
        hands = [_seen_hand(hand, hand.track_id in holding) for hand in message.hands]
        self._update(HandsReport(hands, stamp, message.header.frame_id, self._now() - stamp))

    def _on_tool(self, message: PoseStamped) -> None:
        position = xyz(message.pose.position)
        quaternion = xyzw(message.pose.orientation)
        age = self._age(message.header)
        self._update(ToolReport(position, quaternion, message.header.frame_id, age))

    def _on_joints(self, message: JointState) -> None:
        self._update(JointsReport(message.name, message.position, self._age(message.header)))

    def _now(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

    def _age(self, header: Header) -> float:
        """Returns the seconds since the stamp, or 0 for a driver that leaves the stamp out."""
        stamp = _seconds(header)
        return self._now() - stamp if stamp else 0.0

    def _update(self, *reports: Report) -> None:
        self._publish(self._teleoperator.update(time.monotonic(), *reports))

    def _publish(self, commands: Commands) -> None:
        stamp = self.get_clock().now().to_msg()
        header = Header(stamp=stamp, frame_id=commands.frame_id)
        if commands.pose is not None:
            self._pose.publish(_pose_message(header, commands.pose))
        if commands.twist is not None:
            self._twist.publish(_twist_message(header, commands.twist))
        if commands.gripper is not None:
            self._gripper.publish(Float64(data=commands.gripper))
        if commands.gripper_position is not None:
            position = array("d", [commands.gripper_position])
            self._gripper_command.publish(Float64MultiArray(data=position))
        if commands.fingers is not None:
            self._fingers.publish(self._finger_message(Header(stamp=stamp), commands.fingers))
        self._publish_status()

    def _finger_message(self, header: Header, fingers: np.ndarray) -> Any:
        positions = array("d", fingers.tolist())
        if self._options.finger_message == "Float64MultiArray":
            return Float64MultiArray(data=positions)
        return JointState(header=header, name=self._teleoperator.finger_names, position=positions)

    def _publish_status(self) -> None:
        status = self._teleoperator.status
        if status == self._published_status:
            return
        self._published_status = status
        self._state.publish(String(data=str(status)))
        if status.state == "stopped":
            self.get_logger().info(str(status))


def _seconds(header: Header) -> float:
    return header.stamp.sec + header.stamp.nanosec * 1e-9


def _seen_hand(hand: Hand, holding: bool) -> SeenHand:
    return SeenHand(
        track_id=hand.track_id,
        side=hand.side if hand.side_is_sure else None,
        confidence=hand.confidence,
        wrist_position=xyz(hand.joints[Hand.WRIST]),
        wrist_quaternion=xyzw(hand.rotations[Hand.WRIST]),
        keypoints=np.array([xyz(point) for point in hand.keypoints]),
        joint_errors=np.array(hand.joint_errors),
        pinch=hand.pinch,
        holding=holding,
    )


def _fields(values: np.ndarray) -> dict[str, float]:
    """Names three or four values x, y, z and w. Messages take Python floats only."""
    return dict(zip("xyzw", values.tolist(), strict=False))


def _pose_message(header: Header, base_from_tool: np.ndarray) -> PoseStamped:
    quaternion = Rotation.from_matrix(base_from_tool[:3, :3]).as_quat()
    message = PoseStamped(header=header)
    message.pose.position = Point(**_fields(base_from_tool[:3, 3]))
    message.pose.orientation = Quaternion(**_fields(quaternion))
    return message


def _twist_message(header: Header, twist: np.ndarray) -> TwistStamped:
    message = TwistStamped(header=header)
    message.twist.linear = Vector3(**_fields(twist[:3]))
    message.twist.angular = Vector3(**_fields(twist[3:]))
    return message


def main() -> None:
    run(TeleopNode)
