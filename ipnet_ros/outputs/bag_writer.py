"""A rosbag2 with the node's topics beside the input's own."""

import json
import re
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.topics import CAMERA_INFO, IMAGE
from ipnet_ros.cdr import serialise, typestore
from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.bag_copy import BagCopier, find_connection
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.outputs.provenance import BAG_KEY
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.sources.bag import BagSource
from ipnet_ros.sources.source import Faults, Source

# These are large, and mere pictures of what the bag holds anyway.
_LEFT_OUT = ("hands/scene", "hands/debug_image")


def check_bag_output(path: Path, source: Source, namespace: str) -> None:
    """Raise unless `path` is free or holds one bag, and the new topics clash with no input's."""
    if path.suffix in (".bag", ".mcap", ".db3"):
        raise OptionError(f"--bag names a rosbag2 folder, so leave {path.suffix} out of {path}")
    if path.exists() and not _holds_one_bag_at_most(path.resolve()):
        raise OptionError(f"{path} holds something other than a bag, so it is not replaced")
    if path.resolve() == Path.cwd():
        raise OptionError(f"--bag {path} would replace the current folder; name a new one")
    inner = namespace.strip("/")
    if inner and not all(part.isidentifier() for part in inner.split("/")):
        raise OptionError(
            f"the namespace {namespace!r} must be letters, digits and underscores between slashes"
        )
    if isinstance(source, BagSource):
        ours = {_absolute(topic, namespace) for topic in TOPIC_TYPES} - {"/tf"}
        if taken := ours & {connection.topic for connection in source.bag.connections}:
            raise OptionError(
                f"{source.bag.path} already has {min(taken)}; "
                "put the new topics apart with --namespace"
            )


class BagWriter:
    """Writes each frame's hands, with a copy of an input bag or else the frame's own depth."""

    def __init__(self, path: Path, source: Source, faults: Faults, namespace: str = "") -> None:
        self._source = source
        self._namespace = namespace.strip("/")
        self._encoder = HandEncoder(tf_prefix=f"{self._namespace}/".lstrip("/"))
        path = path.resolve()
        _remove_bag(path)
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()
        if isinstance(source, BagSource):
            source.on_message = BagCopier(source.bag, self._writer, faults).copy

    def write(self, tracked: TrackedFrame) -> None:
        frame = tracked.frame
        header = make_header(frame.stamp_ns, frame.frame_id)
        time_ns = frame.stamp_ns if frame.received_ns is None else frame.received_ns
        if not isinstance(self._source, BagSource):
            self._write_depth(header, time_ns, frame.image)
        messages = self._encoder.encode(
            header,
            tracked.hands,
            frame.image,
            wanted=lambda topic: topic not in _LEFT_OUT,
            objects=tracked.objects or (),
        )
        for topic, data in messages:
            self._write(topic, TOPIC_TYPES[topic], time_ns, data)

    def close(self, provenance: dict[str, Any]) -> None:
        if isinstance(self._source, BagSource):
            self._source.on_message = None
        self._writer.set_custom_data(BAG_KEY, json.dumps(provenance, default=str))
        self._writer.close()

    def _write_depth(self, header: Any, time_ns: int, image: DepthFrame) -> None:
        if image.depth.dtype.kind == "u":
            message = make_image(header, image.depth, "16UC1")
        else:
            message = make_image(header, image.depth.astype("<f4"), "32FC1")
        info = make_camera_info(header, image.intrinsics)
        self._write("depth/camera_info", CAMERA_INFO, time_ns, serialise(info))
        self._write("depth/image", IMAGE, time_ns, serialise(message))

    def _write(self, topic: str, type_name: str, time_ns: int, data: bytes) -> None:
        topic = _absolute(topic, self._namespace)
        connection = find_connection(self._writer, topic, type_name)
        if connection is None:
            connection = self._writer.add_connection(topic, type_name, typestore=typestore())
        self._writer.write(connection, time_ns, data)


def _absolute(topic: str, namespace: str) -> str:
    if topic.startswith("/"):
        return topic
    return "/" + f"{namespace.strip('/')}/{topic}".lstrip("/")


def _holds_one_bag_at_most(path: Path) -> bool:
    if not path.is_dir() or not all(map(_is_bag_file, path.iterdir())):
        return False
    if (path / "metadata.yaml").exists():
        return True
    # A recorder that was killed leaves no metadata, but its files are named after the folder.
    own_name = re.compile(rf"{re.escape(path.name)}(_\d+)?")
    return all(own_name.fullmatch(file.stem) for file in path.iterdir())


def _is_bag_file(path: Path) -> bool:
    return path.is_file() and (path.name == "metadata.yaml" or path.suffix in (".mcap", ".db3"))


def _remove_bag(path: Path) -> None:
    if path.exists():
        for file in filter(_is_bag_file, path.iterdir()):
            file.unlink()
        path.rmdir()
