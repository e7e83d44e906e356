"""Simulated samples for the detector: a window of an overview, and maps of what it should say."""

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.holes import without_scattered_holes
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.overview import (
    DEPTH_OFFSET_UNIT_M,
    DETECTOR_STRIDE,
    OVERVIEW_FOCAL_PX,
    Overview,
)
from ipnet_ros.datasets.simulated import (
    LEAST_VISIBLE,
    Sample,
    Shares,
    random_sensor,
    random_subject,
    scene_number,
    shared_scene,
    view_of,
)
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import Side, wrist_to_knuckle
from ipnet_ros.networks.detector_fields import DEPTH, DIRECTION, IS_RIGHT, OFFSET, TARGET_COUNT
from ipnet_ros.simulation.scenes.scene import Viewpoint
from ipnet_ros.simulation.sensors.augmentations import observe_augmented

DETECTOR_SCENE_SHARES = {
    "free": 0.15,
    "holding": 0.18,
    "touching": 0.04,
    "resting": 0.08,
    "flat": 0.12,
    "sign": 0.03,
    "precision_grip": 0.08,
    "beside_robot": 0.1,
    "robot": 0.16,
    "handless": 0.06,
}
_STREAM = 11
_WIDTH, _HEIGHT = 112, 96
# Rendered finer than the overview, so that the sensor's effects survive.
_FINER = 1.25
_RENDERED_WIDTH, _RENDERED_HEIGHT = round(_FINER * _WIDTH), round(_FINER * _HEIGHT)
_CAMERA = Intrinsics(
    fx=_FINER * OVERVIEW_FOCAL_PX,
    fy=_FINER * OVERVIEW_FOCAL_PX,
    cx=(_RENDERED_WIDTH - 1) / 2,
    cy=(_RENDERED_HEIGHT - 1) / 2,
)
_CELLS = (_HEIGHT // DETECTOR_STRIDE, _WIDTH // DETECTOR_STRIDE)
_CELL_MIDDLES = np.indices(_CELLS)[::-1] + 0.5  # (2, rows, columns): x, then y
_HEAT_SIGMA_M, _LEAST_SIGMA_CELLS = 0.024, 0.85
_CENTRE_HEAT, _FIELD_HEAT = 0.75, 0.15
_IGNORED_RADIUS_M = 0.1


def detector_sample(index: int, shares: Shares = DETECTOR_SCENE_SHARES, margin: int = 0) -> Sample:
    """`margin` is that of the cell depths from which the detector counts a hand's depth."""
    rng = np.random.default_rng([_STREAM, 1, index])
    scene = shared_scene(_STREAM, scene_number(index), shares)
    is_hand = bool(scene.arms) and rng.random() < 0.9
    subject = random_subject(rng, scene, is_hand)
    position, axes = view_of(rng, scene, subject.mean(axis=0), is_hand)
    pitch, yaw = rng.triangular(-1, 0, 1, 2) * (0.42, 0.48)
    viewpoint = Viewpoint(position, axes @ turn(0, pitch) @ turn(1, yaw))

    rendering = scene.render(viewpoint, _CAMERA, _RENDERED_WIDTH, _RENDERED_HEIGHT)
    sensor = random_sensor(rng, scene)
    depth = observe_augmented(rng, rendering, sensor, _CAMERA, viewpoint.to_camera(subject))
    overview = Overview(without_scattered_holes(DepthFrame(depth, _CAMERA)))

    targets = _Targets(overview, margin)
    for number, arm in enumerate(scene.arms):
        joints = viewpoint.to_camera(arm.hand.joints)
        targets.add_hand(joints, arm.hand.side, rendering.measured_share(number, depth))
    return {"overview": overview.features(), **targets.maps}


class _Targets:
    """The maps that `detector_loss` reads, each (channels, rows, columns)."""

    def __init__(self, overview: Overview, margin: int) -> None:
        self._overview = overview
        self._surfaces = overview.cell_depths(margin)
        names = ("heat", "ignore", "centre_weight", "field_weight")
        self.maps = {name: np.zeros((1, *_CELLS), np.float32) for name in names}
        self.maps["fields"] = np.zeros((TARGET_COUNT, *_CELLS), np.float32)
        self.maps["has_surface"] = np.isfinite(self._surfaces)[None].astype(np.float32)

    def add_hand(self, joints: np.ndarray, side: Side, measured_share: float) -> None:
        """A hand that can hardly be seen counts neither as a hand nor as background."""
        centre = joints.mean(axis=0)
        if centre[2] < 0.08 or measured_share == 0:
            return
        step = 0.01
        ahead = centre + step * unit(wrist_to_knuckle(joints))
        centre_cell, ahead_cell = self._overview.project(np.array([centre, ahead]))
        cells_per_metre = OVERVIEW_FOCAL_PX / DETECTOR_STRIDE / centre[2]
        offsets = centre_cell[:, None, None] - _CELL_MIDDLES
        squared_distances = (offsets**2).sum(axis=0)

        is_inside = (centre_cell >= 0).all() and (centre_cell < _CELLS[::-1]).all()
        if measured_share < LEAST_VISIBLE or not is_inside:
            is_near = squared_distances < (_IGNORED_RADIUS_M * cells_per_metre) ** 2
            self.maps["ignore"][0, is_near] = 1
            return

        sigma = max(_HEAT_SIGMA_M * cells_per_metre, _LEAST_SIGMA_CELLS)
        bump = np.exp((squared_distances.min() - squared_distances) / (2 * sigma**2))
        heat = self.maps["heat"][0]
        is_central = bump >= _CENTRE_HEAT
        is_mine = bump > np.maximum(heat, _FIELD_HEAT)
        np.maximum(heat, bump, out=heat)
        self.maps["centre_weight"][0, is_central] += 1 / np.count_nonzero(is_central)
        self.maps["field_weight"][0, is_mine] = bump[is_mine] / bump[is_mine].sum()

        fields = self.maps["fields"]
        behind = (centre[2] - self._surfaces[is_mine]) / DEPTH_OFFSET_UNIT_M
        direction = (ahead_cell - centre_cell) / (step * cells_per_metre)
        fields[OFFSET, is_mine] = offsets[:, is_mine]
        fields[DEPTH, is_mine] = np.clip(behind, -2, 2)
        fields[DIRECTION, is_mine] = direction[:, None]
        fields[IS_RIGHT, is_mine] = side == "right"
