"""Saves the tracker's debug image as a PNG file each time that a hand starts to pinch."""

from contextlib import suppress
from pathlib import Path

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image

from ipnet_ros.msg import HandArray


class PinchToSnapshot(Node):
    def __init__(self):
        super().__init__("pinch_to_snapshot")
        self.folder = Path(self.declare_parameter("folder", ".").value)
        self.bridge = CvBridge()
        self.pinching_ids = set()
        self.wants_picture = False
        self.create_subscription(HandArray, "hands", self.on_hands, 10)
        self.create_subscription(Image, "hands/debug_image", self.on_picture, 1)

    def on_hands(self, message):
        pinching_ids = {hand.track_id for hand in message.hands if hand.pinching}
        if pinching_ids - self.pinching_ids:
            self.wants_picture = True
        self.pinching_ids = pinching_ids

    def on_picture(self, image):
        if not self.wants_picture:
            return
        self.wants_picture = False
        stamp = image.header.stamp
        path = self.folder / f"pinch_{stamp.sec}.{stamp.nanosec:09}.png"
        if cv2.imwrite(str(path), self.bridge.imgmsg_to_cv2(image, "bgr8")):
            self.get_logger().info(f"Saved {path}")
        else:
            self.get_logger().error(f"Cannot write {path}")


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PinchToSnapshot())
