"""How the RealSense SDK's recordings state the depth's unit, which no Image message holds."""

import re
import struct
from typing import Any

from rosbags.interfaces import Connection

from ipnet_ros.camera.topics import IMAGE

_SENSOR = re.compile(r"/device_\d+/sensor_\d+/")
_UINT32, _FLOAT32 = struct.Struct("<I"), struct.Struct("<f")
# The bytes before each of a ROS 1 Image's three sized fields: frame_id, encoding and data.
_FIXED_IMAGE_BYTES = (12, 8, 5)


def is_sdk_topic(topic: str) -> bool:
    return bool(_SENSOR.match(topic))


def unit_topics(depth_topic: str, connections: list[Connection]) -> set[str]:
    """The topics that give a depth topic's unit: its sensor's option, and its frames' metadata."""
    sensor = _SENSOR.match(depth_topic)
    if not sensor:
        return set()
    options = [f"{sensor[0]}option/Depth{space}Units/value" for space in "_ "]
    metadata = f"{depth_topic.partition('/image/')[0]}/image/metadata"
    return {each.topic for each in connections} & {*options, metadata}


def stated_unit(message: Any) -> float | None:
    """The metres per unit in a message from one of `unit_topics`, if it holds that."""
    value = str(getattr(message, "data", ""))
    in_metadata = re.search(r"depth_units=([^;]*)", value)
    try:
        return _plausible(float(in_metadata[1] if in_metadata else value))
    except ValueError:
        return None


def split_trailing_unit(connection: Connection, data: bytes) -> tuple[bytes, float | None]:
    """Take off the undeclared float32 with which the SDK ends each Image in a ROS 1 bag.

    Returns the message proper, and the metres per unit if there were any.
    """
    if connection.msgtype != IMAGE or "depth_units" in connection.msgdef.data:
        return data, None
    end = 0
    try:
        for fixed_bytes in _FIXED_IMAGE_BYTES:
            (length,) = _UINT32.unpack_from(data, end + fixed_bytes)
            end += fixed_bytes + _UINT32.size + length
        (unit,) = _FLOAT32.unpack(data[end:])
    except struct.error:
        return data, None
    return data[:end], _plausible(unit)


def _plausible(unit: float) -> float | None:
    return unit if 0 < unit <= 1 else None  # Streams without depth say 0.
