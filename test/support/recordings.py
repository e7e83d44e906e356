"""Bags and folders, written as recorders write them."""

from contextlib import closing
from dataclasses import fields
from functools import cache

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.cdr import message_type, serialise, typestore
from ipnet_ros.outputs.folder_writer import FolderWriter
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Faults

LENS = Intrinsics(120, 121, 79.5, 59.5, 160, 120, (0.0,) * 5)
START_NS, PERIOD_NS = 1_700_000_000 * 10**9, 40_000_000
DEPTH, INFO = "/camera/depth/image_rect_raw", "/camera/depth/camera_info"
BAG_KINDS = ("mcap", "sqlite3", "ros1")


def numbered(number):
    """Noise that no compressor shrinks, with the number in its first pixel."""
    depth = np.random.default_rng(number).integers(2000, 9000, (LENS.height, LENS.width), np.uint16)
    depth[0, 0] = number
    return depth


def header(index):
    return make_header(START_NS + index * PERIOD_NS, "depth_optical_frame")


def camera_messages(depths, lens=LENS, depth_topic=DEPTH, info_topic=INFO):
    """Yields (topic, frame index, message). As from a driver, each CameraInfo follows its image."""
    for index, depth in enumerate(depths):
        yield depth_topic, index, make_image(header(index), depth, "16UC1")
        yield info_topic, index, make_camera_info(header(index), lens)


def text(data):
    return message_type("std_msgs/String")(data)


def write_bag(folder, kind, messages, compression=None, image_trailer=b""):
    """Writes (topic, frame index, message) triples, and returns the bag's path."""
    if kind == "ros1":
        writer, store = rosbag1.Writer(folder / "input.bag"), _ros1_types()
        writer.chunk_threshold = 100_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin, store = rosbag2.StoragePlugin[kind.upper()], typestore()
        writer = rosbag2.Writer(folder / "input", version=8, storage_plugin=plugin)
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    connections = {}
    with writer:
        for topic, index, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=store
                )
            if isinstance(message, bytes):
                data = message
            elif kind == "ros1":
                data = bytes(store.serialize_ros1(_as_ros1(message), message.__msgtype__))
                data += image_trailer if message.__msgtype__.endswith("/Image") else b""
            else:
                data = serialise(message)
            writer.write(connections[topic], START_NS + index * PERIOD_NS + 5_000_000, data)
    return writer.path


def cut_short(path, share):
    """Leaves what a recorder that lost power would."""
    if path.is_dir():
        (path / "metadata.yaml").unlink()
        (path,) = path.iterdir()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def write_folder(path, depths, lens=LENS):
    writer = FolderWriter(path, lens)
    for depth in depths:
        writer.write(depth)
    return path


def read(path, **options):
    faults = Faults()
    with closing(open_recording(path, ReadOptions(**options))) as recording:
        return list(recording.frames(faults)), faults


def numbers(frames):
    return [frame.image.depth[0, 0] for frame in frames]


@cache
def _ros1_types():
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(
        get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
    )
    return store


def _as_ros1(value):
    if isinstance(value, list):
        return [_as_ros1(item) for item in value]
    if not hasattr(value, "__msgtype__"):
        return value
    kind = _ros1_types().types[value.__msgtype__]
    names = [field.name for field in fields(kind) if not field.name.startswith("__")]
    return kind(**{name: _as_ros1(getattr(value, name.lower(), 0)) for name in names})
