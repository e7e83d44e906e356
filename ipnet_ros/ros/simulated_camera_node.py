"""A depth camera that looks at simulated hands."""

import time
from dataclasses import dataclass

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image

from ipnet_ros.cdr import serialise
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.options import option
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.ros.parameters import declare_options, warn_of_unknown_parameters
from ipnet_ros.ros.running import run, steady_timer
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS
from ipnet_ros.simulation.sequence import SCRIPTS, Sequence


@dataclass(frozen=True)
class CameraSettings:
    seed: int = option(0, "Chooses the hand and the scene.", range=(0, 2**31 - 1))
    script: str = option("gestures", "What the hands do.", choices=SCRIPTS)
    side: str = option("right", "Which hands are in view.", choices=(*SIDES, "both"))
    object: str = option(
        "mustard_bottle", "What the handover script passes on.", choices=OBJECT_NAMES
    )
    sensor: str = option("active_stereo", "The kind of depth sensor.", choices=SENSOR_KINDS)
    fps: float = option(30.0, "Frames a second.", range=(1, 240))
    frame_id: str = option("", "Empty means simulated_camera_optical_frame under the namespace.")


class SimulatedCameraNode(Node):
    def __init__(self) -> None:
        super().__init__("simulated_camera")
        settings = declare_options(self, CameraSettings, read_only=True)
        warn_of_unknown_parameters(self)
        sides = tuple(side for side in SIDES if settings.side in (side, "both"))
        self._sequence = Sequence(
            settings.seed,
            script=settings.script,
            sides=sides,
            sensor=settings.sensor,
            object_name=settings.object,
        )
        self._sequence.frame(0)  # Compiles the renderer before the clock starts.
        self._frame_id = (
            settings.frame_id or f"{self.get_namespace()}/simulated_camera_optical_frame"
        )
        self._images = self.create_publisher(Image, "depth/image", 2)
        self._infos = self.create_publisher(CameraInfo, "depth/camera_info", 2)
        self._started = time.monotonic()
        steady_timer(self, 1 / settings.fps, self._publish)

    def _publish(self) -> None:
        header = make_header(self.get_clock().now().nanoseconds, self._frame_id)
        self._infos.publish(serialise(make_camera_info(header, self._sequence.intrinsics)))
        if self._images.get_subscription_count():
            depth = self._sequence.frame(time.monotonic() - self._started).depth
            self._images.publish(serialise(make_image(header, depth, "16UC1")))


def main() -> None:
    run(SimulatedCameraNode)
