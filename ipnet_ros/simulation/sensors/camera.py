"""A whole simulated camera: a lens, a sensor, and images as a driver gives them."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import OptionError
from ipnet_ros.simulation.scenes.scene import Rendering, Scene, Viewpoint
from ipnet_ros.simulation.sensors.models import Sensor

_WIDEST_SLOPE = 1.8


class SimulatedCamera:
    def __init__(self, intrinsics: Intrinsics, sensor: Sensor) -> None:
        if not (intrinsics.width and intrinsics.height):
            raise OptionError("a simulated camera's intrinsics need a width and a height")
        check_size(intrinsics.width, intrinsics.height)
        self.intrinsics, self.sensor = intrinsics, sensor
        self.pinhole, self._size = intrinsics, (intrinsics.width, intrinsics.height)
        self._lens_map: np.ndarray | None = None
        if not intrinsics.is_pinhole:
            # Render through a pinhole that covers the same rays, then look each pixel up in that.
            rays = intrinsics.unproject(np.indices(self._size).T, 1.0)[..., :2]
            pixels = np.nan_to_num(rays, nan=_WIDEST_SLOPE) * (intrinsics.fx, intrinsics.fy)
            right, down = (
                math.ceil(min(np.abs(pixels[..., axis]).max(), _WIDEST_SLOPE * intrinsics.fx))
                for axis in (0, 1)
            )
            self.pinhole = replace(
                intrinsics, cx=right, cy=down, distortion=(), distortion_model="plumb_bob"
            )
            self._size = (2 * right + 1, 2 * down + 1)
            self._lens_map = np.ascontiguousarray(pixels + np.array([right, down]), np.float32)

    def render(self, scene: Scene, viewpoint: Viewpoint) -> Rendering:
        return scene.render(viewpoint, self.pinhole, *self._size)

    def capture(self, rendering: Rendering, rng: np.random.Generator) -> np.ndarray:
        """uint16 millimetres, with fresh noise."""
        depth = self.sensor.observe(rendering.depth, self.pinhole.fx, rng)
        if self._lens_map is not None:
            depth = cv2.remap(
                depth, self._lens_map[..., 0], self._lens_map[..., 1], cv2.INTER_NEAREST
            )
        return (depth * 1000 + 0.5).astype(np.uint16)
