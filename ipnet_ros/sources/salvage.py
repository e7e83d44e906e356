"""Reads a bag's file from the front, as is needed when its recorder died before writing an index.

Each reader raises where the file stops making sense.
"""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from mcap.records import Channel, Chunk, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag1,
    ConnectionExtRosbag2,
    MessageDefinition,
    MessageDefinitionFormat,
)
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.rosbag2.metadata import parse_qos
from rosbags.typesys.msg import normalize_msgtype

from ipnet_ros.sources.unpacking import check_unpacked_size

# Each message's connection, receive time in nanoseconds, and bytes.
Messages = Iterator[tuple[Connection, int, bytes]]

ROS2_SUFFIXES = (".mcap", ".db3")
_ROS1_MAGIC = b"#ROSBAG V2.0\n"
_DEFINITION_FORMATS = {
    "ros2msg": MessageDefinitionFormat.MSG,
    "ros2idl": MessageDefinitionFormat.IDL,
}


def salvage(path: Path) -> Messages:
    """The messages of a .mcap, a .db3 or a ROS 1 bag, in the order in which they were written."""
    if path.suffix == ".mcap":
        return _mcap_messages(path)
    if path.suffix == ".db3":
        return _sqlite_messages(path)
    return _ros1_messages(path)


def _mcap_messages(path: Path) -> Messages:
    schemas: dict[int, Schema] = {}
    connections: dict[int, Connection] = {}
    for record in _mcap_records(path):
        if isinstance(record, Message):
            yield connections[record.channel_id], record.log_time, record.data
        elif isinstance(record, Schema):
            schemas[record.id] = record
        elif isinstance(record, Channel):
            schema = schemas[record.schema_id]
            qos = record.metadata.get("offered_qos_profiles", "")
            connections[record.id] = _ros2_connection(
                record.topic, schema.name, schema.encoding, schema.data.decode(), qos
            )


def _mcap_records(path: Path) -> Iterator[McapRecord]:
    with _WholeReads(io.FileIO(path)) as file:
        for record in StreamReader(file, emit_chunks=True, validate_crcs=True).records:
            if isinstance(record, Chunk):
                if record.compression:
                    check_unpacked_size(record.uncompressed_size)
                yield from breakup_chunk(record, validate_crc=True)
            else:
                yield record


class _WholeReads(io.BufferedReader):
    """Raises on a short read, which the mcap library would take for a whole message."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if len(data) < (size or 0):
            raise EOFError("the file ends early")
        return data


def _sqlite_messages(path: Path) -> Messages:
    read_only = f"{path.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(read_only, uri=True)) as database:
        database.row_factory = sqlite3.Row
        # Lets SQLite open a file that is shorter than its header says. It stays read-only.
        database.execute("PRAGMA writable_schema = ON")
        connections = _sqlite_connections(database)
        rows = database.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
        for topic_id, time_ns, data in rows:
            yield connections[topic_id], time_ns, data


def _sqlite_connections(database: sqlite3.Connection) -> dict[int, Connection]:
    definitions = {}
    has_definitions = database.execute("PRAGMA table_info(message_definitions)").fetchall()
    if has_definitions:
        for row in database.execute("SELECT * FROM message_definitions"):
            definitions[row["topic_type"]] = (row["encoding"], row["encoded_message_definition"])
    connections = {}
    for topic in map(dict, database.execute("SELECT * FROM topics").fetchall()):
        encoding, definition = definitions.get(topic["type"], ("", ""))
        qos = topic.get("offered_qos_profiles", "")
        connections[topic["id"]] = _ros2_connection(
            topic["name"], topic["type"], encoding, definition, qos
        )
    return connections


def _ros2_connection(
    topic: str, type_name: str, encoding: str, definition: str, qos: str
) -> Connection:
    definition_format = _DEFINITION_FORMATS.get(encoding, MessageDefinitionFormat.NONE)
    try:
        profiles = parse_qos(qos)
    except Exception:  # People edit this field by hand, and reading does not need it.
        profiles = []
    return _connection(
        topic,
        type_name,
        MessageDefinition(definition_format, definition),
        ConnectionExtRosbag2("cdr", profiles),
    )


def _ros1_messages(path: Path) -> Messages:
    with path.open("rb") as file:
        file.seek(len(_ROS1_MAGIC))
        yield from _ros1_records(file, path.stat().st_size, {})


def _ros1_records(stream: BinaryIO, end: int, connections: dict[int, Connection]) -> Messages:
    while stream.tell() < end:
        header = Header.read(stream)
        kind = header.get_uint8("op")
        if kind == RecordType.CONNECTION:
            connection = _ros1_connection(header.get_string("topic"), Header.read(stream))
            connections[header.get_uint32("conn")] = connection
            continue
        size = read_uint32(stream)
        if kind == RecordType.CHUNK and header.get_string("compression") == "none":
            # Its records simply follow, even in a last chunk whose size was never filled in.
            continue
        data = read_bytes(stream, size)
        if kind == RecordType.MSGDATA:
            yield connections[header.get_uint32("conn")], header.get_time("time"), data
        elif kind == RecordType.CHUNK:
            check_unpacked_size(header.get_uint32("size"))
            chunk = decompressors[header.get_string("compression")](data)
            yield from _ros1_records(io.BytesIO(chunk), len(chunk), connections)


def _ros1_connection(topic: str, details: Header) -> Connection:
    is_latched = details.get("latching") == b"1"
    return _connection(
        topic,
        normalize_msgtype(details.get_string("type")),
        MessageDefinition(MessageDefinitionFormat.MSG, details.get_string("message_definition")),
        ConnectionExtRosbag1(None, int(is_latched)),
    )


def _connection(
    topic: str,
    type_name: str,
    definition: MessageDefinition,
    extension: ConnectionExtRosbag1 | ConnectionExtRosbag2,
) -> Connection:
    return Connection(
        id=0,
        topic=topic,
        msgtype=type_name,
        msgdef=definition,
        digest="",
        msgcount=0,
        ext=extension,
        owner=None,
    )
