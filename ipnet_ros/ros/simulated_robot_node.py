"""A robot in MuJoCo behind teleoperation's topics, for rehearsing without hardware."""

import time
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import Point, PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import ColorRGBA, Empty, Float64
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ipnet_ros.cdr import message_type, serialise
from ipnet_ros.errors import Error, InputError, OptionError
from ipnet_ros.geometry.rotations import quaternions, turn
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.options import option
from ipnet_ros.outputs.messages.geometry import make_header, make_pose, make_poses, make_transform
from ipnet_ros.ros.parameters import declare_options, warn_of_unknown_parameters
from ipnet_ros.ros.poses import pose_matrix
from ipnet_ros.ros.running import run, steady_timer
from ipnet_ros.teleop.robot import BodyMesh, SimulatedRobot

FRAME_PREFIX = "simulated_robot/"
_PERIOD_S = 0.02
_LONGEST_STEP_S = 0.1  # After a stall the physics falls behind, so that the tool does not leap.
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_Transforms = message_type("tf2_msgs/TFMessage")


@dataclass(frozen=True)
class RobotSettings:
    robot: str = option("panda", "panda, panda_allegro, or a robot's YAML file.")
    parent_frame: str = option(
        "", "The upright frame that the robot stands in. Empty is the tracker's hand_pose_view."
    )
    placement: tuple[float, ...] = option(
        (0.95, 0.85, -0.3, 3.1416), "The base's x, y, z and yaw in parent_frame."
    )
    goal: tuple[float, ...] = option((), "An x and y to mark on the table.")

    def __post_init__(self) -> None:
        for name, lengths in (("placement", (4,)), ("goal", (0, 2))):
            values = getattr(self, name)
            are_numbers = all(isinstance(value, int | float) for value in values)
            if not (are_numbers and len(values) in lengths and np.isfinite(values).all()):
                raise OptionError(f"{name} must be {lengths[-1]} numbers, not {list(values)}")


class SimulatedRobotNode(Node):
    def __init__(self) -> None:
        super().__init__("simulated_robot")
        settings = declare_options(self, RobotSettings, read_only=True)
        warn_of_unknown_parameters(self)
        self._robot = SimulatedRobot(settings.robot, goal=settings.goal or None)
        namespace = f"{self.get_namespace()}/".lstrip("/")
        self._prefix = namespace + FRAME_PREFIX
        self._base_frame = f"{self._prefix}world"  # MuJoCo's own name for it

        self.create_subscription(PoseStamped, "teleop/pose", self._on_pose, 1)
        self.create_subscription(Float64, "teleop/gripper", self._on_gripper, 1)
        self.create_subscription(JointState, "teleop/fingers", self._on_fingers, 1)
        self.create_subscription(Empty, "simulated_robot/reset", lambda _: self._robot.reset(), 1)
        self._tool = self.create_publisher(PoseStamped, "teleop/tool_pose", 1)
        self._joints = self.create_publisher(JointState, "joint_states", 10)
        self._tf = self.create_publisher(TFMessage, "/tf", 100)
        self._markers = self.create_publisher(MarkerArray, "simulated_robot/markers", _LATCHED)
        self._marker_readers = 0
        self._meshes = MarkerArray(
            markers=[self._marker(*numbered) for numbered in enumerate(self._robot.meshes)]
        )

        *position, yaw = settings.placement
        parent = make_header(0, settings.parent_frame or f"{namespace}hand_pose_view")
        pose = make_pose(rigid_transform(turn(2, yaw), np.array(position)))
        static = self.create_publisher(TFMessage, "/tf_static", _LATCHED)
        static.publish(serialise(_Transforms([make_transform(parent, self._base_frame, pose)])))
        self._stepped_at = time.monotonic()
        steady_timer(self, _PERIOD_S, self._step)

    def _on_pose(self, message: PoseStamped) -> None:
        self._command(pose=message)

    def _on_gripper(self, message: Float64) -> None:
        self._command(gripper=message.data)

    def _on_fingers(self, message: JointState) -> None:
        self._command(joints=dict(zip(message.name, message.position, strict=False)))

    def _command(
        self,
        pose: PoseStamped | None = None,
        gripper: float | None = None,
        joints: dict[str, float] | None = None,
    ) -> None:
        try:
            if pose and pose.header.frame_id != self._base_frame:
                raise InputError(f"the target must be in the frame {self._base_frame}")
            target = pose_matrix(pose.pose.position, pose.pose.orientation) if pose else None
            self._robot.command(target, gripper, joints)
        except Error as error:
            self.get_logger().warning(f"Ignoring a command: {error}", throttle_duration_sec=5.0)

    def _step(self) -> None:
        now = time.monotonic()
        self._robot.advance(min(now - self._stepped_at, _LONGEST_STEP_S))
        self._stepped_at = now

        stamp = self.get_clock().now()
        header = make_header(stamp.nanoseconds, self._base_frame)
        tool = message_type("geometry_msgs/PoseStamped")(header, make_pose(self._robot.tool_pose))
        self._tool.publish(serialise(tool))
        positions = self._robot.joints
        joints = JointState(name=list(positions), position=list(positions.values()))
        joints.header.stamp = stamp.to_msg()
        self._joints.publish(joints)
        if self._tf.get_subscription_count():
            self._publish_bodies(header)
        # A new reader gets the meshes whether or not it asks for latched messages.
        readers = self._markers.get_subscription_count()
        if readers > self._marker_readers:
            self._markers.publish(self._meshes)
        self._marker_readers = readers

    def _publish_bodies(self, header: object) -> None:
        bodies = self._robot.body_poses()
        del bodies["world"]
        matrices = np.array(list(bodies.values()))
        poses = make_poses(np.hstack([matrices[:, :3, 3], quaternions(matrices[:, :3, :3])]))
        transforms = [
            make_transform(header, self._prefix + name, pose)
            for name, pose in zip(bodies, poses, strict=True)
        ]
        self._tf.publish(serialise(_Transforms(transforms)))

    def _marker(self, number: int, mesh: BodyMesh) -> Marker:
        """A mesh that RViz moves with its body's frame."""
        marker = Marker(ns=mesh.body, id=number, type=Marker.TRIANGLE_LIST, frame_locked=True)
        marker.header.frame_id = self._prefix + mesh.body
        marker.scale.x = marker.scale.y = marker.scale.z = 1.0
        marker.color = ColorRGBA(**dict(zip("rgba", mesh.colour, strict=True)))
        vertices = [Point(x=x, y=y, z=z) for x, y, z in mesh.vertices.tolist()]
        marker.points = [vertices[index] for index in mesh.faces.ravel()]
        return marker


def main() -> None:
    run(SimulatedRobotNode)
