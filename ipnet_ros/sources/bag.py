"""The depth frames of a bag."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.image_message import decode_depth, header_stamp_ns
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.bag_reader import BagMessage, BagReader
from ipnet_ros.sources.bag_topics import choose_depth_topic, choose_info_topic
from ipnet_ros.sources.calibration import CalibrationFile
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.realsense_bag import is_sdk_topic, stated_unit, unit_topics
from ipnet_ros.sources.source import DEFAULT_FPS, DEFAULT_FRAME_ID, Faults, Frame, Source

_SURVEYED_MESSAGES = 16


class BagSource(Source):
    """One depth topic. Each frame takes the newest calibration and unit, or else the first.

    If `on_message` is set, it is given every message of the bag as `frames` passes it.
    """

    def __init__(self, path: Path, options: ReadOptions) -> None:
        options.refuse("pattern", because=f"{path} is a bag")
        self._options = options
        self._calibration = CalibrationFile.from_options(options)
        self.on_message: Callable[[BagMessage], None] | None = None
        self.bag = BagReader(path)
        with ExitStack() as on_error:
            on_error.callback(self.close)
            self.name = choose_depth_topic(self.bag, options.topic)
            self.frame_count = self.bag.message_counts[self.name]
            self._info_topic = ""
            self._first_intrinsics = None
            if not self._calibration:
                self._info_topic = choose_info_topic(self.bag, self.name, options.camera_info_topic)
                self._first_intrinsics = self._read_first_intrinsics()
            self._unit_topics = unit_topics(self.name, self.bag.connections)
            units = (stated_unit(message) for _, message in self._survey(self._unit_topics))
            self._first_unit = next(filter(None, units), None)
            self._survey_times()
            on_error.pop_all()

    def frames(self, faults: Faults) -> Iterator[Frame]:
        intrinsics, unit = self._first_intrinsics, self._first_unit
        topics = None if self.on_message else {self.name, self._info_topic, *self._unit_topics}
        for stored in self.bag.messages(faults, topics):
            if self.on_message:
                self.on_message(stored)
            topic = stored.connection.topic
            try:
                if topic == self.name:
                    yield self._frame(stored, intrinsics, stored.depth_unit or unit)
                elif topic == self._info_topic:
                    intrinsics = self._intrinsics(stored)
                elif topic in self._unit_topics:
                    unit = stated_unit(self.bag.deserialise(stored)) or unit
            except InputError as error:
                faults.add(f"{stored.place}: {error}")

    def close(self) -> None:
        self.bag.close()

    def _frame(
        self, stored: BagMessage, intrinsics: Intrinsics | None, unit: float | None
    ) -> Frame:
        message = self.bag.deserialise(stored)
        raw = decode_depth(message)
        if self._calibration:
            # A unit in the file is for images on disk. A message's encoding gives its own.
            intrinsics = self._calibration.camera(raw.shape).intrinsics
        assert intrinsics
        image = corrected(raw, intrinsics, self._options, unit)
        stamp_ns = header_stamp_ns(message) if self._has_stamps else stored.received_ns
        # The RealSense SDK keeps its format's version in frame_id.
        is_version = is_sdk_topic(self.name) and self.bag.is_ros1
        frame_id = DEFAULT_FRAME_ID if is_version else message.header.frame_id
        return Frame(image, stamp_ns, stored.received_ns, frame_id)

    def _intrinsics(self, stored: BagMessage) -> Intrinsics:
        return decode_intrinsics(self.bag.deserialise(stored), self._options.rectified)

    def _read_first_intrinsics(self) -> Intrinsics:
        cause = "no message can be read"
        for stored in self.bag.messages(Faults(), [self._info_topic]):
            try:
                return self._intrinsics(stored)
            except InputError as error:
                cause = str(error)
        raise InputError(f"{self._info_topic}: {cause}; give a file with --camera-info")

    def _survey(self, topics: Collection[str]) -> Iterator[tuple[int, Any]]:
        """The receive time and content of the first few readable messages."""
        for stored in islice(self.bag.messages(Faults(), topics), _SURVEYED_MESSAGES):
            with suppress(InputError):
                yield stored.received_ns, self.bag.deserialise(stored)

    def _survey_times(self) -> None:
        """Find the frame rate, and whether the driver stamped its images."""
        received_ns, stamps_ns = [], set()
        for time_ns, message in self._survey([self.name]):
            received_ns.append(time_ns)
            stamps_ns.add(header_stamp_ns(message))
        period = np.median(np.diff(received_ns)) / 10**9 if len(received_ns) > 1 else 0
        usual_fps = self._options.fps or DEFAULT_FPS
        self.fps = round(1 / float(period), 2) if 1e-3 < period <= 1 else usual_fps
        self._has_stamps = len(stamps_ns) > 1 or len(received_ns) <= 1
        if not self._has_stamps:
            self.remarks = ["The images' stamps never change, so the bag's receive times are used."]
