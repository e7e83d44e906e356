"""What drivers call their depth topics."""

from functools import cache
from importlib.resources import files

import yaml

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
COMPRESSED_DEPTH = "/compressedDepth"


@cache
def camera_presets() -> dict[str, str]:
    """How each known driver's depth topic ends."""
    return yaml.safe_load((files("ipnet_ros") / "assets" / "cameras.yaml").read_text())


def raw_topic(topic: str) -> str:
    """The uncompressed twin of a compressedDepth topic; any other topic as it is."""
    return topic.removesuffix(COMPRESSED_DEPTH)


def camera_info_topic(depth_topic: str) -> str:
    """The CameraInfo topic beside a depth topic."""
    folder, slash, _ = raw_topic(depth_topic).rpartition("/")
    return f"{folder}{slash}camera_info"


def is_from_driver(topic: str, camera: str = "auto") -> bool:
    """Whether it is the depth topic of one preset or, for "auto", of any."""
    endings = camera_presets().values() if camera == "auto" else [camera_presets()[camera]]
    return f"/{raw_topic(topic)}".endswith(tuple(f"/{ending}" for ending in endings))


def may_be_depth(topic: str, type_name: str) -> bool:
    """Whether a topic's name and type suggest depth. Only a message's encoding settles it."""
    if type_name == COMPRESSED_IMAGE:
        return topic.endswith(COMPRESSED_DEPTH) and may_be_depth(raw_topic(topic), IMAGE)
    return type_name == IMAGE and ("depth" in topic.lower() or is_from_driver(topic))
