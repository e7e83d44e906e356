"""The evaluation suite's scenes. They are fixed: a new version may only add harder ones.

Seeds, hand shapes, objects and robots are ones that training never draws. The camera is 0.3 to
1.2 m away, on any side and at any roll. Version 1 has a free and a holding row for each sensor.
Version 2 adds the rows of `HARD_ROWS`, and scenes without a hand.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.simulated import random_subject
from ipnet_ros.evaluation.staging import (
    camera_for,
    in_the_image,
    is_in_the_image,
    suite_camera,
    suite_viewpoint,
)
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.hands.holding import is_holding
from ipnet_ros.simulation.kinds import SCENE_KINDS
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Rendering, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM, SLEEVE
from ipnet_ros.simulation.sensors.augmentations import fill_holes, lose_scattered_pixels
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS, harder_sensor

SUITE_VERSION = 2
SENSORS = tuple(kind for kind in SENSOR_KINDS if kind != "ideal")
FRAMES_PER_CASE = 5
HAND_FREE_PER_SCENE = 20  # so that 100 scenes a row come with 2,000 hand-free ones
SUITE_STREAM = 30

_LEAST_VISIBLE_FREE, _LEAST_VISIBLE_HOLDING = 0.8, 0.5
_AT_THE_BORDER_JOINTS_INSIDE = (13, 18)
# A joint farther than this behind the surface that covers it is hidden by more than its own flesh.
_FLESH_M = 0.022


class Case(NamedTuple):
    frames: list[np.ndarray]  # one still scene, with fresh noise on each
    intrinsics: Intrinsics
    hands: list[HandState]  # the subject first
    hidden: np.ndarray  # (21,) which of the subject's joints
    holding: bool | None  # None while the fingers are just closing


# Changes a frame in place. Every frame of a case gets the same generator, and so the same fault.
_Fault = Callable[[np.random.Generator, np.ndarray, Rendering], None]


def _scattered_holes(rng: np.random.Generator, depth: np.ndarray, _: Rendering) -> None:
    lose_scattered_pixels(rng, depth)


def _filled_holes(rng: np.random.Generator, depth: np.ndarray, _: Rendering) -> None:
    fill_holes(depth, int(rng.integers(3)), reach=depth.shape[1])


def _black_sleeve(_: np.random.Generator, depth: np.ndarray, rendering: Rendering) -> None:
    depth[(rendering.labels == FOREARM) | (rendering.labels == SLEEVE)] = 0


class _HardRow(NamedTuple):
    kind: str
    fault: _Fault | None = None
    at_the_border: bool = False


HARD_ROWS = {
    "resting": _HardRow("resting"),
    "sign": _HardRow("sign"),
    "scanned object": _HardRow("holding"),
    "precision grip": _HardRow("precision_grip"),
    "beside a robot": _HardRow("beside_robot"),
    "scattered holes": _HardRow("free", _scattered_holes),
    "filled holes": _HardRow("free", _filled_holes),
    "black sleeve": _HardRow("free", _black_sleeve),
    "at the border": _HardRow("free", at_the_border=True),
}


def cases(sensor: str, holding: bool, count: int, stream: int = SUITE_STREAM) -> Iterator[Case]:
    """A row of version 1. Another `stream` gives scenes of the same kind to tune on."""
    for number in range(count):
        rng = np.random.default_rng([stream, SENSOR_KINDS.index(sensor), holding, number])
        side, clutter = SIDES[number % 2], number % 4 < 2
        draw_scene = partial(random_scene, rng, side, holding, clutter, reserved=True)
        yield _first_usable_case(rng, suite_camera(rng, sensor), draw_scene)


def hard_cases(row: str, count: int, stream: int = SUITE_STREAM) -> Iterator[Case]:
    """A row of `HARD_ROWS`, seen by each kind of sensor in turn."""
    kind, fault, at_the_border = HARD_ROWS[row]
    for number in range(count):
        rng = np.random.default_rng([stream, 100, list(HARD_ROWS).index(row), number])
        camera = camera_for(harder_sensor(SENSORS[number % len(SENSORS)], rng))
        draw_scene = partial(SCENE_KINDS[kind], rng, True)
        yield _first_usable_case(rng, camera, draw_scene, fault, at_the_border)


def hand_free_cases(kind: str, count: int, stream: int = SUITE_STREAM) -> Iterator[Case]:
    """Scenes of the kind "robot" or "handless", with the camera on something of a hand's size."""
    for number in range(count):
        rng = np.random.default_rng([stream, 101, list(SCENE_KINDS).index(kind), number])
        camera = camera_for(harder_sensor(SENSORS[number % len(SENSORS)], rng))
        scene = SCENE_KINDS[kind](rng, True)
        target = random_subject(rng, scene, is_hand=False).mean(axis=0)
        rendering = camera.render(scene, suite_viewpoint(rng, scene, target))
        frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
        yield Case(frames, camera.intrinsics, [], np.zeros(0, bool), None)


def _first_usable_case(
    rng: np.random.Generator,
    camera: SimulatedCamera,
    draw_scene: Callable[[], Scene],
    fault: _Fault | None = None,
    at_the_border: bool = False,
) -> Case:
    """Draws scenes and viewpoints until enough of the subject is in view."""
    lens = camera.intrinsics
    while True:
        scene = draw_scene()
        subject = scene.arms[0]
        viewpoint = suite_viewpoint(rng, scene, subject.hand.joints.mean(axis=0))
        if not is_in_the_image(lens, viewpoint.to_camera(subject.hand.joints)):
            continue
        if at_the_border:
            viewpoint = _panned_off(rng, viewpoint, lens, subject.hand.joints)
        rendering = camera.render(scene, viewpoint)
        least_visible = _LEAST_VISIBLE_HOLDING if len(subject.held) else _LEAST_VISIBLE_FREE
        if rendering.visible[0] >= least_visible:
            break

    frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
    if fault:
        seed = rng.integers(2**32)
        for frame in frames:
            fault(np.random.default_rng(seed), frame, rendering)
    hands = [viewpoint.hand_in_camera(arm.hand) for arm in scene.arms]
    hidden = _hidden(rendering, lens, hands[0].joints)
    return Case(frames, lens, hands, hidden, is_holding(scene, subject.hand))


def _panned_off(
    rng: np.random.Generator, viewpoint: Viewpoint, lens: Intrinsics, joints: np.ndarray
) -> Viewpoint:
    """The camera, turned until a part of the hand has left the image."""
    joints_inside = rng.integers(*_AT_THE_BORDER_JOINTS_INSIDE)
    step = turn(int(rng.integers(2)), rng.choice((-0.005, 0.005)))
    while in_the_image(lens, viewpoint.to_camera(joints)).sum() > joints_inside:
        viewpoint = Viewpoint(viewpoint.position, viewpoint.world_from_camera @ step)
    return viewpoint


def _hidden(rendering: Rendering, lens: Intrinsics, joints: np.ndarray) -> np.ndarray:
    """Which joints are behind something else than their own flesh, or outside the image."""
    height, width = rendering.depth.shape
    columns, rows = np.rint(lens.project(joints)).astype(int).clip(0, (width - 1, height - 1)).T
    allowance = np.where(rendering.labels[rows, columns] == FIRST_HAND, _FLESH_M, _FLESH_M / 2)
    is_covered = joints[:, 2] - rendering.depth[rows, columns] > allowance
    return is_covered | ~in_the_image(lens, joints)
