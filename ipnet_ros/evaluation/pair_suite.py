"""The two-hand part of the evaluation suite. It is fixed: a new version may only be harder.

A left and a right hand touch in every scene. Seeds, and so hand shapes and poses, are ones that training never draws;
the 11 objects are known, as the method assumes. Cameras and clutter are as in the one-hand part.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.evaluation.staging import is_in_the_image, suite_camera, suite_viewpoint
from ipnet_ros.evaluation.suite import FRAMES_PER_CASE
from ipnet_ros.hand.state import HandState
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.simulation.pairs import EMPTY_HANDED, WITH_AN_OBJECT, pair_scene
from ipnet_ros.simulation.scenes.scene import Rendering, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import HELD
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS

PAIR_SUITE_VERSION = 1
LEAST_VISIBLE = 0.4  # of each hand, and of the object
TOUCHING_M = 0.005
_STREAM = 40
_VIEWS_TRIED = 4


class PairCase(NamedTuple):
    frames: list[np.ndarray]  # one still scene, with fresh noise on each
    intrinsics: Intrinsics
    hands: list[HandState]  # right, left
    object_name: str | None
    object_pose: np.ndarray | None  # 4 x 4 camera_from_object
    kind: str


def pair_cases(sensor: str, holding: bool, count: int, stream: int = _STREAM) -> Iterator[PairCase]:
    """Kinds and objects take turns. Another `stream` gives scenes of the same sort to tune on."""
    kinds, sensor_number = WITH_AN_OBJECT if holding else EMPTY_HANDED, SENSOR_KINDS.index(sensor)
    for number in range(count):
        rng = np.random.default_rng([stream, sensor_number, holding, number, 2])
        camera, kind, case = (
            suite_camera(rng, sensor),
            kinds[(number + sensor_number) % len(kinds)],
            None,
        )
        name = OBJECT_NAMES[(number + 3 * sensor_number) % len(OBJECT_NAMES)] if holding else None
        while case is None:
            scene = pair_scene(rng, number % 4 < 2, name, reserved=True, kind=kind, near_share=0.0)
            right, left = (arm.hand.vertices for arm in scene.arms)
            if cKDTree(right).query(left, distance_upper_bound=TOUCHING_M)[0].min() < TOUCHING_M:
                case = _seen(rng, camera, scene, kind)
        yield case


def _seen(
    rng: np.random.Generator, camera: SimulatedCamera, scene: Scene, kind: str
) -> PairCase | None:
    joints, lens = np.vstack([arm.hand.joints for arm in scene.arms]), camera.intrinsics
    for _ in range(_VIEWS_TRIED):
        viewpoint = suite_viewpoint(rng, scene, joints.mean(axis=0))
        if not is_in_the_image(lens, viewpoint.to_camera(joints)):
            continue
        rendering = camera.render(scene, viewpoint)
        if (
            min(rendering.visible) >= LEAST_VISIBLE
            and _object_share(scene, viewpoint, lens, rendering) >= LEAST_VISIBLE
        ):
            frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
            name, pose = (
                (scene.object.name, viewpoint.pose_in_camera(scene.object.pose))
                if scene.object
                else (None, None)
            )
            return PairCase(
                frames,
                lens,
                [viewpoint.hand_in_camera(arm.hand) for arm in scene.arms],
                name,
                pose,
                kind,
            )
    return None


def _object_share(
    scene: Scene, viewpoint: Viewpoint, lens: Intrinsics, rendering: Rendering
) -> float:
    """Of its whole outline, which may reach beyond the image."""
    if scene.object is None:
        return 1.0
    height, width = rendering.depth.shape
    alone = Scene((), np.vstack([arm.held_solids for arm in scene.arms]))
    whole = alone.render(viewpoint, replace(lens, fx=lens.fx / 3, fy=lens.fy / 3), width, height)
    return int(np.count_nonzero(rendering.labels == HELD)) / max(
        9 * int(np.count_nonzero(whole.labels)), 1
    )
