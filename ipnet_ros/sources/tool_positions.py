"""Where a robot's tool was, from a file, or from a bag's topic or TF."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.image_message import stamp_seconds
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transform_buffer import TransformBuffer, TransformError
from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.bag_transforms import BagTransforms
from ipnet_ros.sources.number_table import read_number_table
from ipnet_ros.sources.source import Faults

_POINTS = {
    "geometry_msgs/msg/PoseStamped": lambda message: message.pose.position,
    "geometry_msgs/msg/PointStamped": lambda message: message.point,
    "geometry_msgs/msg/TransformStamped": lambda message: message.transform.translation,
}


class ToolRecord(NamedTuple):
    frame_id: str  # the robot's frame
    positions: np.ndarray  # (n, 3) metres
    stamps: np.ndarray | None  # (n,) seconds


def tool_from_file(path: Path, frame_id: str) -> ToolRecord:
    rows = read_number_table(path, "x y z", "stamp x y z", "stamp x y z qx qy qz qw")
    if rows.shape[1] == 3:
        return ToolRecord(frame_id, rows, None)
    return ToolRecord(frame_id, rows[:, 1:4], rows[:, 0])


def tool_from_topic(bags: Iterable[Path], topic: str, faults: Faults) -> ToolRecord:
    """The positions on a topic, in the frame that its messages name."""
    rows, frame_ids, choices = [], set(), set()
    for path in bags:
        with closing(BagReader(path)) as bag:
            own = {each.topic for each in bag.connections if each.msgtype in _POINTS}
            choices |= own
            wanted = {each for each in own if each.lstrip("/") == topic.lstrip("/")}
            for stored in bag.messages(faults, wanted):
                try:
                    message = bag.deserialise(stored)
                except InputError as error:
                    faults.add(f"{stored.place}: {error}")
                    continue
                point = _POINTS[stored.connection.msgtype](message)
                stamp = stamp_seconds(message.header.stamp) or stored.received_ns / 10**9
                rows.append((stamp, point.x, point.y, point.z))
                frame_ids.add(message.header.frame_id.lstrip("/"))
    table = np.array(rows).reshape(-1, 4)
    table = table[np.isfinite(table).all(axis=1)]
    if not len(table):
        raise InputError(
            f"no bag has poses or points on {topic}; "
            f"the topics that have: {', '.join(sorted(choices)) or 'none'}"
        )
    if len(frame_ids) > 1 or "" in frame_ids:
        raise InputError(f"{topic} must name one frame, but names {sorted(frame_ids)}")
    return ToolRecord(frame_ids.pop(), table[:, 1:], table[:, 0])


def tool_from_tf(
    recorded: TransformBuffer, tool_frame: str, frame_id: str, stamps: np.ndarray
) -> ToolRecord:
    """The origin of `tool_frame` in `frame_id`, at those of `stamps` that TF covers."""
    rows, reason = [], "no hand was seen"
    for stamp in stamps.tolist():
        try:
            rows.append((stamp, *recorded.lookup(frame_id, tool_frame, stamp)[:3, 3]))
        except TransformError as error:
            reason = str(error)
    if not rows:
        raise InputError(f"{tool_frame} has no position in {frame_id}: {reason}")
    table = np.array(rows)
    return ToolRecord(frame_id, table[:, 1:], table[:, 0])


def recorded_transforms(bags: Iterable[Path], history_s: float, faults: Faults) -> TransformBuffer:
    """The bags' static transforms, and the last `history_s` seconds of the others."""
    buffer = TransformBuffer(history_s=history_s)
    for path in bags:
        with closing(BagReader(path)) as bag:
            BagTransforms(bag, buffer, faults).play_until(2**63)
    return buffer
