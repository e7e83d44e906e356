"""Simulated samples for the detector."""

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.overview import (
    DEPTH_OFFSET_UNIT_M,
    DETECTOR_STRIDE,
    OVERVIEW_FOCAL_PX,
    Overview,
)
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
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import wrist_to_knuckle
from ipnet_ros.simulation.scenes.scene import Viewpoint
from ipnet_ros.simulation.sensors.augmentations import observe_augmented

DETECTOR_WINDOW = 96
_STREAM = 11


def detector_sample(index: int) -> Sample:
    """A window of an overview, with a Gaussian on each hand's centre and what the detector says about it there."""
    rng = np.random.default_rng([_STREAM, 1, index])
    scene = shared_scene(_STREAM, index // VIEWS_PER_SCENE, 0.15)
    on_hand = bool(scene.arms) and rng.random() < 0.9
    subject = random_subject(rng, scene, on_hand)
    position, axes = view_of(rng, scene, subject.mean(axis=0), on_hand)
    viewpoint = Viewpoint(
        position, axes @ turn(0, rng.uniform(-0.3, 0.3)) @ turn(1, rng.uniform(-0.3, 0.3))
    )
    # Rendered finer than the overview, so that the sensor's effects survive.
    side, finer = DETECTOR_WINDOW * 3 // 2, 1.5
    camera = square_camera(OVERVIEW_FOCAL_PX * finer, side)
    rendering = scene.render(viewpoint, camera, side, side)
    hands = [viewpoint.to_camera(arm.hand.joints) for arm in scene.arms]
    depth = observe_augmented(
        rng, rendering, random_sensor(rng), camera, viewpoint.to_camera(subject)
    )
    overview = Overview(DepthFrame(depth, camera))

    cells = DETECTOR_WINDOW // DETECTOR_STRIDE
    heat, ignore, weight = np.zeros((3, 1, cells, cells), np.float32)
    fields = np.zeros((6, cells, cells), np.float32)
    grid, surfaces = np.indices((cells, cells))[::-1] + 0.5, overview.cell_depths()
    for number, (arm, joints) in enumerate(zip(scene.arms, hands, strict=True)):
        seen, centre = rendering.measured_share(number, depth), joints.mean(axis=0)
        if centre[2] < 0.08 or seen == 0:
            continue
        direction = unit(wrist_to_knuckle(joints))
        at, ahead = (
            overview.project(np.array([centre, centre + 0.01 * direction])) / DETECTOR_STRIDE
        )
        cells_per_metre = OVERVIEW_FOCAL_PX / DETECTOR_STRIDE / centre[2]
        offsets = at[:, None, None] - grid
        squares, sigma = (offsets**2).sum(axis=0), max(0.022 * cells_per_metre, 0.7)
        if seen < LEAST_VISIBLE or not (0 <= at.min() <= at.max() < cells):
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
    return {
        "overview": overview.features(),
        "heat": heat,
        "ignore": ignore,
        "fields": fields,
        "field_weight": weight,
    }
