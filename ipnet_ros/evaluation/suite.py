"""The evaluation suite's scenes. They are fixed: a new version may only be harder.

Seeds, hand shapes and objects are ones that training never draws. The camera is 0.3 to 1.2 m away, on any side and at
any roll; half the scenes are cluttered.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.camera import SimulatedCamera
from ipnet_ros.simulation.random_scenes import random_scene, random_viewpoint
from ipnet_ros.simulation.scene import Rendering, Viewpoint
from ipnet_ros.simulation.sensors import SENSOR_KINDS, make_sensor
from ipnet_ros.simulation.solids import FIRST_HAND, turn

SUITE_VERSION = 1
SENSORS = tuple(kind for kind in SENSOR_KINDS if kind != "ideal")
FRAMES_PER_CASE = 5
_STREAM = 30
_LEAST_VISIBLE = {False: 0.8, True: 0.5}
# A joint farther than this behind the surface that covers it is hidden by more than its own flesh.
_FLESH_M = 0.022


class Case(NamedTuple):
    frames: list[np.ndarray]  # one still scene, with fresh noise on each
    intrinsics: Intrinsics
    hands: list[HandState]  # the subject first
    hidden: np.ndarray  # (21,) which of the subject's joints


def cases(sensor: str, holding: bool, count: int, stream: int = _STREAM) -> Iterator[Case]:
    """Another `stream` gives scenes of the same kind to tune on."""
    for number in range(count):
        rng = np.random.default_rng([stream, SENSOR_KINDS.index(sensor), holding, number])
        model = make_sensor(sensor, rng)
        width, height = round(1.1 * model.focal), round(0.85 * model.focal)
        intrinsics = Intrinsics(model.focal, model.focal, width / 2, height / 2, width, height)
        camera, case = SimulatedCamera(intrinsics, model), None
        while case is None:
            case = _draw(rng, camera, number, holding)
        yield case


def _draw(rng: np.random.Generator, camera: SimulatedCamera, number: int, holding: bool) -> Case | None:
    scene = random_scene(rng, SIDES[number % 2], holding, clutter=number % 4 < 2, reserved=True)
    position, axes = random_viewpoint(rng, scene, scene.arms[0].hand.joints.mean(axis=0), rng.uniform(0.3, 1.2))
    pitch, yaw, roll = rng.uniform(-1, 1, 3) * (0.25, 0.3, math.pi)
    viewpoint = Viewpoint(position, axes @ turn(2, roll) @ turn(0, pitch) @ turn(1, yaw))
    hands = [viewpoint.hand_in_camera(arm.hand) for arm in scene.arms]
    lens = camera.intrinsics
    pixels = lens.project(hands[0].joints)
    if not ((pixels >= 0) & (pixels < np.array([lens.width, lens.height]) - 1)).all():
        return None
    rendering = camera.render(scene, viewpoint)
    if rendering.visible[0] < _LEAST_VISIBLE[holding]:
        return None
    frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
    return Case(frames, lens, hands, _hidden(rendering, pixels, hands[0].joints))


def _hidden(rendering: Rendering, pixels: np.ndarray, joints: np.ndarray) -> np.ndarray:
    columns, rows = np.rint(pixels).astype(int).T
    allowance = np.where(rendering.labels[rows, columns] == FIRST_HAND, _FLESH_M, _FLESH_M / 2)
    return joints[:, 2] - rendering.depth[rows, columns] > allowance
