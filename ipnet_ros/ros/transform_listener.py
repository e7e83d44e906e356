"""Feeds /tf and /tf_static into a transform buffer."""

from collections.abc import Callable
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rosbags.serde import SerdeError
from tf2_msgs.msg import TFMessage

from ipnet_ros.cdr import typestore
from ipnet_ros.geometry.transform_buffer import TransformBuffer

_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Best effort matches any publisher.
_DYNAMIC = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


class TransformListener:
    """Calls `on_change` after each message, on the executor's thread."""

    def __init__(
        self,
        node: Node,
        buffer: TransformBuffer,
        on_change: Callable[[], None] = lambda: None,
        static_only: bool = False,
    ) -> None:
        self._node = node
        self._buffer = buffer
        self._on_change = on_change
        topics = {"/tf_static": _STATIC}
        if not static_only:
            topics["/tf"] = _DYNAMIC
        # Raw, as rclpy's own conversion is slow, and a robot sends hundreds of messages a second.
        self._subscriptions = [
            node.create_subscription(
                TFMessage, topic, partial(self._on_message, qos is _STATIC), qos, raw=True
            )
            for topic, qos in topics.items()
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_message(self, is_static: bool, serialised: bytes) -> None:
        try:
            message = typestore().deserialize_cdr(serialised, "tf2_msgs/msg/TFMessage")
        except SerdeError:
            return  # If it was needed, the lookup will say what is missing.
        self._buffer.add_message(message, is_static)
        self._on_change()
