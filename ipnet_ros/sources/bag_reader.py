"""The messages of a rosbag2 or ROS 1 bag, whole or cut short."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import yaml
import zstandard
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ipnet_ros.cdr import typestore
from ipnet_ros.errors import InputError
from ipnet_ros.sources.bag_file import BagFile
from ipnet_ros.sources.file_names import natural_order
from ipnet_ros.sources.realsense_bag import split_trailing_unit
from ipnet_ros.sources.source import Faults
from ipnet_ros.sources.unpacking import unpack_message

ROS1_ENDINGS = (".bag", ".active")
ROS2_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")


class BagMessage(NamedTuple):
    connection: Connection
    received_ns: int
    data: bytes
    depth_unit: float | None = None  # Metres per unit, if the RealSense SDK appended it.

    @property
    def place(self) -> str:
        """Where in the bag it is, for a fault."""
        return f"{self.connection.topic} at {self.received_ns / 10**9:.3f} s"


class BagReader:
    """Reads a rosbag2 folder, one of its files, or a ROS 1 bag.

    A folder's files are opened one by one. rosbags' own folder reader needs metadata.yaml, yields
    nothing where its QoS differs from the files', and unpacks a message whatever its size.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_ros1 = path.is_file() and path.name.endswith(ROS1_ENDINGS)
        metadata = _read_metadata(path / "metadata.yaml")
        with ExitStack() as stack:
            self._files = [_open(file, stack) for file in _storage_files(path, metadata)]
            self.connections = [each for file in self._files for each in file.connections]
            damage = [file.damage for file in self._files if file.damage]
            if damage and not self.connections:
                raise InputError(f"{path} is not a readable bag: {damage[0]}")
            self._open_files = stack.pop_all()

        self.type_hashes = metadata.type_hashes
        stored_counts: Counter[str] = Counter()
        for connection in self.connections:
            stored_counts[connection.topic] += connection.msgcount
        self.message_counts = stored_counts | metadata.message_counts  # The larger, by topic.

    def messages(
        self, faults: Faults, topics: Collection[str] | None = None
    ) -> Iterator[BagMessage]:
        """The unpacked messages on `topics`, or on all. Whatever is missing goes to `faults`."""
        read_counts: Counter[str] = Counter()
        for file in self._files:
            for connection, received_ns, data in file.messages(faults, topics):
                read_counts[connection.topic] += 1
                stored = BagMessage(connection, received_ns, data)
                try:
                    yield self._unpacked(stored)
                except InputError as error:
                    faults.add(f"{stored.place}: {error}")
        for topic, expected in self.message_counts.items():
            if (topics is None or topic in topics) and read_counts[topic] < expected:
                faults.add(
                    f"{self.path.name} counts {expected} messages on {topic}, "
                    f"but only {read_counts[topic]} could be read"
                )

    def deserialise(self, message: BagMessage) -> Any:
        connection, data = message.connection, message.data
        try:
            if self.is_ros1:
                return ros1_types(connection).deserialize_ros1(data, connection.msgtype)
            return typestore().deserialize_cdr(data, connection.msgtype)
        except Exception as error:  # rosbags has no single type for bad data.
            raise InputError(f"the message is not a valid {connection.msgtype}") from error

    def close(self) -> None:
        self._open_files.close()

    def _unpacked(self, stored: BagMessage) -> BagMessage:
        if self.is_ros1:
            data, unit = split_trailing_unit(stored.connection, stored.data)
            return stored._replace(data=data, depth_unit=unit)
        return stored._replace(data=unpack_message(stored.data))


def ros1_types(connection: Connection) -> Typestore:
    """The types of a ROS 1 connection, from the definition that its bag carries."""
    return _parse_ros1_types(connection.msgtype, connection.msgdef.data)


@cache
def _parse_ros1_types(type_name: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, type_name))
    return store


@dataclass
class _Metadata:
    file_names: list[str] = field(default_factory=list)
    message_counts: Counter[str] = field(default_factory=Counter)  # By topic.
    type_hashes: dict[str, str] = field(default_factory=dict)  # By type name.


def _read_metadata(path: Path) -> _Metadata:
    """What a rosbag2's metadata.yaml says. The bag can be read without it."""
    metadata = _Metadata()
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        information = yaml.safe_load(path.read_bytes())["rosbag2_bagfile_information"]
        metadata.file_names = [Path(name).name for name in information["relative_file_paths"]]
        for entry in information["topics_with_message_count"]:
            topic = entry["topic_metadata"]
            metadata.message_counts[topic["name"]] += int(entry["message_count"])
            metadata.type_hashes[topic["type"]] = topic.get("type_description_hash", "")
    return metadata


def _storage_files(path: Path, metadata: _Metadata) -> list[Path]:
    if path.is_file():
        return [path]
    names = {file.name for file in path.iterdir() if file.name.endswith(ROS2_ENDINGS)}
    if listed := [name for name in metadata.file_names if name in names]:
        return [path / name for name in listed]
    # Of a file and its compressed copy, one is enough.
    names -= {f"{name}.zstd" for name in names}
    return [path / name for name in sorted(names, key=natural_order) if not name.startswith(".")]


def _open(path: Path, stack: ExitStack) -> BagFile:
    """Open a storage file until `stack` closes, unpacking it first if it is compressed whole."""
    if path.suffix == ".zstd":
        unpacked = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        # What comes before any damage is kept, and is then read like a file that was cut short.
        with (
            path.open("rb") as source,
            unpacked.open("wb") as target,
            suppress(zstandard.ZstdError),
        ):
            zstandard.ZstdDecompressor().copy_stream(source, target)
        path = unpacked
    file = BagFile(path)
    stack.callback(file.close)
    return file
