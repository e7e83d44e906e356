"""What the simulated samples share. Each is a pure function of its index, so a counter is all a run must keep."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.simulation.hands.poses import showy_pose
from ipnet_ros.simulation.hands.skin import random_padding
from ipnet_ros.simulation.pairs import pair_scene
from ipnet_ros.simulation.scenes.random_scenes import handless_scene, random_scene, random_viewpoint
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS, Sensor, make_sensor

VALIDATION_START = 2**40
# Building a scene costs as much as rendering it, so neighbouring samples are different views of one.
VIEWS_PER_SCENE = 4
LEAST_VISIBLE = 0.3
_TOUCHING_EVERY = 8
_SENSOR_SHARES = np.cumsum([0.42, 0.1, 0.23, 0.21, 0.04])
_HAND_SIZED = 0.06 * np.vstack([np.eye(3), -np.eye(3)])

Sample = dict[str, np.ndarray]


@lru_cache(maxsize=2)
def shared_scene(stream: int, number: int, handless_share: float) -> Scene:
    if number // 2 % _TOUCHING_EVERY == 1:
        scene = _touching_hands(stream, number // 2)
        return replace(scene, arms=scene.arms[::-1]) if number % 2 else scene
    rng = np.random.default_rng([stream, 0, number])
    if rng.random() < handless_share:
        return handless_scene(rng, varied=True)
    holding = rng.random() < 0.42
    scene = random_scene(
        rng, SIDES[rng.integers(2)], holding, clutter=rng.random() < 0.75, varied=True
    )
    if not holding and scene.table_height is None and rng.random() < 0.22:
        arm = scene.arms[0]
        arm = arm.posed(showy_pose(rng, load_hand_model().rest_joints(arm.hand.shape)))
        scene = replace(scene, arms=(arm, *scene.arms[1:]))
    return with_varied_skin(rng, scene)


@lru_cache(maxsize=1)
def _touching_hands(stream: int, number: int) -> Scene:
    """These are slow to build, so each serves twice, once for each hand."""
    rng = np.random.default_rng([stream, 3, number])
    name = OBJECT_NAMES[rng.integers(len(OBJECT_NAMES))] if rng.random() < 0.3 else None
    return with_varied_skin(rng, pair_scene(rng, rng.random() < 0.65, name, same_side_share=0.08))


def with_varied_skin(rng: np.random.Generator, scene: Scene) -> Scene:
    padding = random_padding(rng)
    return replace(scene, arms=tuple(replace(arm, padding=padding) for arm in scene.arms))


def random_sensor(rng: np.random.Generator) -> Sensor:
    kind = SENSOR_KINDS[int(np.searchsorted(_SENSOR_SHARES, rng.random() * _SENSOR_SHARES[-1]))]
    sensor = make_sensor(kind, rng)
    if (
        kind.endswith("stereo") and rng.random() < 0.35
    ):  # Tuned for density, so that hands melt into what they touch.
        sensor = replace(
            sensor,
            opening=sensor.opening * rng.uniform(0.8, 1.3),
            fattening=rng.uniform(-0.004, 0.003),
            blur=rng.uniform(0.005, 0.014),
            merging=rng.uniform(0.12, 0.35),
            noise=sensor.noise._replace(edge_loss=0.0, rim_loss=0.0, steepest=1e3),
        )
    if rng.random() < 0.07:  # A small sensor, or a decimated image.
        sensor = replace(sensor, focal=rng.uniform(190, 400))
    return sensor


def _distance(rng: np.random.Generator) -> float:
    return rng.uniform(0.17, 1.55) if rng.random() < 0.3 else rng.uniform(0.35, 1.05)


def square_camera(focal: float, side: int) -> Intrinsics:
    return Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)


def random_subject(rng: np.random.Generator, scene: Scene, is_hand: bool) -> np.ndarray:
    """The first hand's joints, or points about something that a detector or a stale track might take for one."""
    if is_hand:
        return scene.arms[0].hand.joints
    if scene.arms and rng.random() < 0.35:
        arm = scene.arms[0]
        centre = arm.hand.to_camera(
            -(0.03 + 0.3 * rng.random() ** 2) * arm.wrist_from_forearm[:, 0]
        )
    else:
        maps = scene.solids[:, :12].reshape(-1, 3, 4)
        sizes = np.linalg.norm(maps[..., :3], axis=1)
        # A large thing is hand-like only at its corners and edges.
        odds = np.where(sizes.max(axis=1) < 0.13, 1.0, 0.3) * (sizes.max(axis=1) < 1)
        chosen = maps[rng.choice(len(maps), p=odds / odds.sum())]
        centre = chosen @ (*rng.choice((-0.8, 0.0, 0.8), 3), 1.0)
    return centre + rng.normal(0, 0.012, 3) + _HAND_SIZED


def view_of(
    rng: np.random.Generator,
    scene: Scene,
    target: np.ndarray,
    is_hand: bool,
    distance: float | None = None,
) -> Viewpoint:
    """People who know of the camera show it their palm."""
    distance = distance or _distance(rng)
    if (
        is_hand
        and scene.table_height is None
        and not len(scene.arms[0].held)
        and rng.random() < 0.4
    ):
        direction = unit(rng.normal(-scene.arms[0].hand.rotation[:, 2], 0.35))
        return Viewpoint.looking_at(target, target + distance * direction)
    return random_viewpoint(rng, scene, target, distance)
