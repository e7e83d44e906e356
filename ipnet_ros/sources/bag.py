"""The depth frames of a bag."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.image_message import DEPTH_ENCODINGS, decode_depth
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.topics import (
    COMPRESSED_IMAGE,
    IMAGE,
    camera_info_topic,
    may_be_depth,
    raw_topic,
)
from ipnet_ros.errors import InputError
from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.calibration import read_calibration
from ipnet_ros.sources.recording import Faults, MessageSink, ReadOptions, RecordedFrame, Recording

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_FRAMES_FOR_RATE = 16


class BagRecording(Recording):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.bag = BagReader(path)
        try:
            self.source = self._choose_depth_topic()
            self._info_topic = None if options.camera_info else self._choose_info_topic()
            self._first_intrinsics = self._read_first_intrinsics()
        except BaseException:
            self.close()
            raise
        self.frame_count = sum(
            each.msgcount for each in self.bag.connections if each.topic == self.source
        )
        times = [
            time
            for _, time, _ in islice(self.bag.messages(Faults(), [self.source]), _FRAMES_FOR_RATE)
        ]
        period = float(np.median(np.diff(times))) / 10**9 if len(times) > 1 else 0
        self.fps = round(1 / period, 2) if 1e-3 < period <= 1 else options.fps

    def frames(self, faults: Faults, copy: MessageSink | None = None) -> Iterator[RecordedFrame]:
        # Frames that were recorded before the first camera_info take that one; later frames take the newest.
        intrinsics = self._first_intrinsics
        topics = None if copy else [self.source, self._info_topic or self.source]
        for connection, time, data in self.bag.messages(faults, topics):
            if copy:
                copy(connection, time, data)
            try:
                if connection.topic == self._info_topic:
                    intrinsics = decode_intrinsics(
                        self.bag.deserialise(connection, data), self.options.rectified
                    )
                elif connection.topic == self.source:
                    message = self.bag.deserialise(connection, data)
                    image = self.options.depth_frame(decode_depth(message), intrinsics)
                    stamp = message.header.stamp
                    yield RecordedFrame(
                        image, stamp.sec * 10**9 + stamp.nanosec, time, message.header.frame_id
                    )
            except InputError as error:
                faults.add(f"{connection.topic} at {time / 10**9:.3f} s: {error}")

    def close(self) -> None:
        self.bag.close()

    def _topics(self, *type_names: str) -> dict[str, str]:
        return {
            each.topic: each.msgtype
            for each in self.bag.connections
            if each.msgtype in type_names and each.msgcount
        }

    def _named(self, wanted: str, topics: dict[str, str], kind: str) -> str:
        for topic in topics:
            if topic.lstrip("/") == wanted.lstrip("/"):
                return topic
        raise InputError(
            f"{self.path} has no {kind} on {wanted}; it has them on: {_listed(topics)}"
        )

    def _choose_depth_topic(self) -> str:
        images = self._topics(IMAGE, COMPRESSED_IMAGE)
        if self.options.topic:
            return self._named(self.options.topic, images, "images")
        encodings = {topic: self._first_encoding(topic) for topic in images}
        named = [topic for topic in images if may_be_depth(topic, images[topic])]
        found = [topic for topic in named if encodings[topic] in (*DEPTH_ENCODINGS, None)]
        # Infrared images are mono16 too, so that encoding counts only under a depth topic's name.
        found = found or [
            topic for topic in images if encodings[topic] in DEPTH_ENCODINGS.keys() - {"mono16"}
        ]
        found = [
            topic for topic in found if topic == raw_topic(topic) or raw_topic(topic) not in found
        ]
        if len(found) > 1:
            raise InputError(
                f"{self.path} has several depth topics; choose with --topic: {_listed(found)}"
            )
        if not found:
            described = [f"{topic} ({encoding})" for topic, encoding in encodings.items()]
            raise InputError(
                f"{self.path} has no depth topic; the images that --topic can name: {_listed(described)}"
            )
        return found[0]

    def _first_encoding(self, topic: str) -> str | None:
        for connection, _, data in islice(self.bag.messages(Faults(), [topic]), 1):
            try:
                message = self.bag.deserialise(connection, data)
            except InputError:
                return None
            return (
                message.encoding
                if connection.msgtype == IMAGE
                else message.format.partition(";")[0]
            )
        return None

    def _choose_info_topic(self) -> str:
        infos = self._topics(CAMERA_INFO)
        if self.options.camera_info_topic:
            return self._named(self.options.camera_info_topic, infos, "CameraInfo")
        if (sibling := camera_info_topic(self.source)) in infos:
            return sibling
        # Any other would be a guess: the colour camera's calibration gives plausible and wrong positions.
        stream = re.match(r".*depth[^/]*/", self.source, re.IGNORECASE)
        same_stream = [topic for topic in infos if stream and topic.startswith(stream[0])]
        if len(same_stream) != 1:
            raise InputError(
                f"{self.path} has no {sibling}; give a file with --camera-info, "
                f"or choose with --camera-info-topic: {_listed(infos)}"
            )
        return same_stream[0]

    def _read_first_intrinsics(self) -> Intrinsics:
        if self.options.camera_info:
            return read_calibration(self.options.camera_info, self.options.rectified)
        faults = Faults()
        for connection, _, data in self.bag.messages(faults, [str(self._info_topic)]):
            try:
                return decode_intrinsics(
                    self.bag.deserialise(connection, data), self.options.rectified
                )
            except InputError as error:
                faults.add(str(error))
        raise InputError(
            f"{self._info_topic}: {''.join(faults.first[-1:])}; give a file with --camera-info"
        )


def _listed(topics: Any) -> str:
    return ", ".join(sorted(topics)) or "none"
