"""A camera that a test steps frame by frame, and the tracking node's controls."""

from itertools import count

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest
from std_msgs.msg import Header
from support.ros import PATIENCE_S

from ipnet_ros.camera.topics import camera_info_topic
from ipnet_ros.msg import HandArray

RELIABLE = QoSProfile(depth=5)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FRAME_ID = "depth_optical_frame"
PERIOD_NS = 33_333_333
_serials = count()


def nanoseconds(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def xyz(points):
    return np.array([(point.x, point.y, point.z) for point in points])


class Camera:
    """Sends the field dictionaries of `support.drivers`. With `info` None, it sends only images."""

    def __init__(
        self, probe, info, topic="depth/image", qos=RELIABLE, info_qos=None, info_topic=None
    ):
        self.info, self.frame_id, self.info_lag_ns = info, FRAME_ID, 0
        self.stamp_ns = 10**18 + next(_serials) * 10**13
        self.answers = probe.record(HandArray, "hands")
        self._probe, self._topic, self._info_topic = (
            probe,
            topic,
            info_topic or camera_info_topic(topic),
        )
        self._type = CompressedImage if topic.endswith("compressedDepth") else Image
        self.plug_in(qos, info_qos)

    def plug_in(self, qos, info_qos=None):
        self.images = self._probe.node.create_publisher(self._type, self._topic, qos)
        self.infos = self._probe.node.create_publisher(
            CameraInfo, self._info_topic, info_qos or qos
        )

    def unplug(self):
        self._probe.node.destroy_publisher(self.images)
        self._probe.node.destroy_publisher(self.infos)

    def send_info(self):
        fields = self.info | {"roi": RegionOfInterest(**self.info["roi"])}
        self.infos.publish(
            CameraInfo(header=self._header(self.stamp_ns - self.info_lag_ns), **fields)
        )

    def send(self, image, step_ns=PERIOD_NS):
        self.stamp_ns += step_ns
        if self.info:
            self.send_info()
        self.images.publish(self._type(header=self._header(self.stamp_ns), **image))

    def show(self, image, step_ns=PERIOD_NS):
        """The node's answer to the image, which is sent again if it gets lost."""
        for attempt in range(PATIENCE_S // 2):
            seen = len(self.answers)
            self.send(image, 1 if attempt else step_ns)
            if answer := self._probe.spin_until(lambda seen=seen: self._answer_after(seen), 2):
                return answer
        raise AssertionError("the node does not answer")

    def stream_until(self, image, condition):
        """Sends the image at a camera's pace, without waiting for answers."""
        for _ in range(PATIENCE_S * 20):
            self.send(image)
            if result := self._probe.spin_until(condition, 0.05):
                return result
        raise AssertionError("gave up streaming")

    def connect(self, image):
        """Waits until the node answers, then steps back in time, which resets the tracker."""
        first = self.stamp_ns
        self.stream_until(image, lambda: self.answers and nanoseconds(self.answers[-1]) > first)
        self.show(image)
        self.stamp_ns = first - 10**12

    def play(self, images):
        self.connect(images[0])
        return [self.show(image) for image in images]

    def _answer_after(self, seen):
        return next(
            (answer for answer in self.answers[seen:] if nanoseconds(answer) == self.stamp_ns), None
        )

    def _header(self, stamp_ns):
        return Header(
            stamp=Time(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9), frame_id=self.frame_id
        )


class Controls:
    """The services and diagnostics of the hand_pose node in the probe's namespace."""

    def __init__(self, probe):
        self._probe = probe
        self._name = f"{probe.node.get_namespace()}/hand_pose: tracking".lstrip("/")
        self._reports = probe.record(DiagnosticArray, "/diagnostics")

    @property
    def state(self):
        return self._probe.call(GetState, "hand_pose/get_state").current_state.label

    def change_state(self, *labels):
        for label in labels:
            self._probe.call(
                ChangeState, "hand_pose/change_state", transition=Transition(label=label)
            )

    def restart(self):
        self.change_state("deactivate", "activate")

    def set(self, name, value):
        return self._probe.set_parameter("hand_pose", name, value)

    @property
    def statuses(self):
        return [
            status
            for report in self._reports
            for status in report.status
            if status.name == self._name
        ]

    def said(self, *words):
        return next(
            (status for status in self.statuses if all(word in status.message for word in words)),
            None,
        )

    def figure(self, key):
        values = (
            {value.key: value.value for value in self.statuses[-1].values} if self.statuses else {}
        )
        return float(values.get(key, 0))
