"""The evaluation suite's scenes. They are fixed: a new version may only be harder.

Seeds, hand shapes and objects are ones that training never draws. The camera is 0.3 to 1.2 m away, on any side and at
any roll; half the scenes are cluttered.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.evaluation.staging import is_in_the_image, suite_camera, suite_viewpoint
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Rendering
from ipnet_ros.simulation.scenes.solids import FIRST_HAND
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS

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
        camera, case = suite_camera(rng, sensor), None
        while case is None:
            case = _draw(rng, camera, number, holding)
        yield case


def _draw(
    rng: np.random.Generator, camera: SimulatedCamera, number: int, holding: bool
) -> Case | None:
    scene = random_scene(rng, SIDES[number % 2], holding, clutter=number % 4 < 2, reserved=True)
    viewpoint = suite_viewpoint(rng, scene, scene.arms[0].hand.joints.mean(axis=0))
    hands = [viewpoint.hand_in_camera(arm.hand) for arm in scene.arms]
    lens = camera.intrinsics
    if not is_in_the_image(lens, hands[0].joints):
        return None
    rendering = camera.render(scene, viewpoint)
    if rendering.visible[0] < _LEAST_VISIBLE[holding]:
        return None
    frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
    return Case(
        frames, lens, hands, _hidden(rendering, lens.project(hands[0].joints), hands[0].joints)
    )


def _hidden(rendering: Rendering, pixels: np.ndarray, joints: np.ndarray) -> np.ndarray:
    columns, rows = np.rint(pixels).astype(int).T
    allowance = np.where(rendering.labels[rows, columns] == FIRST_HAND, _FLESH_M, _FLESH_M / 2)
    return joints[:, 2] - rendering.depth[rows, columns] > allowance
