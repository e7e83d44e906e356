"""Publishes a goal that hovers above a wrist, in the robot's base frame, on `wrist_goal`."""

import math
from contextlib import suppress

import rclpy
from geometry_msgs.msg import PoseStamped, Quaternion
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener
from tf_transformations import euler_from_quaternion, quaternion_from_euler

HOVER_M = 0.2
MAX_AGE = Duration(seconds=0.2)


class WristFollower(Node):
    def __init__(self):
        super().__init__("follow_wrist")
        self.base_frame = self.declare_parameter("base_frame", "base_link").value
        self.wrist_frame = self.declare_parameter("wrist_frame", "right_hand_wrist").value
        self.buffer = Buffer()
        self.listener = TransformListener(self.buffer, self)
        self.goals = self.create_publisher(PoseStamped, "wrist_goal", 1)
        self.create_timer(1 / 30, self.follow)

    def follow(self):
        try:
            wrist = self.buffer.lookup_transform(self.base_frame, self.wrist_frame, Time())
        except TransformException as error:
            self.get_logger().info(f"Waiting for a hand: {error}", throttle_duration_sec=5)
            return
        # tf2 keeps a lost hand's last transform, so only its age tells that the hand has gone.
        if self.get_clock().now() - Time.from_msg(wrist.header.stamp) > MAX_AGE:
            self.get_logger().info("The hand is lost", throttle_duration_sec=5)
            return

        goal = PoseStamped(header=wrist.header)
        position, rotation = wrist.transform.translation, wrist.transform.rotation
        goal.pose.position.x = position.x
        goal.pose.position.y = position.y
        goal.pose.position.z = position.z + HOVER_M
        # The goal's x axis points down, and it turns with the direction of the fingers.
        _, _, yaw = euler_from_quaternion([rotation.x, rotation.y, rotation.z, rotation.w])
        x, y, z, w = map(float, quaternion_from_euler(0, math.pi / 2, yaw))
        goal.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
        self.goals.publish(goal)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(WristFollower())
