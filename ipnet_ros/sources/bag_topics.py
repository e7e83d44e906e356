"""Finds a bag's depth topic and the CameraInfo that belongs to it."""

import re
from collections.abc import Iterable

from ipnet_ros.camera.image_message import DEPTH_ENCODINGS
from ipnet_ros.camera.topics import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    camera_info_topic,
    may_be_depth,
    raw_topic,
)
from ipnet_ros.errors import InputError
from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.file_names import names_other_image
from ipnet_ros.sources.source import Faults


def choose_depth_topic(bag: BagReader, wanted: str | None) -> str:
    """The topic that the user named, or else the bag's only depth topic."""
    images = _topic_types(bag, IMAGE, COMPRESSED_IMAGE)
    if wanted:
        return _find(bag, wanted, images, "images")
    encodings = {topic: _first_encoding(bag, topic) for topic in images}
    candidates = [topic for topic in images if not _is_named_as_other_image(topic)]
    found = [
        topic
        for topic in candidates
        if may_be_depth(topic, images[topic]) and encodings[topic] in (*DEPTH_ENCODINGS, None)
    ]
    if not found:
        # Infrared images are mono16 too, so that encoding counts only under a depth topic's name.
        depth_only = DEPTH_ENCODINGS.keys() - {"mono16"}
        found = [topic for topic in candidates if encodings[topic] in depth_only]
    # A raw topic and its compressed twin are one stream.
    found = [topic for topic in found if topic == raw_topic(topic) or raw_topic(topic) not in found]
    if len(found) > 1:
        raise InputError(
            f"{bag.path} has several depth topics; choose with --topic: {_listed(found)}"
        )
    if not found:
        described = [f"{topic} ({encoding})" for topic, encoding in encodings.items()]
        raise InputError(
            f"{bag.path} has no depth topic; the images that --topic can name: {_listed(described)}"
        )
    return found[0]


def choose_info_topic(bag: BagReader, depth_topic: str, wanted: str | None) -> str:
    """The CameraInfo topic that the user named, or else the depth stream's own."""
    infos = _topic_types(bag, CAMERA_INFO)
    if wanted:
        return _find(bag, wanted, infos, "CameraInfo")
    sibling = camera_info_topic(depth_topic)
    if sibling in infos:
        return sibling
    # Another stream's calibration would give plausible and wrong positions.
    stream = re.match(r".*depth[^/]*/", depth_topic, re.IGNORECASE)
    same_stream = [topic for topic in infos if stream and topic.startswith(stream[0])]
    if len(same_stream) != 1:
        raise InputError(
            f"{bag.path} has no {sibling}; give a file with --camera-info, "
            f"or choose with --camera-info-topic: {_listed(infos)}"
        )
    return same_stream[0]


def _is_named_as_other_image(topic: str) -> bool:
    stream_and_image = raw_topic(topic).split("/")[-2:]  # The namespace says nothing about it.
    return any(map(names_other_image, stream_and_image))


def _topic_types(bag: BagReader, *type_names: str) -> dict[str, str]:
    """The type of each topic that has messages of one of these types."""
    return {
        connection.topic: connection.msgtype
        for connection in bag.connections
        if connection.msgtype in type_names and bag.message_counts[connection.topic]
    }


def _find(bag: BagReader, wanted: str, topics: Iterable[str], kind: str) -> str:
    for topic in topics:
        if topic.lstrip("/") == wanted.lstrip("/"):
            return topic
    raise InputError(f"{bag.path} has no {kind} on {wanted}; it has them on: {_listed(topics)}")


def _first_encoding(bag: BagReader, topic: str) -> str | None:
    """The encoding of a topic's first image, or None if that is damaged."""
    try:
        message = bag.deserialise(next(bag.messages(Faults(), [topic])))
    except (InputError, StopIteration):
        return None
    return message.encoding if message.__msgtype__ == IMAGE else message.format.partition(";")[0]


def _listed(topics: Iterable[str]) -> str:
    return ", ".join(sorted(topics)) or "none"
