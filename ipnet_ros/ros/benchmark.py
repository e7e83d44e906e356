"""The node's part of `evaluation.speed`: a camera and a subscriber that time it from outside."""

import subprocess
import time
from contextlib import ExitStack

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, Image

from ipnet_ros.cdr import serialise
from ipnet_ros.errors import Error
from ipnet_ros.evaluation.speed.clips import Clip
from ipnet_ros.evaluation.speed.steps import SUBSCRIBED
from ipnet_ros.evaluation.speed.timing import Rows, peak_memory_mb, percentiles_ms
from ipnet_ros.msg import HandArray
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.ros.outputs import message_class
from ipnet_ros.ros.processes import isolate, start_node, stop_node

RATES_HZ = (30, 90)
_FRAMES_PER_TIMED_SECOND = 400
_FIRST_HAND_TIMEOUT_S = 180  # The first start compiles the tracker.


def time_node(device: str, clip: Clip, seconds: float) -> Rows:
    """A row for each of `RATES_HZ`, measured on a DDS domain that nothing else uses."""
    isolate()
    with ExitStack() as stack:
        rclpy.init()
        stack.callback(rclpy.try_shutdown)
        camera = _Camera(clip)
        camera.play(RATES_HZ[0], RATES_HZ[0])
        started = time.monotonic()
        process = start_node(
            "hand_pose_node",
            ["-p", f"device:={device}", "--log-level", "warn"],
            stdout=subprocess.DEVNULL,
        )
        stack.callback(stop_node, process)
        while not camera.has_seen_a_hand():
            if process.poll() is not None or time.monotonic() > started + _FIRST_HAND_TIMEOUT_S:
                raise Error("the node reported no hand; its log above says why")
            camera.play(1, RATES_HZ[0])
        first_hand_s = time.monotonic() - started
        camera.play(RATES_HZ[0] // 2, RATES_HZ[0])  # DDS is still matching the other topics.
        rows = []
        for rate in RATES_HZ:
            count = max(round(seconds * _FRAMES_PER_TIMED_SECOND * rate / max(RATES_HZ)), 10)
            stamps = camera.play(count, rate)
            camera.play(3, RATES_HZ[0])  # Waits for the last answers.
            delays = [camera.delays[stamp] for stamp in stamps if stamp in camera.delays]
            if not delays:
                raise Error(f"the node answered no frame at {rate} Hz")
            rows.append(
                {
                    "device": device,
                    "camera_hz": rate,
                    "frames": count,
                    "dropped": count - len(delays),
                    **percentiles_ms(delays),
                    "first_hand_s": first_hand_s,
                }
            )
        return [row | {"peak_memory_mb": peak_memory_mb(process.pid)} for row in rows]


class _Camera:
    """Publishes a clip. `delays` has the seconds until each image's hands came, by its stamp."""

    def __init__(self, clip: Clip) -> None:
        self.delays: dict[bytes, float] = {}
        self._sent_at: dict[bytes, float] = {}
        self._answer: bytes | None = None
        self._frames = clip.there_and_back()
        self._intrinsics = clip.intrinsics
        self._executor = SingleThreadedExecutor()
        node = rclpy.create_node("benchmark")
        self._images = node.create_publisher(Image, "depth/image", 2)
        self._infos = node.create_publisher(CameraInfo, "depth/camera_info", 2)
        for topic in SUBSCRIBED:
            receive = self._on_hands if topic == "hands" else lambda _: None
            node.create_subscription(
                message_class(TOPIC_TYPES[topic]), topic, receive, 10, raw=True
            )
        self._executor.add_node(node)

    def has_seen_a_hand(self) -> bool:
        return self._answer is not None and bool(deserialize_message(self._answer, HandArray).hands)

    def play(self, count: int, rate_hz: float) -> list[bytes]:
        """Publishes `count` frames at this rate, and returns their stamps."""
        stamps, due = [], time.monotonic()
        for _ in range(count):
            header = make_header(time.time_ns(), "camera")
            image = serialise(make_image(header, next(self._frames), "16UC1"))
            self._infos.publish(serialise(make_camera_info(header, self._intrinsics)))
            stamps.append(_stamp(image))
            self._sent_at[stamps[-1]] = sent_at = time.monotonic()
            self._images.publish(image)
            # Like a camera, it sends no burst to make up for being late.
            due = max(due + 1 / rate_hz, sent_at + 0.5 / rate_hz)
            while (left := due - time.monotonic()) > 0:
                self._executor.spin_once(timeout_sec=left)
        return stamps

    def _on_hands(self, serialised: bytes) -> None:
        self._answer, stamp = serialised, _stamp(serialised)
        self.delays.setdefault(stamp, time.monotonic() - self._sent_at[stamp])


def _stamp(serialised: bytes) -> bytes:
    """The stamp's bytes, from a serialised message that begins with a header."""
    return serialised[4:12]
