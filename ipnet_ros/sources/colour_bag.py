"""A bag's colour images, paired with its depth by stamp."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from posixpath import commonpath
from typing import Any

import cv2
import numpy as np

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.image_message import header_stamp_ns
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.topics import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transform_buffer import TransformBuffer, TransformError
from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.bag_transforms import BagTransforms
from ipnet_ros.sources.colour import ColourImage, ColourSource, check_offset, decode_picture
from ipnet_ros.sources.file_names import names_other_image
from ipnet_ros.sources.source import Faults, Frame

# Each encoding's bytes per pixel, and OpenCV's way from it to RGB.
_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_COMPRESSED = "/compressed"


class ColourBag(ColourSource):
    """One colour topic, with the CameraInfo beside it and its place from the bag's static TF."""

    def __init__(self, path: Path, topic: str, rectified: bool) -> None:
        self.remarks: list[str] = []
        self._bag = BagReader(path)
        with ExitStack() as on_error:
            on_error.callback(self.close)
            self._intrinsics = self._read_intrinsics(topic, rectified)
            self._transforms = TransformBuffer()
            BagTransforms(self._bag, self._transforms, Faults())
            stamps = {header_stamp_ns(message) for _, message in islice(self._read(topic), 2)}
            self._has_stamps = len(stamps) > 1
            self._messages = self._read(topic)
            self._current = next(self._messages)
            self._next = next(self._messages, None)
            on_error.pop_all()

    def image_of(self, frame: Frame) -> ColourImage:
        # A depth frame's stamp is its receive time if the driver gave it none.
        by_stamp = self._has_stamps and frame.stamp_ns != frame.received_ns

        def offset_ns(entry: tuple[int, Any]) -> int:
            received_ns, message = entry
            if by_stamp:
                return header_stamp_ns(message) - frame.stamp_ns
            return received_ns - frame.arrival_ns

        while self._next and abs(offset_ns(self._next)) <= abs(offset_ns(self._current)):
            self._current, self._next = self._next, next(self._messages, None)
        check_offset(offset_ns(self._current) / 10**9)
        _, message = self._current
        pixels = _decode(message)
        if self._intrinsics is None:
            return ColourImage(pixels)
        return ColourImage(pixels, self._intrinsics, self._colour_from_depth(message, frame))

    def close(self) -> None:
        self._bag.close()

    def _read(self, topic: str) -> Iterator[tuple[int, Any]]:
        """The receive time and content of each readable message."""
        for stored in self._bag.messages(Faults(), [topic]):
            with suppress(InputError):
                yield stored.received_ns, self._bag.deserialise(stored)

    def _read_intrinsics(self, topic: str, rectified: bool) -> Intrinsics | None:
        # The RealSense SDK has STREAM/image/data and STREAM/info/camera_info.
        stream = topic.removesuffix(_COMPRESSED).removesuffix("/data").rpartition("/")[0]
        infos = {each.topic for each in self._bag.connections if each.msgtype == CAMERA_INFO}
        for info_topic in infos & {f"{stream}/camera_info", f"{stream}/info/camera_info"}:
            for _, message in self._read(info_topic):
                with suppress(InputError):
                    return decode_intrinsics(message, rectified)
        self.remarks.append(
            f"{topic} has no CameraInfo. For the mask, it is taken to show what the depth does."
        )
        return None

    def _colour_from_depth(self, message: Any, frame: Frame) -> np.ndarray:
        frames = message.header.frame_id.lstrip("/"), frame.frame_id.lstrip("/")
        try:
            return np.eye(4) if frames[0] == frames[1] else self._transforms.lookup(*frames)
        except TransformError:
            self.remarks[:] = [
                "The bag's /tf_static does not place the colour camera. For the mask, it is taken "
                "to be at the depth camera."
            ]
            return np.eye(4)


def choose_colour_topic(bag: BagReader, depth_topic: str, wanted: str | None) -> str | None:
    """The topic that the user named, or else the colour topic of the depth's own camera."""
    image_topics = {
        each.topic for each in bag.connections if each.msgtype in (IMAGE, COMPRESSED_IMAGE)
    }
    topics = sorted(topic for topic in image_topics if _has_colour(bag, topic))
    if wanted:
        for topic in topics:
            if topic.lstrip("/") == wanted.lstrip("/"):
                return topic
        listed = ", ".join(topics) or "none"
        raise InputError(f"{bag.path} has no colour images on {wanted}; it has them on: {listed}")

    def shared_length(topic: str) -> int:
        return len(commonpath([f"/{topic}", f"/{depth_topic}"]).strip("/"))

    found = [topic for topic in topics if not _is_named_as_other_image(topic)]
    # A raw topic and its compressed twin are one stream.
    found = [topic for topic in found if not any(topic == each + _COMPRESSED for each in found)]
    found = [topic for topic in found if shared_length(topic) == max(map(shared_length, found))]
    if len(found) > 1:
        raise InputError(
            f"{bag.path} has several colour topics; choose with --colour: {', '.join(found)}"
        )
    return next(iter(found), None)


def _is_named_as_other_image(topic: str) -> bool:
    """Depth in false colours and a node's debug image have colour encodings too."""
    stream_and_image = "/".join(topic.removesuffix(_COMPRESSED).lower().split("/")[-2:])
    is_drawn = "depth" in stream_and_image or "debug" in stream_and_image
    return is_drawn or names_other_image(stream_and_image)


def _has_colour(bag: BagReader, topic: str) -> bool:
    for stored in islice(bag.messages(Faults(), [topic]), 3):
        with suppress(InputError):
            _decode(bag.deserialise(stored))
            return True
    return False


def _decode(message: Any) -> np.ndarray:
    """An Image or CompressedImage as (H, W, 3) uint8 RGB."""
    if hasattr(message, "format"):
        if any(word in message.format for word in ("compressedDepth", "mono", "UC1", "FC1")):
            raise InputError(f"the format {message.format[:60]!r} is not colour")
        return decode_picture(io.BytesIO(message.data))
    if message.encoding not in _ENCODINGS:
        raise InputError(f"the encoding {message.encoding[:40]!r} is not colour")
    channels, conversion = _ENCODINGS[message.encoding]
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    is_split_pair = channels == 2 and width % 2
    if step < width * channels or len(message.data) < step * height or is_split_pair:
        raise InputError("the colour image is damaged")
    shape, strides = (height, width, channels), (step, channels, 1)
    pixels = np.ndarray(shape, np.uint8, memoryview(message.data), strides=strides).copy()
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
