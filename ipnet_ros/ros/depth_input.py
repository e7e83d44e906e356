"""Finds the camera's topics, and keeps subscribed to them in whatever way they are published."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ipnet_ros.camera import topics
from ipnet_ros.errors import OptionError
from ipnet_ros.ros.running import steady_timer
from ipnet_ros.ros.settings import NodeSettings

_DEPTH_TOPIC, _INFO_TOPIC = "depth/image", "depth/camera_info"
_IMAGE_TYPES = {topics.IMAGE: Image, topics.COMPRESSED_IMAGE: CompressedImage}
_LOOK_PERIOD_S = 0.1
# Cameras are discovered one after another, so the first one seen may not be the only one.
_SETTLE_S = 1.0


class Arrival(NamedTuple):
    """Still serialised, so that a frame that is dropped costs next to nothing."""

    image: bytes
    image_type: type
    camera_info: bytes
    time: float  # On the steady clock.


class _Link(NamedTuple):
    topic: str
    message_type: type
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy = DurabilityPolicy.VOLATILE


class DepthInput:
    def __init__(
        self, node: Node, settings: NodeSettings, deliver: Callable[[Arrival], None]
    ) -> None:
        self._node, self._camera, self._deliver = node, settings.camera, deliver
        self._named_info_topic = _named_topic(node, settings.camera_info_topic, _INFO_TOPIC)
        # Once known it never changes: another camera must not take over when this one stops.
        self.topic = _named_topic(node, settings.depth_topic, _DEPTH_TOPIC)
        self._subscriptions: dict[_Link, Subscription] = {}
        self._camera_info: bytes | None = None
        self._candidates: list[str] = []
        self._candidates_since = self._looked_at = time.monotonic()
        self._image_at = -float("inf")
        self._timer = steady_timer(node, _LOOK_PERIOD_S, self._look)
        self._look()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._keep_only(set())

    def why_nothing_arrives(self) -> str:
        published = self._published_depth_topics()
        existing = f"Depth topics being published: {', '.join(published) or 'none'}."
        if not self.topic:
            if len(self._candidates) > 1:
                return f"Several cameras are publishing; choose one with depth_topic:= {', '.join(self._candidates)}"
            driver = "known driver's" if self._camera == "auto" else self._camera
            return (
                f"No {driver} depth topic is published under {self._node.get_namespace()}; "
                f"start the camera, or name its topic with depth_topic:=. {existing}"
            )
        if time.monotonic() - self._image_at < 1 and self._camera_info is None:
            infos = self._published(lambda _, type_name: type_name == "sensor_msgs/msg/CameraInfo")
            return (
                f"Images arrive, but no CameraInfo on {self._info_topic}; name its topic with camera_info_topic:=. "
                f"CameraInfo topics being published: {', '.join(infos) or 'none'}."
            )
        link = self._image_link()
        if link is None:
            return f"Nothing publishes an Image or CompressedImage on {self.topic}. {existing}"
        hint = (
            " It is best-effort, and DDS may be dropping its large images: see docs/cameras.md."
            if link.reliability == ReliabilityPolicy.BEST_EFFORT
            else ""
        )
        return f"{link.topic} has a publisher, but no image arrives.{hint} {existing}"

    @property
    def _info_topic(self) -> str:
        return self._named_info_topic or topics.camera_info_topic(self.topic)

    def _look(self) -> None:
        now = time.monotonic()
        if (
            self._camera_info is not None
            and now - self._image_at < _LOOK_PERIOD_S
            and now - self._looked_at < 1
        ):
            return
        self._looked_at = now
        self.topic = self.topic or self._find_camera()
        if not self.topic:
            return
        # Best-effort and volatile matches any publisher, but misses what was latched before we came.
        links = {_Link(self._info_topic, CameraInfo, ReliabilityPolicy.BEST_EFFORT)}
        links.update(
            _Link(
                self._info_topic,
                CameraInfo,
                offer.qos_profile.reliability,
                DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for offer in self._node.get_publishers_info_by_topic(self._info_topic)
            if offer.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        )
        if image_link := self._image_link():
            links.add(image_link)
        self._keep_only(links)

    def _find_camera(self) -> str:
        namespace = self._node.get_namespace().rstrip("/") + "/"
        candidates = sorted(
            {
                topics.raw_topic(topic)
                for topic in self._published_depth_topics()
                if topic.startswith(namespace) and topics.is_from_driver(topic, self._camera)
            }
        )
        if candidates != self._candidates:
            self._candidates, self._candidates_since = candidates, time.monotonic()
        if namespace + _DEPTH_TOPIC in candidates:
            return namespace + _DEPTH_TOPIC
        is_settled = time.monotonic() - self._candidates_since >= _SETTLE_S
        return candidates[0] if len(candidates) == 1 and is_settled else ""

    def _image_link(self) -> _Link | None:
        for topic in (self.topic, self.topic + topics.COMPRESSED_DEPTH):
            offers = [
                each
                for each in self._node.get_publishers_info_by_topic(topic)
                if each.topic_type in _IMAGE_TYPES
            ]
            if offers:
                # DDS loses large best-effort messages, but a reliable subscriber hears no best-effort publisher.
                is_reliable = all(
                    offer.qos_profile.reliability == ReliabilityPolicy.RELIABLE for offer in offers
                )
                reliability = (
                    ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
                )
                return _Link(topic, _IMAGE_TYPES[offers[0].topic_type], reliability)
        return None

    def _keep_only(self, links: set[_Link]) -> None:
        for link in self._subscriptions.keys() - links:
            self._node.destroy_subscription(self._subscriptions.pop(link))
        for link in sorted(
            links - self._subscriptions.keys(), key=lambda link: link.message_type is not CameraInfo
        ):
            qos = QoSProfile(depth=1, reliability=link.reliability, durability=link.durability)
            self._subscriptions[link] = self._node.create_subscription(
                link.message_type, link.topic, self._receiver(link), qos, raw=True
            )
            if link.message_type is not CameraInfo:
                manner = link.reliability.name.lower().replace("_", "-")
                self._node.get_logger().info(
                    f"Listening to {link.topic} ({manner}) and {self._info_topic}"
                )

    def _receiver(self, link: _Link) -> Callable[[Any], None]:
        def on_camera_info(serialised: bytes) -> None:
            self._camera_info = serialised

        def on_image(serialised: bytes) -> None:
            self._image_at = time.monotonic()
            if self._camera_info is not None:
                self._deliver(
                    Arrival(serialised, link.message_type, self._camera_info, self._image_at)
                )

        return on_camera_info if link.message_type is CameraInfo else on_image

    def _published_depth_topics(self) -> list[str]:
        return self._published(topics.may_be_depth)

    def _published(self, fits: Callable[[str, str], bool]) -> list[str]:
        return sorted(
            topic
            for topic, type_names in self._node.get_topic_names_and_types()
            if any(fits(topic, type_name) for type_name in type_names)
            and self._node.count_publishers(topic)
        )


def _named_topic(node: Node, parameter: str, default: str) -> str:
    """The full name that the user gave by parameter or by remapping, or ""."""
    if parameter:
        try:
            validate_topic_name(parameter)
        except NameValidationException as error:
            raise OptionError(f"{parameter!r} is not a topic name") from error
        return node.resolve_topic_name(parameter)
    remapped = node.resolve_topic_name(default)
    return remapped if remapped != node.resolve_topic_name(default, only_expand=True) else ""
