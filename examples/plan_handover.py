"""Publishes on `handover_goal` where a gripper could take an object from a person's hand.

The gripper comes in level, from the robot's base. The goal is the point of the object whose
approach stays farthest from every hand. While there is no such point, nothing is published.
"""

import math
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from tf2_ros import Buffer, TransformException, TransformListener
from tf_transformations import quaternion_from_euler, quaternion_matrix

HAND, HELD = 1, 2  # the labels of hands/points
APPROACH_M = 0.15  # the straight last part of the gripper's way


def clearances(goals, hand):
    """For each goal (n, 3), the distance from its approach to the nearest hand point (m, 3)."""
    directions = goals * (1, 1, 0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    offsets = hand - goals[:, None]
    along = np.einsum("nmi,ni->nm", offsets, directions).clip(-APPROACH_M, 0)
    return np.linalg.norm(offsets - along[..., None] * directions[:, None], axis=2).min(axis=1)


class HandoverPlanner(Node):
    def __init__(self):
        super().__init__("plan_handover")
        self.base_frame = self.declare_parameter("base_frame", "base_link").value
        self.min_clearance = self.declare_parameter("min_clearance", 0.04).value  # metres
        self.buffer = Buffer()
        self.listener = TransformListener(self.buffer, self)
        self.goals = self.create_publisher(PoseStamped, "handover_goal", 1)
        self.create_subscription(PointCloud2, "hands/points", self.plan, 1)

    def plan(self, cloud):
        try:
            base_from_cloud = self.buffer.lookup_transform(
                self.base_frame, cloud.header.frame_id, Time.from_msg(cloud.header.stamp)
            ).transform
        except TransformException as error:
            self.get_logger().warning(str(error), throttle_duration_sec=5)
            return
        points = read_points(cloud)
        rotation, shift = base_from_cloud.rotation, base_from_cloud.translation
        matrix = quaternion_matrix([rotation.x, rotation.y, rotation.z, rotation.w])[:3, :3]
        positions = np.column_stack([points["x"], points["y"], points["z"]]) @ matrix.T
        positions += (shift.x, shift.y, shift.z)
        hand = positions[points["label"] == HAND]
        held = positions[points["label"] == HELD][::4]  # Every fourth is plenty to choose from.
        if not len(hand) or not len(held):
            return

        clearance = clearances(held, hand)
        if clearance.max() < self.min_clearance:
            self.get_logger().info("The hand is in the way", throttle_duration_sec=5)
            return
        goal = PoseStamped()
        goal.header.stamp = cloud.header.stamp
        goal.header.frame_id = self.base_frame
        x, y, z = held[clearance.argmax()].tolist()
        goal.pose.position = Point(x=x, y=y, z=z)
        x, y, z, w = map(float, quaternion_from_euler(0, 0, math.atan2(y, x)))
        goal.pose.orientation = Quaternion(x=x, y=y, z=z, w=w)
        self.goals.publish(goal)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(HandoverPlanner())
