"""The tracking node's publishers."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.cdr import serialise
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder
from ipnet_ros.outputs.messages.encoder import TFMessage as Transforms
from ipnet_ros.outputs.messages.geometry import Point, Pose, Quaternion, make_transform
from ipnet_ros.ros.settings import NodeSettings
from ipnet_ros.tracking.hand import Hand

# Queue lengths. A subscriber that stalls loses its oldest messages, and holds nothing up.
_HISTORY = {
    "/tf": 100,
    "hands/markers": 2,
    "hands/points": 2,
    "hands/scene": 1,
    "hands/debug_image": 1,
}
_OPTICAL_FROM_UPRIGHT = Pose(Point(0, 0, 0), Quaternion(0.5, -0.5, 0.5, 0.5))


class Outputs:
    """Publishes each frame's results on the topics that have a subscriber."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._namespace_prefix = f"{node.get_namespace()}/".lstrip("/")
        self._encoder = HandEncoder()
        self._publishers = {
            topic: node.create_publisher(message_class(type_name), topic, _HISTORY.get(topic, 10))
            for topic, type_name in TOPIC_TYPES.items()
        }
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._publishers["/tf_static"] = node.create_publisher(TFMessage, "/tf_static", latched)
        self._header: Any = None
        self._view_parent = ""

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def publish(
        self,
        settings: NodeSettings,
        header: Any,
        hands: Sequence[Hand],
        frame: DepthFrame | None = None,
        crops: Sequence[Crop] = (),
        objects: Sequence[HeldObject] = (),
    ) -> None:
        self._header = header
        self._encoder.tf_prefix = settings.tf_prefix.lstrip("/") or self._namespace_prefix
        self._encoder.include_mesh = settings.include_mesh
        with_tf = settings.publish_tf and bool(header.frame_id)

        def wanted(topic: str) -> bool:
            is_enabled = with_tf or topic != "/tf"
            return is_enabled and self._publishers[topic].get_subscription_count() > 0

        for topic, serialised in self._encoder.encode(header, hands, frame, crops, wanted, objects):
            self._publishers[topic].publish(serialised)
        if with_tf and header.frame_id != self._view_parent:
            self._publish_view_frame(header)

    def clear(self, settings: NodeSettings) -> None:
        """Publishes that there are no hands, with the last frame's header."""
        self.publish(settings, self._header, [])

    def _publish_view_frame(self, header: Any) -> None:
        """Gives RViz an upright frame of a known name.

        It is the camera's child, so it leaves the robot's TF tree as it is.
        """
        self._view_parent = header.frame_id
        view = make_transform(
            header, f"{self._namespace_prefix}hand_pose_view", _OPTICAL_FROM_UPRIGHT
        )
        self._publishers["/tf_static"].publish(serialise(Transforms([view])))


def message_class(type_name: str) -> type:
    """The ROS message class for a name such as `sensor_msgs/msg/Image`."""
    module, _, name = type_name.rpartition("/")
    return getattr(import_module(module.replace("/", ".")), name)
