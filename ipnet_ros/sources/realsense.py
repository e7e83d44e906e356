"""A live RealSense camera, through pyrealsense2."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ipnet_ros.camera.camera_info import distortion_model
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.extras import needs_extra
from ipnet_ros.sources.calibration import CalibrationFile
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import DEFAULT_FPS, Faults, Frame, Source

SILENCE_S = 3.0  # A camera that sends nothing for this long is opened again.
_POLL_MS = 100
_log = logging.getLogger(__name__)


class RealSenseSource(Source):
    """The newest depth frame of one camera, with the camera's own unit, lens and stamps.

    If the camera is unplugged, `frames` waits for it to return or for `should_stop`. `context`
    is an `rs.context` to search for cameras instead of the system's.
    """

    def __init__(
        self,
        options: ReadOptions,
        serial: str | None = None,
        should_stop: Callable[[], bool] = lambda: False,
        context: Any = None,
    ) -> None:
        options.refuse("pattern", "topic", "camera_info_topic", because="realsense is a camera")
        self._options = options
        self._should_stop = should_stop
        self._calibration = CalibrationFile.from_options(options)
        self._rs = _import_sdk()
        self._sensor: Any = None
        self._queue = self._rs.frame_queue(1)  # A new frame replaces one that is still waiting.
        try:
            self._context = context or self._rs.context()
            self._serial = self._choose_camera(serial)
            self._start()
        except RuntimeError as error:
            raise InputError(f"the RealSense camera cannot be opened: {error}") from error
        self.name = f"RealSense {self._serial}"

    def frames(self, faults: Faults) -> Iterator[Frame]:
        while sdk_frame := self._wait_for_frame(faults):
            yield self._convert(sdk_frame.as_depth_frame())

    def close(self) -> None:
        if self._sensor is not None:
            for step in (self._sensor.stop, self._sensor.close):
                with suppress(RuntimeError):  # An unplugged camera refuses both.
                    step()
            self._sensor = None

    def _cameras(self) -> dict[str, Any]:
        """The connected depth cameras, by serial number."""
        return {
            device.get_info(self._rs.camera_info.serial_number): device
            for device in self._context.query_devices()
            if self._depth_modes(device)
        }

    def _depth_modes(self, device: Any) -> list[tuple[Any, Any]]:
        """Each sensor and stream profile that gives depth."""
        depth = (self._rs.stream.depth, self._rs.format.z16)
        return [
            (sensor, profile)
            for sensor in device.query_sensors()
            for profile in sensor.get_stream_profiles()
            if (profile.stream_type(), profile.format()) == depth
        ]

    def _choose_camera(self, serial: str | None) -> str:
        cameras = self._cameras()
        if not cameras:
            raise InputError("no RealSense camera is connected")
        if serial in cameras or (serial is None and len(cameras) == 1):
            return serial or next(iter(cameras))
        choices = [
            f"realsense:{number} ({device.get_info(self._rs.camera_info.name)})"
            for number, device in sorted(cameras.items())
        ]
        raise InputError(f"name one of the connected cameras: {', '.join(choices)}")

    def _start(self) -> None:
        """Start the default depth mode, or the nearest to it at the wanted rate."""
        modes = self._depth_modes(self._cameras()[self._serial])
        default = max((profile for _, profile in modes), key=lambda each: each.is_default())

        def mismatch(mode: tuple[Any, Any]) -> tuple[float, int]:
            _, profile = mode
            rate_error = abs(profile.fps() - (self._options.fps or DEFAULT_FPS))
            return rate_error, abs(_pixel_count(profile) - _pixel_count(default))

        self._sensor, profile = min(modes, key=mismatch)
        self.fps = profile.fps()
        self._sensor.open(profile)
        self._sensor.start(self._queue)

    def _wait_for_frame(self, faults: Faults) -> Any:
        """The SDK's next frame, or None once `should_stop` says so."""
        deadline = time.monotonic() + SILENCE_S
        is_reported = False
        while not self._should_stop():
            has_arrived, sdk_frame = self._queue.try_wait_for_frame(_POLL_MS)
            if has_arrived:
                return sdk_frame
            if time.monotonic() < deadline:
                continue
            if not is_reported:
                _log.warning("%s sends no frames; waiting for it to return.", self.name)
                faults.add(f"{self.name} stopped sending frames for a while")
                is_reported = True
            self.close()
            with suppress(KeyError, RuntimeError):  # It is not back yet.
                self._start()
            deadline = time.monotonic() + SILENCE_S
        return None

    def _convert(self, sdk_frame: Any) -> Frame:
        raw = np.array(sdk_frame.get_data())  # A copy, since the SDK reuses its buffers.
        if self._calibration:
            intrinsics = self._calibration.camera(raw.shape).intrinsics
        else:
            intrinsics = _intrinsics(sdk_frame.profile.as_video_stream_profile().intrinsics)
        image = corrected(raw, intrinsics, self._options, sdk_frame.get_units())
        milliseconds = sdk_frame.get_timestamp()
        return Frame(image, round(milliseconds * 1000) * 1000)


def _pixel_count(profile: Any) -> int:
    video = profile.as_video_stream_profile()
    return video.width() * video.height()


def _intrinsics(lens: Any) -> Intrinsics:
    model = distortion_model(lens.model.name)
    return Intrinsics(
        lens.fx, lens.fy, lens.ppx, lens.ppy, lens.width, lens.height, tuple(lens.coeffs), model
    )


def _import_sdk() -> Any:
    with needs_extra("realsense", "a RealSense camera"):
        import pyrealsense2
    return pyrealsense2
