"""Simulated samples for the pose network."""

import math
from dataclasses import replace

import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.simulated import (
    LEAST_VISIBLE,
    VIEWS_PER_SCENE,
    Sample,
    random_sensor,
    random_subject,
    shared_scene,
    square_camera,
    view_of,
)
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, wrist_to_knuckle
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import FIRST_HAND
from ipnet_ros.simulation.sensors.augmentations import observe_augmented
from ipnet_ros.simulation.sensors.models import Sensor

_STREAM = 10
_WRONG_SIDE_WEIGHT = 0.1
_OFF_THE_HAND_M = 0.09
_ANY_TURN = np.ones(2)


def pose_sample(index: int, size: int) -> Sample:
    rng = np.random.default_rng([_STREAM, 1, index])
    return crop_sample(
        rng, shared_scene(_STREAM, index // VIEWS_PER_SCENE, 0.07), random_sensor(rng), size
    )


def crop_sample(
    rng: np.random.Generator, scene: Scene, sensor: Sensor, size: int, distance: float | None = None
) -> Sample:
    """A crop as tracking would place it: mostly well, sometimes far off, mirrored wrongly, or on no hand at all."""
    present = bool(scene.arms) and rng.random() > 0.07
    subject = random_subject(rng, scene, present)
    target, up = subject.mean(axis=0), rng.standard_normal(3)
    if present:
        rough = rng.random() < 0.2
        target += rng.normal(0, 0.022 if rough else 0.007, 3)
        up *= (3.0 if rng.random() < 0.3 else 0.5) if rough else 0.13
        up += unit(wrist_to_knuckle(subject))
    # The whole scene is stretched, for hands beyond the model's shapes and for cameras that are a little miscalibrated.
    stretch = np.exp(rng.normal(0.015, 0.045) + rng.normal(0, 0.025, 3))
    for _ in range(4):
        viewpoint = view_of(rng, scene, target, present, distance)
        centre, image_up = viewpoint.to_camera(target), up @ viewpoint.world_from_camera
        camera, side = crop_window(
            rng, centre[2], image_up if present else _ANY_TURN, sensor, size, stretch[:2].min()
        )
        rendering = scene.render(viewpoint, camera, side, side)
        depth = observe_augmented(rng, rendering, sensor, camera, viewpoint.to_camera(subject))
        if (
            rendering.measured_share(0, depth) >= LEAST_VISIBLE
            if present
            else _is_hand_sized(depth, centre[2])
        ):
            break
    else:
        present = False

    if not present:
        centre, image_up = settled_as_a_hand(rng, depth, camera, centre, image_up)
        for label, arm in enumerate(scene.arms, FIRST_HAND):
            if (
                math.dist(viewpoint.to_camera(arm.hand.joints.mean(axis=0)), centre)
                < _OFF_THE_HAND_M
            ):
                depth[rendering.labels == label] = 0
    is_right = rng.random() > (0.12 if present else 0.5)
    is_left_hand = present and scene.arms[0].hand.side == "left"
    crop = Crop(centre * stretch, image_up, mirrored=is_left_hand == is_right)
    stretched = replace(
        camera, fx=camera.fx * stretch[2] / stretch[0], fy=camera.fy * stretch[2] / stretch[1]
    )

    vertex_count = load_hand_model().hand_vertex_count
    points = np.zeros((JOINT_COUNT + vertex_count, 3))
    if present:
        points = np.vstack([subject, scene.arms[0].vertices[:vertex_count]])
        points = crop.to_cube(viewpoint.to_camera(points) * stretch)
    sample = {
        "crop": crop.cut(DepthFrame(depth * np.float32(stretch[2]), stretched), size),
        "joints": points[:JOINT_COUNT],
        "vertices": points[JOINT_COUNT:],
        "present": present,
        "is_right": is_right,
        "pose_weight": present * (1.0 if is_right else _WRONG_SIDE_WEIGHT),
    }
    return {name: np.asarray(value, np.float32) for name, value in sample.items()}


def crop_window(
    rng: np.random.Generator,
    distance: float,
    up: np.ndarray,
    sensor: Sensor,
    size: int,
    zoom: float,
) -> tuple[Intrinsics, int]:
    """Just the part of a sensor's image that the turned crop covers, at no more detail than the crop keeps."""
    span = 2 * CUBE_HALF_M / (distance * zoom)
    focal = min(sensor.focal, rng.uniform(1.0, 1.2) * size / span)
    side = math.ceil(span * focal * (abs(up[0]) + abs(up[1])) / math.hypot(up[0], up[1])) + 4
    return square_camera(focal, side), side


def _is_hand_sized(depth: np.ndarray, z: float) -> bool:
    """Empty crops and bare walls are told from hands at once, and so teach nothing."""
    near = np.abs(depth[::4, ::4] - z) < 0.08
    margin = 2 * len(near) // 5
    return 0.04 < near.mean() < 0.4 and near[margin:-margin, margin:-margin].mean() > 0.4


def settled_as_a_hand(
    rng: np.random.Generator,
    depth: np.ndarray,
    camera: Intrinsics,
    centre: np.ndarray,
    up: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Where a tracker's crop ends up on a thing: centred behind its surface, with whatever passes for an arm below.

    Were only hands ever cropped like that, the network would take the framing for proof of a hand.
    """
    rows, columns = np.nonzero(np.abs(depth[::3, ::3] - centre[2]) < 0.12)
    points = camera.unproject(3 * np.column_stack([columns, rows]), depth[3 * rows, 3 * columns])
    reach = np.linalg.norm(points - centre, axis=1)
    if not (reach < 0.08).any():
        return centre, up
    centre = points[reach < 0.08].mean(axis=0) + rng.normal((0, 0, 0.018), (0.006, 0.006, 0.012))
    if rng.random() < 0.8:
        up = unit(centre - points[reach > np.quantile(reach, 0.7) - 1e-9].mean(axis=0)) + 0.15 * up
    return centre, up
