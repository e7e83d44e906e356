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
    """Renders scenes, and captures them through a lens that may be distorted."""

    def __init__(self, intrinsics: Intrinsics, sensor: Sensor) -> None:
        if not (intrinsics.width and intrinsics.height):
            raise OptionError("a simulated camera's intrinsics need a width and a height")
        check_size(intrinsics.width, intrinsics.height)
        self.intrinsics = intrinsics
        self.sensor = sensor
        self.pinhole = intrinsics
        self._size = (intrinsics.width, intrinsics.height)
        self._lens_map: np.ndarray | None = None
        if not intrinsics.is_pinhole:
            self._cover_with_a_pinhole()

    def render(self, scene: Scene, viewpoint: Viewpoint) -> Rendering:
        """The clean image through `pinhole`, which is the camera's lens unless that distorts."""
        return scene.render(viewpoint, self.pinhole, *self._size)

    def capture(self, rendering: Rendering, rng: np.random.Generator) -> np.ndarray:
        """The camera's image of one of its renderings: uint16 millimetres, with fresh noise."""
        depth = self.sensor.observe(rendering.depth, self.pinhole.fx, rng)
        if self._lens_map is not None:
            columns, rows = self._lens_map[..., 0], self._lens_map[..., 1]
            depth = cv2.remap(depth, columns, rows, cv2.INTER_NEAREST)
        return (depth * 1000 + 0.5).astype(np.uint16)

    def _cover_with_a_pinhole(self) -> None:
        """Finds a pinhole that sees all the lens's rays, and where in its image each pixel is."""
        lens = self.intrinsics
        rays = lens.unproject(np.indices(self._size).T, 1.0)[..., :2]
        offsets = np.nan_to_num(rays, nan=_WIDEST_SLOPE) * (lens.fx, lens.fy)
        farthest = np.minimum(np.abs(offsets).max(axis=(0, 1)), _WIDEST_SLOPE * lens.fx)
        cx, cy = map(math.ceil, farthest)
        self.pinhole = replace(lens, cx=cx, cy=cy, distortion=(), distortion_model="plumb_bob")
        self._size = (2 * cx + 1, 2 * cy + 1)
        self._lens_map = np.ascontiguousarray(offsets + np.array([cx, cy]), np.float32)
