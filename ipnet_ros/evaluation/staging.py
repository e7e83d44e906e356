"""The cameras of the evaluation suite, and where they stand."""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.viewpoints import random_viewpoint
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import Sensor, make_sensor


def suite_camera(rng: np.random.Generator, sensor: str) -> SimulatedCamera:
    """A camera with a random sensor of the named kind."""
    return camera_for(make_sensor(sensor, rng))


def camera_for(sensor: Sensor) -> SimulatedCamera:
    """A camera at the sensor's own resolution, which sees 58 by 46 degrees."""
    width, height = round(1.1 * sensor.focal), round(0.85 * sensor.focal)
    lens = Intrinsics(sensor.focal, sensor.focal, width / 2, height / 2, width, height)
    return SimulatedCamera(lens, sensor)


def suite_viewpoint(rng: np.random.Generator, scene: Scene, target: np.ndarray) -> Viewpoint:
    """0.3 to 1.2 m from the target, at any roll, and not looking straight at it."""
    position, axes = random_viewpoint(rng, scene, target, rng.uniform(0.3, 1.2))
    pitch, yaw, roll = rng.uniform(-1, 1, 3) * (0.25, 0.3, math.pi)
    return Viewpoint(position, axes @ turn(2, roll) @ turn(0, pitch) @ turn(1, yaw))


def in_the_image(lens: Intrinsics, points: np.ndarray) -> np.ndarray:
    """Which of the camera-frame points (N, 3) fall on the image."""
    pixels = lens.project(points)
    return ((pixels >= 0) & (pixels < np.array([lens.width, lens.height]) - 1)).all(axis=1)


def is_in_the_image(lens: Intrinsics, points: np.ndarray) -> bool:
    """Whether all of them do."""
    return bool(in_the_image(lens, points).all())
