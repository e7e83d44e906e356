"""What the simulated samples share: their scenes, sensors, subjects and viewpoints.

A sample is a pure function of its index, so a counter is all that a run must keep.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.simulation.hands.skin import random_padding
from ipnet_ros.simulation.kinds import SCENE_KINDS
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import maps_of
from ipnet_ros.simulation.scenes.viewpoints import random_viewpoint
from ipnet_ros.simulation.sensors.models import (
    Sensor,
    harder_sensor,
    make_sensor,
    tuned_for_density,
)

VALIDATION_START = 2**40
LEAST_VISIBLE = 0.3

Sample = dict[str, np.ndarray]
Shares = Mapping[str, float]  # how often each name is drawn; they need not add up to 1

_SENSOR_SHARES = {
    "active_stereo": 0.46,
    "passive_stereo": 0.1,
    "structured_light": 0.19,
    "time_of_flight": 0.22,
    "ideal": 0.03,
}
# Building a scene costs more than rendering it, so each is seen several times. Scenes take turns,
# so that a batch still holds many.
_VIEWS_PER_SCENE, _SCENES_IN_TURN = 8, 32
_VIEWPOINTS_TRIED, _BLOCKED_M = 3, 0.13
_ON_THE_TABLE_M = 0.035
_HAND_SIZED = 0.06 * np.vstack([np.eye(3), -np.eye(3)])


def draw_name(rng: np.random.Generator, shares: Shares) -> str:
    ends = np.cumsum(list(shares.values()))
    return list(shares)[int(np.searchsorted(ends, rng.random() * ends[-1], side="right"))]


def scene_number(index: int) -> int:
    """Which scene the sample with this index shows."""
    return index // (_VIEWS_PER_SCENE * _SCENES_IN_TURN) * _SCENES_IN_TURN + index % _SCENES_IN_TURN


def shared_scene(stream: int, number: int, shares: Shares) -> Scene:
    """A stream's scene with this number, of a kind that is drawn by `shares`."""
    return _scene(stream, number, tuple(shares.items()))


@lru_cache(maxsize=2 * _SCENES_IN_TURN)
def _scene(stream: int, number: int, shares: tuple[tuple[str, float], ...]) -> Scene:
    rng = np.random.default_rng([stream, 0, number])
    kind = draw_name(rng, dict(shares))
    scene = SCENE_KINDS[kind](rng, False)
    if kind == "touching" and rng.random() < 0.5:  # Either hand may be the subject.
        scene = replace(scene, arms=scene.arms[::-1])
    return with_varied_skin(rng, scene)


def with_varied_skin(rng: np.random.Generator, scene: Scene) -> Scene:
    padding = random_padding(rng)
    return replace(scene, arms=tuple(replace(arm, padding=padding) for arm in scene.arms))


def random_sensor(rng: np.random.Generator, scene: Scene) -> Sensor:
    """Any sensor. For a hand on a table it is often dense stereo, which shows it worst."""
    if _has_a_hand_on_the_table(scene) and rng.random() < 0.6:
        return tuned_for_density(rng, make_sensor("active_stereo", rng, rng.uniform(0, 0.6)))
    return harder_sensor(draw_name(rng, _SENSOR_SHARES), rng)


def _has_a_hand_on_the_table(scene: Scene) -> bool:
    if not scene.arms or scene.table_height is None:
        return False
    return scene.arms[0].hand.joints[:, 2].mean() - scene.table_height < _ON_THE_TABLE_M


def square_camera(focal: float, side: int) -> Intrinsics:
    return Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)


def random_subject(rng: np.random.Generator, scene: Scene, is_hand: bool) -> np.ndarray:
    """The first hand's joints, or six points about something that might be taken for a hand."""
    if is_hand:
        return scene.arms[0].hand.joints
    if scene.decoys is not None and rng.random() < 0.85:
        centre = scene.decoys[rng.integers(len(scene.decoys))]
    elif scene.arms and rng.random() < 0.5:
        arm = scene.arms[0]
        up_the_forearm = 0.03 + 0.3 * rng.random() ** 2
        centre = arm.hand.to_camera(-up_the_forearm * arm.wrist_from_forearm[:, 0])
    else:
        maps = maps_of(scene.solids)
        half_lengths = np.linalg.norm(maps[..., :3], axis=1).max(axis=1)
        # A large thing is like a hand only at its corners and edges.
        odds = np.where(half_lengths < 0.13, 1.0, 0.3) * (half_lengths < 1)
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
    """A camera that looks at `target`, from `distance` or else from 0.17 to 1.55 m."""
    if distance is None:
        distance = rng.uniform(0.17, 1.55) if rng.random() < 0.35 else rng.uniform(0.35, 1.15)
    is_gesturing = is_hand and scene.table_height is None and not len(scene.arms[0].held)
    if is_gesturing and rng.random() < 0.4:  # People who know of the camera show it their palm.
        direction = unit(rng.normal(-scene.arms[0].hand.rotation[:, 2], 0.35))
        return Viewpoint.looking_at(target, target + distance * direction)
    for _ in range(_VIEWPOINTS_TRIED):  # A view of the person's back teaches little.
        viewpoint = random_viewpoint(rng, scene, target, distance)
        if scene.first_hit(viewpoint) > math.dist(viewpoint.position, target) - _BLOCKED_M:
            break
    return viewpoint
