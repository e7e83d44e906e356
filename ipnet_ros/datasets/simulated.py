"""Training samples from the simulator. Each is a pure function of its index, so a counter is all a run must keep."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.overview import DEPTH_OFFSET_UNIT_M, DETECTOR_STRIDE, OVERVIEW_FOCAL_PX, Overview
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, MIDDLE_KNUCKLE, SIDES, WRIST
from ipnet_ros.simulation.mishaps import observe_with_mishaps
from ipnet_ros.simulation.poses import showy_pose
from ipnet_ros.simulation.random_scenes import handless_scene, random_scene, random_viewpoint
from ipnet_ros.simulation.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors import SENSOR_KINDS, Sensor, make_sensor
from ipnet_ros.simulation.solids import FIRST_HAND, turn, unit

VALIDATION_START = 2**40
DETECTOR_WINDOW = 96
_POSE, _DETECTOR = 10, 11
# Building a scene costs as much as rendering it, so neighbouring samples are different views of one.
_VIEWS_PER_SCENE = 4
_SENSOR_SHARES = np.cumsum([0.42, 0.1, 0.23, 0.21, 0.04])
_LEAST_VISIBLE = 0.3
_WRONG_SIDE_WEIGHT = 0.1
_OFF_THE_HAND_M = 0.09
_ANY_TURN = np.ones(2)
_HAND_SIZED = 0.06 * np.vstack([np.eye(3), -np.eye(3)])

Sample = dict[str, np.ndarray]


@lru_cache(maxsize=2)
def _scene(stream: int, number: int) -> Scene:
    rng = np.random.default_rng([stream, 0, number])
    if rng.random() < (0.07 if stream == _POSE else 0.15):
        return handless_scene(rng)
    holding = rng.random() < 0.42
    scene = random_scene(rng, SIDES[rng.integers(2)], holding, clutter=rng.random() < 0.75)
    if not holding and scene.table_height is None and rng.random() < 0.22:
        arm = scene.arms[0]
        arm = arm.posed(showy_pose(rng, load_hand_model().rest_joints(arm.hand.shape)))
        scene = replace(scene, arms=(arm, *scene.arms[1:]))
    return scene


def _sensor(rng: np.random.Generator) -> Sensor:
    return make_sensor(SENSOR_KINDS[int(np.searchsorted(_SENSOR_SHARES, rng.random() * _SENSOR_SHARES[-1]))], rng)


def _distance(rng: np.random.Generator) -> float:
    return rng.uniform(0.17, 1.55) if rng.random() < 0.3 else rng.uniform(0.35, 1.05)


def _square_camera(focal: float, side: int) -> Intrinsics:
    return Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)


def _box(camera: Intrinsics, points: np.ndarray) -> np.ndarray:
    pixels = camera.project(np.maximum(points, (-np.inf, -np.inf, 0.05)))
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])


def _subject(rng: np.random.Generator, scene: Scene, is_hand: bool) -> np.ndarray:
    """The first hand's joints, or points about something that a detector or a stale track might take for one."""
    if is_hand:
        return scene.arms[0].hand.joints
    if scene.arms and rng.random() < 0.35:
        arm = scene.arms[0]
        centre = arm.hand.to_camera(-(0.03 + 0.3 * rng.random() ** 2) * arm.wrist_from_forearm[:, 0])
    else:
        maps = scene.solids[:, :12].reshape(-1, 3, 4)
        sizes = np.linalg.norm(maps[..., :3], axis=1)
        # A large thing is hand-like only at its corners and edges.
        odds = np.where(sizes.max(axis=1) < 0.13, 1.0, 0.3) * (sizes.max(axis=1) < 1)
        chosen = maps[rng.choice(len(maps), p=odds / odds.sum())]
        centre = chosen @ (*rng.choice((-0.8, 0.0, 0.8), 3), 1.0)
    return centre + rng.normal(0, 0.012, 3) + _HAND_SIZED


def _viewpoint(rng: np.random.Generator, scene: Scene, target: np.ndarray, is_hand: bool) -> Viewpoint:
    """People who know of the camera show it their palm."""
    distance = _distance(rng)
    if is_hand and scene.table_height is None and not len(scene.arms[0].held) and rng.random() < 0.4:
        direction = unit(rng.normal(-scene.arms[0].hand.rotation[:, 2], 0.35))
        return Viewpoint.looking_at(target, target + distance * direction)
    return random_viewpoint(rng, scene, target, distance)


def _crop_window(
    rng: np.random.Generator, distance: float, up: np.ndarray, sensor: Sensor, size: int, zoom: float
) -> tuple[Intrinsics, int]:
    """Just the part of a sensor's image that the turned crop covers, at no more detail than the crop keeps."""
    span = 2 * CUBE_HALF_M / (distance * zoom)
    focal = min(sensor.focal, rng.uniform(1.0, 1.2) * size / span)
    side = math.ceil(span * focal * (abs(up[0]) + abs(up[1])) / math.hypot(up[0], up[1])) + 4
    return _square_camera(focal, side), side


def _is_hand_sized(depth: np.ndarray, z: float) -> bool:
    """Empty crops and bare walls are told from hands at once, and so teach nothing."""
    near = np.abs(depth[::4, ::4] - z) < 0.08
    margin = 2 * len(near) // 5
    return 0.04 < near.mean() < 0.4 and near[margin:-margin, margin:-margin].mean() > 0.4


def _settled_as_a_hand(
    rng: np.random.Generator, depth: np.ndarray, camera: Intrinsics, centre: np.ndarray, up: np.ndarray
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


def pose_sample(index: int, size: int) -> Sample:
    """A crop as tracking would place it: mostly well, sometimes far off, mirrored wrongly, or on no hand at all."""
    rng = np.random.default_rng([_POSE, 1, index])
    scene, sensor = _scene(_POSE, index // _VIEWS_PER_SCENE), _sensor(rng)
    present = bool(scene.arms) and rng.random() > 0.07
    subject = _subject(rng, scene, present)
    target, up = subject.mean(axis=0), rng.standard_normal(3)
    if present:
        rough = rng.random() < 0.2
        target += rng.normal(0, 0.022 if rough else 0.007, 3)
        up *= (3.0 if rng.random() < 0.3 else 0.5) if rough else 0.13
        up += unit(subject[MIDDLE_KNUCKLE] - subject[WRIST])
    # The whole scene is stretched, for hands beyond the model's shapes and for cameras that are a little miscalibrated.
    stretch = np.exp(rng.normal(0.015, 0.045) + rng.normal(0, 0.025, 3))
    for _ in range(4):
        viewpoint = _viewpoint(rng, scene, target, present)
        centre, image_up = viewpoint.to_camera(target), up @ viewpoint.world_from_camera
        camera, side = _crop_window(rng, centre[2], image_up if present else _ANY_TURN, sensor, size, stretch[:2].min())
        rendering = scene.render(viewpoint, camera, side, side)
        depth = observe_with_mishaps(rng, rendering, sensor, camera.fx, _box(camera, viewpoint.to_camera(subject)))
        if rendering.measured_share(0, depth) >= _LEAST_VISIBLE if present else _is_hand_sized(depth, centre[2]):
            break
    else:
        present = False

    if not present:
        centre, image_up = _settled_as_a_hand(rng, depth, camera, centre, image_up)
        for label, arm in enumerate(scene.arms, FIRST_HAND):
            if math.dist(viewpoint.to_camera(arm.hand.joints.mean(axis=0)), centre) < _OFF_THE_HAND_M:
                depth[rendering.labels == label] = 0
    is_right = rng.random() > (0.12 if present else 0.5)
    is_left_hand = present and scene.arms[0].hand.side == "left"
    crop = Crop(centre * stretch, image_up, mirrored=is_left_hand == is_right)
    stretched = replace(camera, fx=camera.fx * stretch[2] / stretch[0], fy=camera.fy * stretch[2] / stretch[1])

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


def detector_sample(index: int) -> Sample:
    """A window of an overview, with a Gaussian on each hand's centre and what the detector says about it there."""
    rng = np.random.default_rng([_DETECTOR, 1, index])
    scene = _scene(_DETECTOR, index // _VIEWS_PER_SCENE)
    on_hand = bool(scene.arms) and rng.random() < 0.9
    subject = _subject(rng, scene, on_hand)
    position, axes = _viewpoint(rng, scene, subject.mean(axis=0), on_hand)
    viewpoint = Viewpoint(position, axes @ turn(0, rng.uniform(-0.3, 0.3)) @ turn(1, rng.uniform(-0.3, 0.3)))
    # Rendered finer than the overview, so that the sensor's effects survive.
    side, finer = DETECTOR_WINDOW * 3 // 2, 1.5
    camera = _square_camera(OVERVIEW_FOCAL_PX * finer, side)
    rendering = scene.render(viewpoint, camera, side, side)
    hands = [viewpoint.to_camera(arm.hand.joints) for arm in scene.arms]
    depth = observe_with_mishaps(rng, rendering, _sensor(rng), camera.fx, _box(camera, viewpoint.to_camera(subject)))
    overview = Overview(DepthFrame(depth, camera))

    cells = DETECTOR_WINDOW // DETECTOR_STRIDE
    heat, ignore, weight = np.zeros((3, 1, cells, cells), np.float32)
    fields = np.zeros((6, cells, cells), np.float32)
    grid, surfaces = np.indices((cells, cells))[::-1] + 0.5, overview.cell_depths()
    for number, (arm, joints) in enumerate(zip(scene.arms, hands, strict=True)):
        seen, centre = rendering.measured_share(number, depth), joints.mean(axis=0)
        if centre[2] < 0.08 or seen == 0:
            continue
        direction = unit(joints[MIDDLE_KNUCKLE] - joints[WRIST])
        at, ahead = overview.project(np.array([centre, centre + 0.01 * direction])) / DETECTOR_STRIDE
        cells_per_metre = OVERVIEW_FOCAL_PX / DETECTOR_STRIDE / centre[2]
        offsets = at[:, None, None] - grid
        squares, sigma = (offsets**2).sum(axis=0), max(0.022 * cells_per_metre, 0.7)
        if seen < _LEAST_VISIBLE or not (0 <= at.min() <= at.max() < cells):
            ignore[0][squares < (0.1 * cells_per_metre) ** 2] = 1
            continue
        bump = np.exp((squares.min() - squares) / (2 * sigma**2))
        mine = (bump > np.maximum(heat[0], 0.2)) & np.isfinite(surfaces)
        fields[:2, mine] = offsets[:, mine]
        fields[2, mine] = np.clip((centre[2] - surfaces[mine]) / DEPTH_OFFSET_UNIT_M, -2, 2)
        fields[3:5, mine] = ((ahead - at) / (0.01 * cells_per_metre))[:, None]
        fields[5, mine] = arm.hand.side == "right"
        weight[0, mine] = bump[mine] / bump[mine].sum()
        np.maximum(heat[0], bump, out=heat[0])
    return {"overview": overview.features(), "heat": heat, "ignore": ignore, "fields": fields, "field_weight": weight}
