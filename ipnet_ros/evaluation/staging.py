"""The cameras of the evaluation suite."""

import math

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.simulation.scenes.random_scenes import random_viewpoint
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor


def suite_camera(rng: np.random.Generator, sensor: str) -> SimulatedCamera:
    model = make_sensor(sensor, rng)
    width, height = round(1.1 * model.focal), round(0.85 * model.focal)
    return SimulatedCamera(
        Intrinsics(model.focal, model.focal, width / 2, height / 2, width, height), model
    )


def suite_viewpoint(rng: np.random.Generator, scene: Scene, target: np.ndarray) -> Viewpoint:
    """0.3 to 1.2 m from the target, at any roll, and not looking straight at it."""
    position, axes = random_viewpoint(rng, scene, target, rng.uniform(0.3, 1.2))
    pitch, yaw, roll = rng.uniform(-1, 1, 3) * (0.25, 0.3, math.pi)
    return Viewpoint(position, axes @ turn(2, roll) @ turn(0, pitch) @ turn(1, yaw))


def is_in_the_image(lens: Intrinsics, points: np.ndarray) -> bool:
    pixels = lens.project(points)
    return bool(((pixels >= 0) & (pixels < np.array([lens.width, lens.height]) - 1)).all())
