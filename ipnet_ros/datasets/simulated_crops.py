"""Simulated samples for IPNet: crops as the tracker would cut them, with what is in them."""

import math
from dataclasses import replace

import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.holes import without_scattered_holes
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.simulated import (
    LEAST_VISIBLE,
    Sample,
    Shares,
    random_sensor,
    random_subject,
    scene_number,
    shared_scene,
    square_camera,
    view_of,
)
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, TOUCHING_M, centre_of, wrist_to_knuckle
from ipnet_ros.simulation.hands.holding import is_holding
from ipnet_ros.simulation.scenes.scene import Rendering, Scene
from ipnet_ros.simulation.scenes.solids import FIRST_HAND
from ipnet_ros.simulation.sensors.augmentations import observe_augmented
from ipnet_ros.simulation.sensors.models import Sensor

POSE_SCENE_SHARES = {
    "free": 0.22,
    "holding": 0.21,
    "touching": 0.1,
    "resting": 0.05,
    "flat": 0.08,
    "sign": 0.08,
    "precision_grip": 0.13,
    "beside_robot": 0.02,
    "robot": 0.075,
    "handless": 0.035,
}
_STREAM = 10
_OFF_THE_HAND_SHARE, _WRONG_SIDE_SHARE = 0.07, 0.12
_WRONG_SIDE_WEIGHT = 0.1
_OFF_THE_HAND_M = 0.09
_CLEARLY_APART_M = 0.16
_VIEWS_TRIED = 4
_ANY_TURN = np.ones(2)


def pose_sample(index: int, size: int, shares: Shares = POSE_SCENE_SHARES) -> Sample:
    rng = np.random.default_rng([_STREAM, 1, index])
    scene = shared_scene(_STREAM, scene_number(index), shares)
    return crop_sample(rng, scene, random_sensor(rng, scene), size)


def crop_sample(
    rng: np.random.Generator, scene: Scene, sensor: Sensor, size: int, distance: float | None = None
) -> Sample:
    """A crop of `size` pixels: mostly well placed, sometimes far off, mirrored or on no hand."""
    is_hand = bool(scene.arms) and rng.random() > _OFF_THE_HAND_SHARE
    subject = random_subject(rng, scene, is_hand)
    target, up = _aim(rng, subject) if is_hand else (subject.mean(axis=0), rng.standard_normal(3))
    # The scene is stretched, for hands beyond the model's shapes and for miscalibrated cameras.
    stretch = np.exp(rng.normal(0.015, 0.045) + rng.normal(0, 0.025, 3))

    for _ in range(_VIEWS_TRIED):
        viewpoint = view_of(rng, scene, target, is_hand, distance)
        centre = viewpoint.to_camera(target)
        image_up = up @ viewpoint.world_from_camera
        window_up = image_up if is_hand else _ANY_TURN
        camera, side = crop_window(rng, centre[2], window_up, sensor, size, stretch[:2].min())
        rendering = scene.render(viewpoint, camera, side, side)
        depth = observe_augmented(rng, rendering, sensor, camera, viewpoint.to_camera(subject))
        if is_hand and rendering.measured_share(0, depth) >= LEAST_VISIBLE:
            break
        if not is_hand and _is_hand_sized(depth, centre[2]):
            break
    else:
        is_hand = False

    if not is_hand:
        centre, image_up = settled_as_a_hand(rng, depth, camera, centre, image_up)
        for label, arm in enumerate(scene.arms, FIRST_HAND):
            hand_centre = viewpoint.to_camera(arm.hand.joints.mean(axis=0))
            if math.dist(hand_centre, centre) < _OFF_THE_HAND_M:
                depth[rendering.labels == label] = 0

    # The network reads right hands, so `is_right` says whether the crop is rightly mirrored.
    is_right = rng.random() > (_WRONG_SIDE_SHARE if is_hand else 0.5)
    is_left_hand = is_hand and scene.arms[0].hand.side == "left"
    crop = Crop(centre * stretch, image_up, mirrored=is_left_hand == is_right)

    vertex_count = load_hand_model().hand_vertex_count
    points = np.zeros((JOINT_COUNT + vertex_count, 3))
    holding: bool | None = None
    touching: bool | None = False
    if is_hand:
        points = np.vstack([subject, scene.arms[0].vertices[:vertex_count]])
        points = crop.to_cube(viewpoint.to_camera(points) * stretch)
        holding = is_holding(scene, scene.arms[0].hand)
        touching = _shows_a_touching_hand(scene, rendering, depth)
    sample = {
        "crop": crop.cut(without_scattered_holes(_stretched(depth, camera, stretch)), size),
        "joints": points[:JOINT_COUNT],
        "vertices": points[JOINT_COUNT:],
        "present": is_hand,
        "is_right": is_right,
        "pose_weight": is_hand * (1.0 if is_right else _WRONG_SIDE_WEIGHT),
        "holding": bool(holding),
        "holding_weight": holding is not None,
        "touching": bool(touching),
        "touching_weight": touching is not None,
    }
    return {name: np.asarray(value, np.float32) for name, value in sample.items()}


def _shows_a_touching_hand(scene: Scene, rendering: Rendering, depth: np.ndarray) -> bool | None:
    """Whether a second hand may touch the subject. None if it nearly does, or is mostly hidden."""
    if len(scene.arms) < 2:
        return False
    gap = math.dist(*(centre_of(arm.hand.joints) for arm in scene.arms))
    if gap > _CLEARLY_APART_M:
        return False
    if gap > TOUCHING_M or rendering.measured_share(1, depth) < LEAST_VISIBLE:
        return None
    return True


def crop_window(
    rng: np.random.Generator,
    distance: float,
    up: np.ndarray,
    sensor: Sensor,
    size: int,
    zoom: float,
) -> tuple[Intrinsics, int]:
    """A square camera, and its side in pixels, that sees just what the turned crop covers.

    It has no more detail than the sensor gives or the crop keeps.
    """
    span = 2 * CUBE_HALF_M / (distance * zoom)
    focal = min(sensor.focal, rng.uniform(1.0, 1.2) * size / span)
    widening = (abs(up[0]) + abs(up[1])) / math.hypot(up[0], up[1])
    side = math.ceil(span * focal * widening) + 4
    return square_camera(focal, side), side


def settled_as_a_hand(
    rng: np.random.Generator,
    depth: np.ndarray,
    camera: Intrinsics,
    centre: np.ndarray,
    up: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and direction at which a tracker's crop would end up on a thing that is no hand.

    That is behind its surface, with whatever passes for an arm below. Were only hands ever cropped
    so, the network would take the framing for proof of a hand.
    """
    rows, columns = np.nonzero(np.abs(depth[::3, ::3] - centre[2]) < 0.12)
    points = camera.unproject(3 * np.column_stack([columns, rows]), depth[3 * rows, 3 * columns])
    distances = np.linalg.norm(points - centre, axis=1)
    is_near = distances < 0.08
    if not is_near.any():
        return centre, up
    centre = points[is_near].mean(axis=0) + rng.normal((0, 0, 0.018), (0.006, 0.006, 0.012))
    if rng.random() < 0.8:
        is_outer = distances >= np.sort(distances)[int(0.7 * len(distances))]
        up = unit(centre - points[is_outer].mean(axis=0)) + 0.15 * up
    return centre, up


def _aim(rng: np.random.Generator, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hand's centre and direction as a track predicts them, or more roughly a detection."""
    centre_noise, direction_noise = 0.007, 0.13
    if rng.random() < 0.2:
        centre_noise, direction_noise = 0.022, 3.0 if rng.random() < 0.3 else 0.5
    centre = rng.normal(joints.mean(axis=0), centre_noise)
    return centre, rng.normal(unit(wrist_to_knuckle(joints)), direction_noise)


def _stretched(depth: np.ndarray, camera: Intrinsics, stretch: np.ndarray) -> DepthFrame:
    """The frame that shows the same scene, scaled along the camera's x, y and z."""
    x, y, z = stretch.tolist()
    camera = replace(camera, fx=camera.fx * z / x, fy=camera.fy * z / y)
    return DepthFrame(depth * np.float32(z), camera)


def _is_hand_sized(depth: np.ndarray, z: float) -> bool:
    """Empty crops and bare walls are told from hands at once, and so teach nothing."""
    near = np.abs(depth[::4, ::4] - z) < 0.08
    margin = 2 * len(near) // 5
    fills_the_middle = near[margin:-margin, margin:-margin].mean() > 0.4
    return 0.04 < near.mean() < 0.65 and fills_the_middle
