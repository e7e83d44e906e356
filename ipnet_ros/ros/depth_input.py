"""Finds the camera's topics, and keeps subscribed to them in whatever way they are published."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ipnet_ros.camera import topics
from ipnet_ros.errors import OptionError
from ipnet_ros.ros.lost_images import LostImages
from ipnet_ros.ros.running import steady_timer
from ipnet_ros.ros.settings import NodeSettings
from ipnet_ros.sources.placement import UNPLACED, Placement

_DEPTH_TOPIC, _INFO_TOPIC = "depth/image", "depth/camera_info"
_IMAGE_TYPES = {topics.IMAGE: Image, topics.COMPRESSED_IMAGE: CompressedImage}
# How often the topics are checked: while no images come, and while they do.
_SEARCH_PERIOD_S, _RECHECK_PERIOD_S = 0.1, 1.0
# Cameras are discovered one after another, so the first one seen may not be the only one.
_SETTLE_S = 1.0


class Arrival(NamedTuple):
    """An image and its calibration, still serialised, so that dropping them costs nothing."""

    image: bytes
    image_type: type
    camera_info: bytes
    time: float  # On the steady clock.
    camera: str = ""  # Its name, if it is one of several.
    placement: Placement = UNPLACED


class _Link(NamedTuple):
    """One subscription's topic, type and QoS."""

    topic: str
    message_type: type
    reliability: ReliabilityPolicy
    durability: DurabilityPolicy = DurabilityPolicy.VOLATILE


class DepthInput:
    """Calls `deliver` with each image that arrives once a calibration is known."""

    def __init__(
        self, node: Node, settings: NodeSettings, name: str, deliver: Callable[[Arrival], None]
    ) -> None:
        settings = settings.of_camera(name)
        self._node = node
        self._name = name
        self._camera = settings.camera
        self._deliver = deliver
        self._named_info_topic = _named_topic(node, settings.camera_info_topic, _INFO_TOPIC)
        # Once known it never changes: another camera must not take over when this one stops.
        self.topic = _named_topic(node, settings.depth_topic, _DEPTH_TOPIC)
        self.lost_images = LostImages()
        self._subscriptions: dict[_Link, Subscription] = {}
        self._camera_info: bytes | None = None
        self._candidates: list[str] = []
        self._candidates_since = self._checked_at = time.monotonic()
        self._image_at = -float("inf")
        self._timer = steady_timer(node, _SEARCH_PERIOD_S, self._update_subscriptions)
        self._update_subscriptions()

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._subscribe_to_exactly(set())

    def why_nothing_arrives(self) -> str:
        """The likely cause, and what to do about it, for the user."""
        published = ", ".join(self._published_depth_topics()) or "none"
        existing = f"Depth topics being published: {published}."
        if not self.topic:
            if len(self._candidates) > 1:
                choices = ", ".join(self._candidates)
                return f"Several cameras are publishing; choose one with depth_topic:= {choices}"
            driver = "known driver's" if self._camera == "auto" else self._camera
            return (
                f"No {driver} depth topic is published under {self._node.get_namespace()}; "
                f"start the camera, or name its topic with depth_topic:=. {existing}"
            )
        if time.monotonic() - self._image_at < 1 and self._camera_info is None:
            infos = self._published(lambda _, type_name: type_name == "sensor_msgs/msg/CameraInfo")
            return (
                f"Images arrive, but no CameraInfo on {self._info_topic}; "
                "name its topic with camera_info_topic:=. "
                f"CameraInfo topics being published: {', '.join(infos) or 'none'}."
            )
        link = self._image_link()
        if link is None:
            return f"Nothing publishes an Image or CompressedImage on {self.topic}. {existing}"
        hint = ""
        if link.reliability == ReliabilityPolicy.BEST_EFFORT:
            hint = " It is best-effort, and DDS may be dropping large images: see docs/cameras.md."
        return f"{link.topic} has a publisher, but no image arrives.{hint} {existing}"

    @property
    def _info_topic(self) -> str:
        return self._named_info_topic or topics.camera_info_topic(self.topic)

    def _update_subscriptions(self) -> None:
        now = time.monotonic()
        is_flowing = self._camera_info is not None and now - self._image_at < _SEARCH_PERIOD_S
        if is_flowing and now - self._checked_at < _RECHECK_PERIOD_S:
            return
        self._checked_at = now
        self.topic = self.topic or self._find_camera()
        if not self.topic:
            return
        links = self._info_links()
        if image_link := self._image_link():
            links.add(image_link)
        self._subscribe_to_exactly(links)

    def _info_links(self) -> set[_Link]:
        # Best-effort and volatile matches any publisher, but misses what was latched earlier.
        links = {_Link(self._info_topic, CameraInfo, ReliabilityPolicy.BEST_EFFORT)}
        for publisher in self._node.get_publishers_info_by_topic(self._info_topic):
            qos = publisher.qos_profile
            if qos.durability == DurabilityPolicy.TRANSIENT_LOCAL:
                links.add(_Link(self._info_topic, CameraInfo, qos.reliability, qos.durability))
        return links

    def _find_camera(self) -> str:
        """The depth topic of the only camera under the node's namespace; else an empty string."""
        namespace = self._node.get_namespace().rstrip("/") + "/"
        candidates = sorted(
            {
                topics.raw_topic(topic)
                for topic in self._published_depth_topics()
                if topic.startswith(namespace) and topics.is_from_driver(topic, self._camera)
            }
        )
        if candidates != self._candidates:
            self._candidates = candidates
            self._candidates_since = time.monotonic()
        if namespace + _DEPTH_TOPIC in candidates:
            return namespace + _DEPTH_TOPIC
        is_settled = time.monotonic() - self._candidates_since >= _SETTLE_S
        return candidates[0] if len(candidates) == 1 and is_settled else ""

    def _image_link(self) -> _Link | None:
        """The link that suits the camera's publishers, raw before compressed; None without any."""
        for topic in (self.topic, self.topic + topics.COMPRESSED_DEPTH):
            publishers = self._node.get_publishers_info_by_topic(topic)
            publishers = [each for each in publishers if each.topic_type in _IMAGE_TYPES]
            if not publishers:
                continue
            # DDS loses large best-effort messages, so be reliable where possible. But a reliable
            # subscriber hears no best-effort publisher.
            reliability = ReliabilityPolicy.RELIABLE
            if any(each.qos_profile.reliability != reliability for each in publishers):
                reliability = ReliabilityPolicy.BEST_EFFORT
            return _Link(topic, _IMAGE_TYPES[publishers[0].topic_type], reliability)
        return None

    def _subscribe_to_exactly(self, links: set[_Link]) -> None:
        for link in self._subscriptions.keys() - links:
            self._node.destroy_subscription(self._subscriptions.pop(link))
        new_links = links - self._subscriptions.keys()
        # The calibration goes first, as an image without one is of no use.
        for link in sorted(new_links, key=lambda link: link.message_type is not CameraInfo):
            self._subscriptions[link] = self._subscribe(link)

    def _subscribe(self, link: _Link) -> Subscription:
        def on_camera_info(serialised: bytes) -> None:
            self._camera_info = serialised
            # A latched calibration comes on two links, and must count once.
            if link.durability == DurabilityPolicy.VOLATILE:
                self.lost_images.on_camera_info()

        def on_image(serialised: bytes) -> None:
            self._image_at = time.monotonic()
            self.lost_images.on_image(link.reliability == ReliabilityPolicy.BEST_EFFORT)
            if self._camera_info is not None:
                kind, info = link.message_type, self._camera_info
                self._deliver(Arrival(serialised, kind, info, self._image_at, self._name))

        def on_loss(event: Any) -> None:
            self.lost_images.on_dds_loss(event.total_count_change)

        qos = QoSProfile(depth=1, reliability=link.reliability, durability=link.durability)
        if link.message_type is CameraInfo:
            return self._node.create_subscription(
                CameraInfo, link.topic, on_camera_info, qos, raw=True
            )
        manner = link.reliability.name.lower().replace("_", "-")
        self._node.get_logger().info(f"Listening to {link.topic} ({manner}) and {self._info_topic}")
        events = SubscriptionEventCallbacks(message_lost=on_loss)
        return self._node.create_subscription(
            link.message_type, link.topic, on_image, qos, event_callbacks=events, raw=True
        )

    def _published_depth_topics(self) -> list[str]:
        return self._published(topics.may_be_depth)

    def _published(self, fits: Callable[[str, str], bool]) -> list[str]:
        """The topics that have a publisher, and whose name and type `fits` accepts."""
        return sorted(
            topic
            for topic, type_names in self._node.get_topic_names_and_types()
            if any(fits(topic, type_name) for type_name in type_names)
            and self._node.count_publishers(topic)
        )


def _named_topic(node: Node, parameter: str, default: str) -> str:
    """The full name that the user gave by parameter or by remapping, or else an empty string."""
    if parameter:
        try:
            validate_topic_name(parameter)
        except NameValidationException as error:
            raise OptionError(f"{parameter!r} is not a topic name") from error
        return node.resolve_topic_name(parameter)
    remapped = node.resolve_topic_name(default)
    return remapped if remapped != node.resolve_topic_name(default, only_expand=True) else ""
