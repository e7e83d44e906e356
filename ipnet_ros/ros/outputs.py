"""The tracking node's publishers."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from ipnet_ros.cdr import serialise
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.outputs.drawing import Mosaic
from ipnet_ros.outputs.mesh_painting import compile_painting
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder, encode_view
from ipnet_ros.outputs.messages.encoder import TFMessage as Transforms
from ipnet_ros.outputs.messages.geometry import make_pose, make_transform
from ipnet_ros.outputs.messages.sensors import make_image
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
_OPTICAL_FROM_UPRIGHT = np.array([[0.0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])


class Outputs:
    """Publishes each frame's results on the topics that have a subscriber."""

    def __init__(self, node: Node, cameras: Sequence[str] = ("",)) -> None:
        self._node = node
        self._namespace_prefix = f"{node.get_namespace()}/".lstrip("/")
        self._encoder = HandEncoder()
        self._mosaic = Mosaic(cameras)
        compile_painting()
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
        objects: Sequence[HeldObject] = (),
    ) -> None:
        self._header = header
        self._encoder.tf_prefix = settings.tf_prefix.lstrip("/") or self._namespace_prefix
        self._encoder.include_mesh = settings.include_mesh

        def wanted(topic: str) -> bool:
            return (settings.publish_tf or topic != "/tf") and self._has_subscriber(topic)

        self._publish(self._encoder.encode(header, hands, wanted, objects))

    def publish_view(
        self, settings: NodeSettings, header: Any, image_header: Any, camera: str, view: CameraView
    ) -> None:
        """Publishes what comes from one camera's image. `header` names the world frame."""
        self._publish(encode_view(header, view, self._has_subscriber))
        if self._has_subscriber("hands/debug_image"):
            picture = self._mosaic.updated(camera, view.picture())
            image = make_image(image_header, picture, "bgr8")
            self._publishers["hands/debug_image"].publish(serialise(image))
        if settings.publish_tf and header.frame_id not in ("", self._view_parent):
            self._publish_view_frame(header, view.placement.world_from_camera)

    def clear(self, settings: NodeSettings) -> None:
        """Publishes that there are no hands, with the last frame's header."""
        self.publish(settings, self._header, [])

    def _has_subscriber(self, topic: str) -> bool:
        return self._publishers[topic].get_subscription_count() > 0

    def _publish(self, messages: Iterable[tuple[str, bytes]]) -> None:
        for topic, serialised in messages:
            self._publishers[topic].publish(serialised)

    def _publish_view_frame(self, header: Any, world_from_camera: np.ndarray | None) -> None:
        """Gives RViz an upright frame of a known name, where the camera is at first.

        It is a child of the hands' frame, so it leaves the robot's TF tree as it is.
        """
        self._view_parent = header.frame_id
        pose = _OPTICAL_FROM_UPRIGHT
        if world_from_camera is not None:
            pose = world_from_camera @ pose
        view = make_transform(header, f"{self._namespace_prefix}hand_pose_view", make_pose(pose))
        self._publishers["/tf_static"].publish(serialise(Transforms([view])))


def message_class(type_name: str) -> type:
    """The ROS message class for a name such as `sensor_msgs/msg/Image`."""
    module, _, name = type_name.rpartition("/")
    return getattr(import_module(module.replace("/", ".")), name)
