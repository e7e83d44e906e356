"""Random places for the camera."""

import math

import numpy as np

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.simulation.scenes.people import EYES
from ipnet_ros.simulation.scenes.scene import UP, Scene, Viewpoint


def random_viewpoint(
    rng: np.random.Generator, scene: Scene, target: np.ndarray, distance: float
) -> Viewpoint:
    """A camera that looks at `target`: from the person's head, facing them, or from anywhere.

    It stays above the table. It is mostly level, and sometimes has any roll.
    """
    kind = rng.random()
    if kind < 0.12:
        direction = unit(unit(EYES - target) + rng.normal(0, 0.2, 3))
        distance = min(distance, max(math.dist(EYES, target) - 0.06, 0.25))
    elif kind < (0.55 if scene.table_height is None else 0.3):
        direction = unit(rng.normal((1, 0, 0.1), 0.35))
    else:
        direction = unit(rng.normal((0.3, 0, 0.2)))
    if scene.table_height is not None and direction[2] < 0.1:
        direction = unit(np.array([direction[0], direction[1], 0.1 + abs(direction[2])]))
    is_level = rng.random() < 0.7
    up = UP + rng.normal(0, 0.1 if is_level else 10, 3)
    return Viewpoint.looking_at(target, target + distance * direction, up)
