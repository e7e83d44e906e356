"""A rosbag2 with the node's topics beside the input's own."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from ipnet_ros.camera.topics import CAMERA_INFO, IMAGE
from ipnet_ros.cdr import serialise, typestore
from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.bag_copy import BagCopier, find_connection
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder, TFMessage, encode_view
from ipnet_ros.outputs.messages.geometry import make_header, make_pose, make_transform
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.outputs.provenance import BAG_KEY
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.sources.bag import BagSource
from ipnet_ros.sources.source import Faults, Frame, Source

_LEFT_OUT = "hands/scene"  # It is large, and a mere picture of what the bag holds anyway.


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
    ours = {_absolute(topic, namespace) for topic in TOPIC_TYPES} - {"/tf"}
    bags = [each.bag for each in _bags(source)]
    for bag in bags:
        if taken := ours & {connection.topic for connection in bag.connections}:
            raise OptionError(
                f"{bag.path} already has {min(taken)}; put the new topics apart with --namespace"
            )
    topics = [each.name for each in source.cameras.values() if isinstance(each, BagSource)]
    if len(set(topics)) < len(topics):
        raise OptionError("the input bags have the same depth topic, so --bag cannot hold them all")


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
        for bag_source in _bags(source):
            bag_source.on_message = BagCopier(bag_source.bag, self._writer, faults).copy

    def write(self, tracked: TrackedFrame) -> None:
        views = tracked.views()
        for frame, _ in views:
            if not isinstance(self._source.cameras[frame.camera], BagSource):
                self._write_camera(frame)
        objects = tracked.objects or ()
        messages = self._encoder.encode(
            _world_header(tracked.frame), tracked.hands, objects=objects
        )
        self._write_results(messages, tracked.frame)
        for frame, view in views:
            if not frame.placement.fault:
                messages = encode_view(_world_header(frame), view, lambda topic: topic != _LEFT_OUT)
                self._write_results(messages, frame)

    def close(self, provenance: dict[str, Any]) -> None:
        for bag_source in _bags(self._source):
            bag_source.on_message = None
        self._writer.set_custom_data(BAG_KEY, json.dumps(provenance, default=str))
        self._writer.close()

    def _write_results(self, messages: Iterable[tuple[str, bytes]], frame: Frame) -> None:
        for topic, data in messages:
            self._write(topic, TOPIC_TYPES[topic], frame.arrival_ns, data)

    def _write_camera(self, frame: Frame) -> None:
        """Writes what a driver and TF would have published: calibration, image and pose."""
        header, image = make_header(frame.stamp_ns, frame.frame_id), frame.image
        if image.depth.dtype.kind == "u":
            message = make_image(header, image.depth, "16UC1")
        else:
            message = make_image(header, image.depth.astype("<f4"), "32FC1")
        info = make_camera_info(header, image.intrinsics)
        # A topic's name has only letters, digits and underscores, and starts with no digit.
        camera = re.sub(r"\W|^(?=\d)", "_", frame.camera, flags=re.ASCII)
        stream = f"{camera}/depth".lstrip("/")
        self._write(f"{stream}/camera_info", CAMERA_INFO, frame.arrival_ns, serialise(info))
        self._write(f"{stream}/image", IMAGE, frame.arrival_ns, serialise(message))
        pose = frame.placement.world_from_camera
        if pose is not None and frame.world_frame_id != header.frame_id:
            transform = make_transform(_world_header(frame), header.frame_id, make_pose(pose))
            self._write_results([("/tf", serialise(TFMessage([transform])))], frame)

    def _write(self, topic: str, type_name: str, time_ns: int, data: bytes) -> None:
        topic = _absolute(topic, self._namespace)
        connection = find_connection(self._writer, topic, type_name)
        if connection is None:
            connection = self._writer.add_connection(topic, type_name, typestore=typestore())
        self._writer.write(connection, time_ns, data)


def _bags(source: Source) -> list[BagSource]:
    """One camera of each input bag."""
    cameras = source.cameras.values()
    return list({each.bag.path: each for each in cameras if isinstance(each, BagSource)}.values())


def _world_header(frame: Frame) -> Any:
    return make_header(frame.stamp_ns, frame.world_frame_id)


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
