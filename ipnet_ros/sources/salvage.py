"""Reads bag files from the front, for those whose index is missing because the recording was cut short.

Each reader yields (connection, receive time in nanoseconds, bytes), and raises where the file stops making sense.
"""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import zstandard
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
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

Messages = Iterator[tuple[Connection, int, bytes]]

ROS1_MAGIC = b"#ROSBAG V2.0\n"
_DEFINITION_FORMATS = {
    "ros2msg": MessageDefinitionFormat.MSG,
    "ros2idl": MessageDefinitionFormat.IDL,
}


def salvage(path: Path) -> Messages:
    if path.suffix not in (".mcap", ".db3"):
        yield from _ros1_messages(path)
        return
    for connection, time, data in (
        _mcap_messages(path) if path.suffix == ".mcap" else _sqlite_messages(path)
    ):
        # Only the missing metadata.yaml would say that each message is compressed; no CDR starts like this.
        is_packed = data.startswith(zstandard.FRAME_HEADER)
        yield connection, time, zstandard.decompress(data) if is_packed else data


def _ros2_connection(
    topic: str, type_name: str, encoding: str, definition: str, qos: str
) -> Connection:
    form = _DEFINITION_FORMATS.get(encoding, MessageDefinitionFormat.NONE)
    extension = ConnectionExtRosbag2("cdr", parse_qos(qos))
    return Connection(
        0, topic, type_name, MessageDefinition(form, definition), "", 0, extension, None
    )


def _mcap_messages(path: Path) -> Messages:
    schemas: dict[int, Schema] = {}
    connections: dict[int, Connection] = {}
    with _WholeReads(io.FileIO(path)) as file:
        for record in StreamReader(file, validate_crcs=True).records:
            if isinstance(record, Message):
                yield connections[record.channel_id], record.log_time, record.data
            elif isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel):
                schema, qos = (
                    schemas[record.schema_id],
                    record.metadata.get("offered_qos_profiles", ""),
                )
                connections[record.id] = _ros2_connection(
                    record.topic, schema.name, schema.encoding, schema.data.decode(), qos
                )


class _WholeReads(io.BufferedReader):
    """The mcap library would hand over the stump of the last message as if it were whole."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if len(data) < (size or 0):
            raise EOFError("the file ends early")
        return data


def _sqlite_messages(path: Path) -> Messages:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        # Lets SQLite open a file that is shorter than its header says. The connection stays read-only.
        database.execute("PRAGMA writable_schema = ON")
        definitions: dict[str, Any] = {}
        if database.execute("PRAGMA table_info(message_definitions)").fetchall():
            rows = database.execute(
                "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
            )
            definitions = {row[0]: row[1:] for row in rows}
        connections = {}
        for topic in map(dict, database.execute("SELECT * FROM topics").fetchall()):
            encoding, definition = definitions.get(topic["type"], ("", ""))
            qos = topic.get("offered_qos_profiles", "")
            connections[topic["id"]] = _ros2_connection(
                topic["name"], topic["type"], encoding, definition, qos
            )
        for topic_id, time, data in database.execute(
            "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        ):
            yield connections[topic_id], time, data


def _ros1_messages(path: Path) -> Messages:
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        yield from _ros1_records(file, path.stat().st_size, {})


def _ros1_records(stream: BinaryIO, end: int, connections: dict[int, Connection]) -> Messages:
    while stream.tell() < end:
        header = Header.read(stream)
        kind = header.get_uint8("op")
        if kind == RecordType.CONNECTION:
            details = Header.read(stream)
            connections[header.get_uint32("conn")] = _ros1_connection(
                header.get_string("topic"), details
            )
            continue
        size = read_uint32(stream)
        if kind == RecordType.MSGDATA:
            yield (
                connections[header.get_uint32("conn")],
                header.get_time("time"),
                read_bytes(stream, size),
            )
        elif kind != RecordType.CHUNK:
            read_bytes(stream, size)
        # A plain chunk's records simply follow, even those of a last chunk whose size was never filled in.
        elif (compression := header.get_string("compression")) != "none":
            chunk = decompressors[compression](read_bytes(stream, size))
            yield from _ros1_records(io.BytesIO(chunk), len(chunk), connections)


def _ros1_connection(topic: str, details: Header) -> Connection:
    definition = MessageDefinition(
        MessageDefinitionFormat.MSG, details.get_string("message_definition")
    )
    extension = ConnectionExtRosbag1(None, int(details.get("latching") == b"1"))
    return Connection(
        0, topic, normalize_msgtype(details.get_string("type")), definition, "", 0, extension, None
    )
