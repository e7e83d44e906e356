"""Messages as CDR bytes, which rclpy publishes and a bag stores as they are.

So one piece of code serves both, and no NumPy scalar can reach rclpy's C converters, which
misread them.
"""

import struct
import sys
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_PLACEHOLDER = (-sys.float_info.max,) * 3
_PLACEHOLDER_BYTES = struct.pack("<3d", *_PLACEHOLDER)  # Not valid UTF-8, so no string can hold it.


@cache
def typestore() -> Typestore:
    """ROS 2's types and ours. The ones we write are the same on the wire from Humble on."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (files("ipnet_ros") / "assets" / "msg").iterdir():
        name, _, suffix = file.name.partition(".")
        if suffix == "msg":
            store.register(get_types_from_msg(file.read_text(), f"ipnet_ros/msg/{name}"))
    return store


@cache
def message_type(name: str) -> Any:
    """The class for a name such as "geometry_msgs/Pose"."""
    return typestore().types[name.replace("/", "/msg/")]


def serialise(message: Any) -> bytes:
    """The CDR bytes of a message made with `message_type`."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__, little_endian=True))


def placeholder_points() -> list[Any]:
    """Stands for a long `Point[]` until `splice_points` fills it in."""
    return [message_type("geometry_msgs/Point")(*_PLACEHOLDER)]


def splice_points(serialised: bytes, point_lists: Iterable[np.ndarray]) -> bytes:
    """Replace each placeholder in a serialised message by an (N, 3) array of points.

    This spares making an object of each of a mesh's points. A point is a multiple of 8 bytes long,
    so whatever follows stays aligned.
    """
    *heads, tail = serialised.split(_PLACEHOLDER_BYTES)
    parts: list[bytes | memoryview] = []
    for head, points in zip(heads, point_lists, strict=True):
        # The list's length, 1, comes just before its point, or before four bytes of padding.
        padding = 0 if head[-4] else 4
        parts += [
            head[: -4 - padding],
            struct.pack("<I", len(points)),
            bytes(padding),
            np.ascontiguousarray(points, "<f8").data,
        ]
    return b"".join([*parts, tail])
