"""Training samples from the simulator. Each is a pure function of its index, so a counter is all a run must keep."""

import math
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.overview import DEPTH_OFFSET_UNIT_M, DETECTOR_STRIDE, OVERVIEW_FOCAL_PX, Overview
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, MIDDLE_KNUCKLE, SIDES, WRIST
from ipnet_ros.simulation.mishaps import observe_with_mishaps
from ipnet_ros.simulation.random_scenes import handless_scene, random_scene, random_viewpoint
from ipnet_ros.simulation.scene import Rendering, Scene, Viewpoint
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

Sample = dict[str, np.ndarray]


@lru_cache(maxsize=2)
def _scene(stream: int, number: int) -> Scene:
    rng = np.random.default_rng([stream, 0, number])
    if rng.random() < (0.04 if stream == _POSE else 0.15):
        return handless_scene(rng)
    return random_scene(rng, SIDES[rng.integers(2)], holding=rng.random() < 0.42, clutter=rng.random() < 0.75)


def _sensor(rng: np.random.Generator) -> Sensor:
    return make_sensor(SENSOR_KINDS[int(np.searchsorted(_SENSOR_SHARES, rng.random() * _SENSOR_SHARES[-1]))], rng)


def _distance(rng: np.random.Generator) -> float:
    return rng.uniform(0.17, 1.55) if rng.random() < 0.3 else rng.uniform(0.35, 1.05)


def _square_camera(focal: float, side: int) -> Intrinsics:
    return Intrinsics(focal, focal, (side - 1) / 2, (side - 1) / 2)


def _box(camera: Intrinsics, joints: np.ndarray) -> np.ndarray | None:
    pixels = camera.project(joints)
    return np.concatenate([pixels.min(axis=0), pixels.max(axis=0)]) if np.isfinite(pixels).all() else None


def _something_else(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    """A place where a detector or a stale track might wrongly look: on an object, the body, or up an arm."""
    if scene.arms and rng.random() < 0.4:
        arm = scene.arms[0]
        return arm.hand.to_camera(-rng.uniform(0.08, 0.35) * arm.wrist_from_forearm[:, 0]) + rng.normal(0, 0.02, 3)
    centres = scene.solids[:, 3:12:4]
    centres = centres[np.abs(centres - (0.3, 0, -0.2)).max(axis=1) < 0.9]
    return centres[rng.integers(len(centres))] + rng.normal(0, 0.025, 3)


def _crop_window(
    rng: np.random.Generator, scene: Scene, target: np.ndarray, up: np.ndarray, sensor: Sensor, size: int
) -> tuple[Viewpoint, Intrinsics, Rendering]:
    """Just the part of a sensor's image that the turned crop covers, at no more detail than the crop keeps."""
    viewpoint = random_viewpoint(rng, scene, target, _distance(rng))
    distance = math.dist(viewpoint.position, target)
    focal = min(sensor.focal, rng.uniform(1.0, 1.2) * size * distance / (2 * CUBE_HALF_M))
    x, y, _ = up @ viewpoint.world_from_camera
    side = math.ceil(2 * CUBE_HALF_M / distance * focal * (abs(x) + abs(y)) / math.hypot(x, y)) + 4
    camera = _square_camera(focal, side)
    return viewpoint, camera, scene.render(viewpoint, camera, side, side)


def pose_sample(index: int, size: int) -> Sample:
    """A crop as tracking would place it: mostly well, sometimes far off, mirrored wrongly, or on no hand at all."""
    rng = np.random.default_rng([_POSE, 1, index])
    scene, sensor = _scene(_POSE, index // _VIEWS_PER_SCENE), _sensor(rng)
    present = bool(scene.arms) and rng.random() > 0.05
    if present:
        joints = scene.arms[0].hand.joints
        rough = rng.random() < 0.2
        target = joints.mean(axis=0) + rng.normal(0, 0.024 if rough else 0.008, 3)
        up = unit(joints[MIDDLE_KNUCKLE] - joints[WRIST])
        up = up + rng.normal(0, (3.0 if rng.random() < 0.25 else 0.5) if rough else 0.15, 3)
    else:
        target, up = _something_else(rng, scene), rng.standard_normal(3)
    for _ in range(4):
        viewpoint, camera, rendering = _crop_window(rng, scene, target, up, sensor, size)
        box = _box(camera, viewpoint.to_camera(joints)) if present else None
        depth = observe_with_mishaps(rng, rendering, sensor, camera.fx, box)
        if not present or rendering.measured_share(0, depth) >= _LEAST_VISIBLE:
            break
    else:
        present = False

    centre = viewpoint.to_camera(target)
    if not present:
        # A detector puts the centre just behind whatever surface it sees.
        surface = rendering.depth[len(depth) // 2, len(depth) // 2]
        if abs(surface - centre[2]) < 0.15:
            centre = centre * (surface + rng.uniform(0, 0.04)) / centre[2]
        for label, arm in enumerate(scene.arms, FIRST_HAND):
            if math.dist(viewpoint.to_camera(arm.hand.joints.mean(axis=0)), centre) < 0.11:
                depth[rendering.labels == label] = 0
    is_right = rng.random() > (0.12 if present else 0.5)
    is_left_hand = present and scene.arms[0].hand.side == "left"
    crop = Crop(centre, up @ viewpoint.world_from_camera, mirrored=is_left_hand == is_right)

    vertex_count = load_hand_model().hand_vertex_count
    points = np.zeros((JOINT_COUNT + vertex_count, 3))
    if present:
        points = crop.to_cube(viewpoint.to_camera(np.vstack([joints, scene.arms[0].vertices[:vertex_count]])))
    sample = {
        "crop": crop.cut(DepthFrame(depth, camera), size),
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
    target = scene.arms[0].hand.joints.mean(axis=0) if on_hand else _something_else(rng, scene)
    position, axes = random_viewpoint(rng, scene, target, _distance(rng))
    viewpoint = Viewpoint(position, axes @ turn(0, rng.uniform(-0.3, 0.3)) @ turn(1, rng.uniform(-0.3, 0.3)))
    # Rendered finer than the overview, so that the sensor's effects survive.
    side, finer = DETECTOR_WINDOW * 3 // 2, 1.5
    camera = _square_camera(OVERVIEW_FOCAL_PX * finer, side)
    rendering = scene.render(viewpoint, camera, side, side)
    hands = [viewpoint.to_camera(arm.hand.joints) for arm in scene.arms]
    box = _box(camera, hands[0]) if on_hand and rendering.visible[0] >= _LEAST_VISIBLE else None
    depth = observe_with_mishaps(rng, rendering, _sensor(rng), camera.fx, box)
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
