"""Copies the messages of an input bag, of ROS 1 or 2, into a rosbag2."""

import contextlib
import io
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

from rosbags.convert.converter import create_connections_converters
from rosbags.interfaces import Connection
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from ipnet_ros.cdr import typestore
from ipnet_ros.sources.bag_file import connection_key
from ipnet_ros.sources.bag_reader import BagMessage, BagReader, ros1_types
from ipnet_ros.sources.source import Faults

_UNKNOWN_HASH = "RIHS00_" + "0" * 64


class _Route(NamedTuple):
    target: Connection
    convert: Callable[[bytes], Any]


class BagCopier:
    def __init__(self, reader: BagReader, writer: Writer, faults: Faults) -> None:
        self._reader = reader
        self._writer = writer
        self._faults = faults
        self._routes: dict[tuple[str, str], _Route] = {}
        self._ros2_types = get_typestore(Stores.ROS2_JAZZY)  # Converting adds the bag's to it.

    def copy(self, message: BagMessage) -> None:
        """Write one message. One that cannot be converted is a fault, and is left out."""
        key = connection_key(message.connection)
        try:
            if key not in self._routes:
                self._routes[key] = self._make_route(message.connection)
            route = self._routes[key]
            data = route.convert(message.data)
        except OSError:
            raise
        except Exception as error:  # rosbags has no single type for a bad definition or message.
            self._faults.add(f"{message.place} was not copied: {error}")
            return
        self._writer.write(route.target, message.received_ns, data)

    def _make_route(self, connection: Connection) -> _Route:
        if not self._reader.is_ros1:
            existing = find_connection(self._writer, *connection_key(connection))
            return _Route(existing or self._add_like(connection), memoryview)
        reader: Any = SimpleNamespace(typestore=ros1_types(connection), is2=False)
        # rosbags prints remarks, and standard output is for results.
        with contextlib.redirect_stdout(io.StringIO()):
            targets, converters = create_connections_converters(
                [connection], self._ros2_types, reader, self._writer
            )
        return _Route(targets[connection.id, connection.owner], converters[connection.msgtype])

    def _add_like(self, connection: Connection) -> Connection:
        topic, type_name = connection_key(connection)
        qos = getattr(connection.ext, "offered_qos_profiles", ())
        if not connection.msgdef.data and type_name in typestore().types:
            return self._writer.add_connection(
                topic, type_name, typestore=typestore(), offered_qos_profiles=qos
            )
        # Humble's bags hold no type hashes. rosbags insists on one here, but reads a bag without.
        added = self._writer.add_connection(
            topic,
            type_name,
            msgdef=connection.msgdef.data,
            rihs01=_UNKNOWN_HASH,
            offered_qos_profiles=qos,
        )
        type_hash = connection.digest or self._reader.type_hashes.get(type_name, "")
        self._writer.connections[-1] = added._replace(digest=type_hash)
        return self._writer.connections[-1]


def find_connection(writer: Writer, topic: str, type_name: str) -> Connection | None:
    matches = (each for each in writer.connections if connection_key(each) == (topic, type_name))
    return next(matches, None)
