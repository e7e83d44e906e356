"""The two-hand part of the evaluation suite. It is fixed: a new version may only be harder.

A left and a right hand touch in every scene. Training never draws these seeds, and so never sees
these hand shapes and poses. The 11 objects are known, as the method assumes. Cameras and clutter
are as in the one-hand part.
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
_ZOOM_OUT = 3  # enough to see the whole of an object that reaches beyond the image


class PairCase(NamedTuple):
    frames: list[np.ndarray]  # one still scene, with fresh noise on each
    intrinsics: Intrinsics
    hands: list[HandState]  # right, left
    object_name: str | None
    object_pose: np.ndarray | None  # 4 x 4 camera_from_object
    kind: str


def pair_cases(sensor: str, holding: bool, count: int, stream: int = _STREAM) -> Iterator[PairCase]:
    """Yields `count` scenes for a kind of sensor, going through the poses and objects in turn.

    Another `stream` gives other scenes of the same sort, to tune on.
    """
    kinds = WITH_AN_OBJECT if holding else EMPTY_HANDED
    sensor_number = SENSOR_KINDS.index(sensor)
    for number in range(count):
        rng = np.random.default_rng([stream, sensor_number, holding, number, 2])
        camera = suite_camera(rng, sensor)
        kind = kinds[(number + sensor_number) % len(kinds)]
        name = OBJECT_NAMES[(number + 3 * sensor_number) % len(OBJECT_NAMES)] if holding else None
        clutter = number % 4 < 2
        case = None
        while case is None:
            scene = pair_scene(rng, clutter, name, reserved=True, kind=kind, near_share=0.0)
            if _hands_touch(scene):
                case = _capture(rng, camera, scene, kind)
        yield case


def _hands_touch(scene: Scene) -> bool:
    right, left = (arm.hand.vertices for arm in scene.arms)
    distances, _ = cKDTree(right).query(left, distance_upper_bound=TOUCHING_M)
    return distances.min() < TOUCHING_M


def _capture(
    rng: np.random.Generator, camera: SimulatedCamera, scene: Scene, kind: str
) -> PairCase | None:
    """Returns the scene from a view that shows enough of everything, or None if it finds none."""
    joints = np.vstack([arm.hand.joints for arm in scene.arms])
    intrinsics = camera.intrinsics
    for _ in range(_VIEWS_TRIED):
        viewpoint = suite_viewpoint(rng, scene, joints.mean(axis=0))
        if not is_in_the_image(intrinsics, viewpoint.to_camera(joints)):
            continue
        rendering = camera.render(scene, viewpoint)
        if min(rendering.visible) < LEAST_VISIBLE:
            continue
        if _visible_share_of_object(scene, viewpoint, intrinsics, rendering) < LEAST_VISIBLE:
            continue
        return PairCase(
            frames=[camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)],
            intrinsics=intrinsics,
            hands=[viewpoint.hand_in_camera(arm.hand) for arm in scene.arms],
            object_name=scene.object.name if scene.object else None,
            object_pose=viewpoint.pose_in_camera(scene.object.pose) if scene.object else None,
            kind=kind,
        )
    return None


def _visible_share_of_object(
    scene: Scene, viewpoint: Viewpoint, intrinsics: Intrinsics, rendering: Rendering
) -> float:
    """Returns the share of the object's whole silhouette that shows, or 1 if there is no object."""
    if scene.object is None:
        return 1.0
    height, width = rendering.depth.shape
    object_alone = Scene((), np.vstack([arm.held_solids for arm in scene.arms]))
    wide = replace(intrinsics, fx=intrinsics.fx / _ZOOM_OUT, fy=intrinsics.fy / _ZOOM_OUT)
    silhouette = object_alone.render(viewpoint, wide, width, height).labels
    whole_pixels = _ZOOM_OUT**2 * int(np.count_nonzero(silhouette))
    visible_pixels = int(np.count_nonzero(rendering.labels == HELD))
    return visible_pixels / max(whole_pixels, 1)
