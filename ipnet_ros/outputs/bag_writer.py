"""A rosbag2 with the node's topics beside the input's own."""

import contextlib
import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rosbags.convert.converter import create_connections_converters
from rosbags.interfaces import Connection
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ipnet_ros.camera.topics import IMAGE
from ipnet_ros.cdr import serialise, typestore
from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.outputs.provenance import BAG_KEY
from ipnet_ros.sources.bag import CAMERA_INFO, BagRecording
from ipnet_ros.sources.bag_file import connection_key
from ipnet_ros.sources.bag_reader import ros1_types
from ipnet_ros.sources.recording import Faults, Recording, TrackedFrame

_VIEWS = (
    "hands/scene",
    "hands/debug_image",
)  # Large, and mere pictures of what the bag holds anyway.
_UNKNOWN_HASH = "RIHS00_" + "0" * 64


class BagWriter:
    def __init__(
        self, path: Path, recording: Recording, faults: Faults, namespace: str = ""
    ) -> None:
        self._source = recording.bag if isinstance(recording, BagRecording) else None
        self._faults, self._namespace = faults, namespace.strip("/")
        self._encoder = HandEncoder(f"{self._namespace}/".lstrip("/"))
        self._routes: dict[tuple[str, str], tuple[Connection, Callable[[bytes], Any]]] = {}
        self._ros2_types = get_typestore(Stores.ROS2_JAZZY)
        path = path.resolve()
        _remove_bag(path)
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.open()

    @staticmethod
    def check(path: Path, recording: Recording, namespace: str) -> None:
        if path.suffix in (".bag", ".mcap", ".db3"):
            raise OptionError(f"--bag names a rosbag2 folder, so leave {path.suffix} out of {path}")
        if path.exists() and not _holds_one_bag_at_most(path.resolve()):
            raise OptionError(f"{path} holds something other than a bag, so it is not replaced")
        if path.resolve() == Path.cwd():
            raise OptionError(f"--bag {path} would replace the current folder; name a new one")
        if not all(
            part.isidentifier() for part in namespace.strip("/").split("/") if namespace.strip("/")
        ):
            raise OptionError(
                f"the namespace {namespace!r} must be letters, digits and underscores between slashes"
            )
        ours = {_absolute(topic, namespace) for topic in TOPIC_TYPES} - {"/tf"}
        theirs = (
            {each.topic for each in recording.bag.connections}
            if isinstance(recording, BagRecording)
            else set()
        )
        if taken := ours & theirs:
            raise OptionError(
                f"{recording.path} already has {min(taken)}; put the new topics apart with --namespace"
            )

    def copy(self, connection: Connection, time: int, data: bytes) -> None:
        key = connection_key(connection)
        try:
            if key not in self._routes:
                self._routes[key] = self._route(connection)
            target, convert = self._routes[key]
            converted = convert(data)
        except Exception as error:  # rosbags has no single type for a bad definition or message.
            self._faults.add(f"{connection.topic} at {time / 10**9:.3f} s was not copied: {error}")
            return
        self._writer.write(target, time, converted)

    def write(self, tracked: TrackedFrame) -> None:
        frame = tracked.frame
        header, time = make_header(frame.stamp_ns, frame.frame_id), frame.recorded_ns
        if self._source is None:
            depth = frame.image.depth
            encoding = "16UC1" if depth.dtype.kind == "u" else "32FC1"
            image = make_image(
                header, depth if encoding == "16UC1" else depth.astype("<f4"), encoding
            )
            info = make_camera_info(header, frame.image.intrinsics)
            self._write_own("depth/camera_info", CAMERA_INFO, time, serialise(info))
            self._write_own("depth/image", IMAGE, time, serialise(image))
        messages = self._encoder.encode(
            header,
            tracked.hands,
            frame.image,
            wanted=lambda topic: topic not in _VIEWS,
            objects=tracked.objects or (),
        )
        for topic, data in messages:
            self._write_own(topic, TOPIC_TYPES[topic], time, data)

    def close(self, provenance: dict[str, Any]) -> None:
        self._writer.set_custom_data(BAG_KEY, json.dumps(provenance, default=str))
        self._writer.close()

    def _write_own(self, topic: str, type_name: str, time: int, data: bytes) -> None:
        topic = _absolute(topic, self._namespace)
        target = self._existing(topic, type_name) or self._writer.add_connection(
            topic, type_name, typestore=typestore()
        )
        self._writer.write(target, time, data)

    def _existing(self, *key: str) -> Connection | None:
        return next(
            (each for each in self._writer.connections if connection_key(each) == key), None
        )

    def _route(self, connection: Connection) -> tuple[Connection, Callable[[bytes], Any]]:
        if self._source and self._source.is_ros1:
            reader: Any = SimpleNamespace(typestore=ros1_types(connection), is2=False)
            # rosbags prints remarks, and standard output is for results.
            with contextlib.redirect_stdout(io.StringIO()):
                targets, converters = create_connections_converters(
                    [connection], self._ros2_types, reader, self._writer
                )
            return targets[connection.id, connection.owner], converters[connection.msgtype]
        return self._existing(*connection_key(connection)) or self._add_like(connection), memoryview

    def _add_like(self, connection: Connection) -> Connection:
        topic, type_name = connection_key(connection)
        qos = getattr(connection.ext, "offered_qos_profiles", ())
        if not connection.msgdef.data and type_name in typestore().types:
            return self._writer.add_connection(
                topic, type_name, typestore=typestore(), offered_qos_profiles=qos
            )
        # Bags from Humble hold no type hashes. rosbags insists on being given one, but reads a bag without.
        added = self._writer.add_connection(
            topic,
            type_name,
            msgdef=connection.msgdef.data,
            rihs01=_UNKNOWN_HASH,
            offered_qos_profiles=qos,
        )
        known_hashes = self._source.type_hashes if self._source else {}
        digest = connection.digest or known_hashes.get(type_name, "")
        self._writer.connections[-1] = added._replace(digest=digest)
        return self._writer.connections[-1]


def _absolute(topic: str, namespace: str) -> str:
    return topic if topic.startswith("/") else "/" + f"{namespace.strip('/')}/{topic}".lstrip("/")


def _holds_one_bag_at_most(path: Path) -> bool:
    if not path.is_dir() or not all(map(_is_bag_file, path.iterdir())):
        return False
    # A recorder that was killed leaves no metadata, but its files are named after the folder.
    own_name = re.compile(rf"{re.escape(path.name)}(_\d+)?")
    return (path / "metadata.yaml").exists() or all(
        own_name.fullmatch(file.stem) for file in path.iterdir()
    )


def _is_bag_file(path: Path) -> bool:
    return path.is_file() and (path.name == "metadata.yaml" or path.suffix in (".mcap", ".db3"))


def _remove_bag(path: Path) -> None:
    if path.exists():
        for file in filter(_is_bag_file, path.iterdir()):
            file.unlink()
        path.rmdir()
