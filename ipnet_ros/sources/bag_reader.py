"""The messages of a rosbag2 or ROS 1 bag, whole or cut short."""

from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ipnet_ros.cdr import typestore
from ipnet_ros.errors import InputError
from ipnet_ros.sources.recording import Faults, natural_order
from ipnet_ros.sources.salvage import Messages, salvage


class BagReader:
    """Damage can surface as any exception of rosbags, SQLite or a decompressor, so all of them count as damage."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.is_ros1 = path.is_file() and path.suffix in (".bag", ".active")
        self._indexed: rosbag1.Reader | rosbag2.Reader | None = None
        self._damage = ""
        try:
            reader = rosbag1.Reader(path) if self.is_ros1 else rosbag2.Reader(path)
            reader.open()
            self._indexed, self.connections = reader, list(reader.connections)
        except PermissionError:
            raise
        except Exception as error:
            self._damage = f"{path.name} was cut short or is damaged ({error})"
            self.connections = self._survey()
            if not self.connections:
                raise InputError(f"{path} is not a readable bag: {error}") from error

    def messages(self, faults: Faults, topics: Collection[str] | None = None) -> Messages:
        chosen = [each for each in self.connections if topics is None or each.topic in topics]
        if self._indexed is None:
            faults.add(self._damage)
            yield from (
                message
                for message in self._salvaged(faults)
                if topics is None or message[0].topic in topics
            )
        elif chosen:
            try:
                yield from self._indexed.messages(chosen)
            except Exception as error:
                faults.add(f"{self._path.name} cannot be read to its end ({error})")

    def deserialise(self, connection: Connection, data: bytes) -> Any:
        try:
            if self.is_ros1:
                return ros1_types(connection).deserialize_ros1(data, connection.msgtype)
            return typestore().deserialize_cdr(data, connection.msgtype)
        except Exception as error:
            raise InputError(f"the message is not a valid {connection.msgtype}") from error

    def close(self) -> None:
        if self._indexed is not None:
            self._indexed.close()

    def _survey(self) -> list[Connection]:
        connections: dict[tuple[str, str], Connection] = {}
        counts: Counter[tuple[str, str]] = Counter()
        for connection, _, _ in self._salvaged(Faults()):
            connections.setdefault(connection_key(connection), connection)
            counts[connection_key(connection)] += 1
        return [
            connection._replace(msgcount=counts[key]) for key, connection in connections.items()
        ]

    def _salvaged(self, faults: Faults) -> Messages:
        files = (
            [self._path]
            if self._path.is_file()
            else [*self._path.glob("*.mcap"), *self._path.glob("*.db3")]
        )
        for file in sorted(files, key=lambda file: natural_order(file.name)):
            try:
                yield from salvage(file)
            except Exception as error:
                faults.add(f"{file.name} cannot be read to its end ({error})")


def connection_key(connection: Connection) -> tuple[str, str]:
    return connection.topic, connection.msgtype


def ros1_types(connection: Connection) -> Typestore:
    """A ROS 1 bag carries each type's definition."""
    return _parse_ros1_types(connection.msgtype, connection.msgdef.data)


@cache
def _parse_ros1_types(type_name: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(definition, type_name))
    return store
