"""One storage file of a bag: a rosbag2's .mcap or .db3, or a ROS 1 .bag."""

from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import Header
from rosbags.rosbag2.storage_mcap import McapReader

from ipnet_ros.sources.salvage import ROS2_SUFFIXES, Messages, salvage
from ipnet_ros.sources.source import Faults
from ipnet_ros.sources.unpacking import check_unpacked_size


class BagFile:
    """Reads a file through its index or, if that is missing or damaged, from the front.

    Damage can surface as any exception of rosbags, SQLite or a decompressor, so all are caught.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reader: rosbag1.Reader | rosbag2.Reader | None = None
        self.damage = ""  # Why the index cannot be used.
        try:
            self._reader = _open_index(path)
            self.connections = list(self._reader.connections)
        except PermissionError:
            raise
        except Exception as error:
            self.damage = f"{path.name} was cut short or is damaged ({error})"
            self.connections = self._count_from_the_front()

    def messages(self, faults: Faults, topics: Collection[str] | None = None) -> Messages:
        """The stored messages on `topics`, or on all topics."""
        chosen = [each for each in self.connections if topics is None or each.topic in topics]
        try:
            if self._reader is None:
                faults.add(self.damage)
                for connection, time_ns, data in salvage(self._path):
                    if topics is None or connection.topic in topics:
                        yield connection, time_ns, data
            elif chosen:
                yield from self._reader.messages(chosen)
        except Exception as error:
            faults.add(f"{self._path.name} cannot be read to its end ({error})")

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()

    def _count_from_the_front(self) -> list[Connection]:
        connections: dict[tuple[str, str], Connection] = {}
        counts: Counter[tuple[str, str]] = Counter()
        self.connections = []
        for connection, _, _ in self.messages(Faults()):
            key = connection_key(connection)
            connections.setdefault(key, connection)
            counts[key] += 1
        return [each._replace(msgcount=counts[key]) for key, each in connections.items()]


def connection_key(connection: Connection) -> tuple[str, str]:
    return connection.topic, connection.msgtype


def _open_index(path: Path) -> rosbag1.Reader | rosbag2.Reader:
    write_ahead_log = Path(f"{path}-wal")
    if write_ahead_log.is_file() and write_ahead_log.stat().st_size:
        # rosbags would silently leave out the messages in the log.
        raise EOFError("its recorder did not close it")
    reader = rosbag2.Reader(path) if path.suffix in ROS2_SUFFIXES else rosbag1.Reader(path)
    reader.open()
    with ExitStack() as on_error:
        on_error.callback(reader.close)
        # rosbags unpacks a chunk whatever its size.
        check_unpacked_size(max(_compressed_chunk_sizes(reader), default=0))
        on_error.pop_all()
    return reader


def _compressed_chunk_sizes(reader: rosbag1.Reader | rosbag2.Reader) -> list[int]:
    """The size in bytes to which each compressed chunk says that it unpacks."""
    if isinstance(reader, rosbag2.Reader):
        chunks = reader.storage.chunks if isinstance(reader.storage, McapReader) else []
        return [chunk.uncompressed_size for chunk in chunks if chunk.compression]
    sizes = []
    with reader.path.open("rb") as file:
        for position in reader.chunks:
            file.seek(position)
            header = Header.read(file)
            if header.get_string("compression") != "none":
                sizes.append(header.get_uint32("size"))
    return sizes
