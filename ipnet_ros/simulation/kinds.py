"""The kinds of scene that training and the evaluation suite draw from, by name."""

from collections.abc import Callable

import numpy as np

from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.simulation.pairs import pair_scene
from ipnet_ros.simulation.scenes import random_scenes
from ipnet_ros.simulation.scenes.scene import Scene


def _free(rng: np.random.Generator, reserved: bool) -> Scene:
    side = SIDES[rng.integers(2)]
    clutter = rng.random() < 0.75
    return random_scenes.random_scene(rng, side, False, clutter, reserved, varied=True)


def _holding(rng: np.random.Generator, reserved: bool) -> Scene:
    side = SIDES[rng.integers(2)]
    clutter = rng.random() < 0.75
    return random_scenes.random_scene(rng, side, True, clutter, reserved, varied=True)


def _touching(rng: np.random.Generator, reserved: bool) -> Scene:
    name = OBJECT_NAMES[rng.integers(len(OBJECT_NAMES))] if rng.random() < 0.3 else None
    return pair_scene(rng, rng.random() < 0.65, name, reserved=reserved, same_side_share=0.08)


# Each takes a random generator, and whether to show the objects and robots reserved for the suite.
SCENE_KINDS: dict[str, Callable[[np.random.Generator, bool], Scene]] = {
    "free": _free,
    "holding": _holding,
    "touching": _touching,
    "resting": random_scenes.resting_scene,
    "sign": random_scenes.sign_scene,
    "precision_grip": random_scenes.precision_grip_scene,
    "beside_robot": random_scenes.beside_robot_scene,
    "robot": random_scenes.robot_scene,
    "handless": random_scenes.handless_scene,
    "flat": random_scenes.flat_scene,
}
