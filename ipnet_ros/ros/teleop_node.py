"""The hand_teleop node: ROS messages into a `Teleoperator`, and its commands out."""

import gc
import time
from array import array
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Quaternion, Twist, TwistStamped, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool, Float64, Float64MultiArray, Header, String

from ipnet_ros.msg import Hand, HandArray
from ipnet_ros.ros.parameters import declare_options, warn_of_unknown_parameters
from ipnet_ros.ros.running import run, steady_timer
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import Commands, HandsFrame, SeenHand, ToolPose, Unsafe, checked_pose
from ipnet_ros.teleop.teleoperator import Status, Teleoperator

_TICK_S = 0.02
# Best-effort matches any publisher. With a depth of one, a release never waits behind older presses.
_NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_SHARED_TOPIC = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_COMMANDS_DEPTH = 1


class TeleopNode(Node):
    def __init__(self) -> None:
        super().__init__("hand_teleop")
        self._options = options = declare_options(self, TeleopOptions, read_only=True)
        warn_of_unknown_parameters(self)
        self._teleoperator = Teleoperator(options, self._send, self._report)
        self._state = self.create_publisher(String, "teleop/state", _LATCHED)
        self.create_subscription(HandArray, "hands", self._on_hands, _NEWEST)
        if options.joy_button < 0:
            self.create_subscription(Bool, "teleop/enable", self._on_enable, _NEWEST)
        else:
            self.create_subscription(Joy, "joy", self._on_joy, _NEWEST)
        if options.base_from_camera:
            self._pose = self.create_publisher(PoseStamped, "teleop/pose", _COMMANDS_DEPTH)
            self._twist = self.create_publisher(TwistStamped, "teleop/twist", _COMMANDS_DEPTH)
            self._gripper = self.create_publisher(Float64, "teleop/gripper", _COMMANDS_DEPTH)
            self.create_subscription(PoseStamped, "teleop/tool_pose", self._on_tool, _NEWEST)
        if fingers := self._teleoperator.fingers:
            self._finger_names = fingers.names if options.finger_message == "JointState" else None
            finger_type = JointState if self._finger_names else Float64MultiArray
            self._fingers = self.create_publisher(finger_type, "teleop/fingers", _COMMANDS_DEPTH)
            self.create_subscription(JointState, "joint_states", self._on_joints, _SHARED_TOPIC)
            self.get_logger().info(f"Fingers, in order: {', '.join(fingers.names)}")
        steady_timer(self, _TICK_S, lambda: self._teleoperator.tick(time.monotonic()))
        gc.freeze()  # A full collection over torch's objects would pause the robot.
        self._report(self._teleoperator.status)

    def destroy_node(self) -> None:
        self._teleoperator.stop("the node is shutting down", time.monotonic())
        super().destroy_node()

    def _on_enable(self, message: Bool) -> None:
        self._teleoperator.on_button(message.data, 0.0, time.monotonic())

    def _on_joy(self, message: Joy) -> None:
        button = self._options.joy_button
        if button >= len(message.buttons):
            self._teleoperator.on_bad_button(f"joy has no button {button}", time.monotonic())
        else:
            self._teleoperator.on_button(
                bool(message.buttons[button]), self._age(message), time.monotonic()
            )

    def _on_hands(self, message: HandArray) -> None:
        age = self._now_s() - _seconds(message)
        self._teleoperator.on_hands(lambda: _read_hands(message), age, time.monotonic())

    def _on_tool(self, message: PoseStamped) -> None:
        self._teleoperator.on_tool(
            lambda: _read_tool(message), self._age(message), time.monotonic()
        )

    def _on_joints(self, message: JointState) -> None:
        self._teleoperator.on_joints(
            message.name, message.position, self._age(message), time.monotonic()
        )

    def _now_s(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

    def _age(self, message: Any) -> float:
        """Some drivers leave the stamp out; their messages are as old as their arrival."""
        stamp = _seconds(message)
        return self._now_s() - stamp if stamp else 0.0

    def _send(self, commands: Commands) -> None:
        stamp = self.get_clock().now().to_msg()
        header = Header(stamp=stamp, frame_id=commands.frame_id)
        if commands.pose is not None:
            position = Point(**_named(commands.pose.position))
            orientation = Quaternion(**_named(commands.pose.rotation.as_quat()))
            self._pose.publish(
                PoseStamped(
                    header=header, pose=PoseMessage(position=position, orientation=orientation)
                )
            )
        if commands.twist is not None:
            linear, angular = (Vector3(**_named(half)) for half in commands.twist.reshape(2, 3))
            self._twist.publish(
                TwistStamped(header=header, twist=Twist(linear=linear, angular=angular))
            )
        if commands.gripper is not None:
            self._gripper.publish(Float64(data=commands.gripper))
        if commands.fingers is not None:
            positions = array("d", commands.fingers.tolist())
            self._fingers.publish(
                JointState(header=Header(stamp=stamp), name=self._finger_names, position=positions)
                if self._finger_names
                else Float64MultiArray(data=positions)
            )

    def _report(self, status: Status) -> None:
        text = f"{status.state}: {status.reason}"
        self._state.publish(String(data=text))
        if status.state == "stopped":
            self.get_logger().info(text)


def _seconds(message: Any) -> float:
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def _named(values: np.ndarray) -> dict[str, float]:
    return dict(zip("xyzw", values.tolist(), strict=False))


def _listed(vector: Any, axes: str = "xyz") -> list[float]:
    return [getattr(vector, axis) for axis in axes]


def _read_tool(message: PoseStamped) -> ToolPose:
    if not message.header.frame_id:
        raise Unsafe("the tool pose names no frame")
    pose = checked_pose(
        "the tool pose", _listed(message.pose.position), _listed(message.pose.orientation, "xyzw")
    )
    return ToolPose(message.header.frame_id, pose)


def _read_hands(message: HandArray) -> HandsFrame:
    return HandsFrame(
        _seconds(message), message.header.frame_id, tuple(map(_read_hand, message.hands))
    )


def _read_hand(hand: Hand) -> SeenHand:
    wrist = checked_pose(
        "a wrist", _listed(hand.joints[Hand.WRIST]), _listed(hand.rotations[Hand.WRIST], "xyzw")
    )
    keypoints = np.array([_listed(point) for point in hand.keypoints])
    if not np.isfinite(keypoints.sum() + hand.pinch):
        raise Unsafe("a hand's keypoints are not finite")
    return SeenHand(
        hand.track_id, hand.side if hand.side_is_sure else None, wrist, keypoints, hand.pinch
    )


def main() -> None:
    run(TeleopNode)
