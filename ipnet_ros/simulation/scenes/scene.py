"""A scene, a camera's place in it, and the clean image that results."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import HandState, wound_for
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.raster import EMPTY_M, draw_mesh, draw_solids
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM, moved

UP = np.array([0.0, 0.0, 1.0])
_ONE_RAY = Intrinsics(fx=1000, fy=1000, cx=0, cy=0)


@cache
def _hand_and_forearm_faces(side: Side) -> tuple[np.ndarray, np.ndarray]:
    model = load_hand_model()
    forearm = model.arm_faces[model.arm_faces.max(axis=1) >= model.hand_vertex_count]
    return wound_for(side, model.faces), wound_for(side, forearm)


class PlacedObject(NamedTuple):
    name: str
    pose: np.ndarray  # 4 x 4


class Viewpoint(NamedTuple):
    position: np.ndarray
    world_from_camera: np.ndarray

    @staticmethod
    def looking_at(target: np.ndarray, position: np.ndarray, up: np.ndarray = UP) -> "Viewpoint":
        return Viewpoint(position, look_along(target - position, up))

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.world_from_camera

    def hand_in_camera(self, hand: HandState) -> HandState:
        return replace(
            hand,
            rotation=self.world_from_camera.T @ hand.rotation,
            position=self.to_camera(hand.position),
        )

    def solids_in_camera(self, solids: np.ndarray) -> np.ndarray:
        camera_from_world = self.world_from_camera.T
        return moved(solids, camera_from_world, -camera_from_world @ self.position)

    def pose_in_camera(self, pose: np.ndarray) -> np.ndarray:
        turned = np.column_stack(
            [self.world_from_camera.T @ pose[:3, :3], self.to_camera(pose[:3, 3])]
        )
        return np.vstack([turned, pose[3]])


class Rendering(NamedTuple):
    depth: np.ndarray  # float32 metres; EMPTY_M where nothing is hit
    labels: np.ndarray  # uint8; arm i's hand is FIRST_HAND + i
    visible: list[
        float
    ]  # for each hand, the share of its pixels in the image that nothing else hides

    def measured_share(self, arm: int, observed: np.ndarray) -> float:
        """The share of a hand that is neither hidden nor missing from a sensor's image of this rendering."""
        pixels = observed[self.labels == FIRST_HAND + arm]
        return self.visible[arm] * int(np.count_nonzero(pixels)) / max(len(pixels), 1)


@dataclass(frozen=True, eq=False)
class Scene:
    arms: tuple[Arm, ...]
    solids: np.ndarray
    table_height: float | None = None
    object: PlacedObject | None = (
        None  # a named one that the hands hold; only its pixels are labelled HELD
    )
    decoys: np.ndarray | None = None  # (N, 3) places that look like a hand and are none

    def first_hit(self, viewpoint: Viewpoint) -> float:
        """How far along the optical axis the first solid is. Arms do not count."""
        depth, labels = np.full((1, 1), EMPTY_M, np.float32), np.zeros((1, 1), np.uint8)
        draw_solids(depth, labels, _ONE_RAY.lens, viewpoint.solids_in_camera(self.solids))
        return float(depth[0, 0])

    def render(
        self, viewpoint: Viewpoint, pinhole: Intrinsics, width: int, height: int
    ) -> Rendering:
        depth, labels = (
            np.full((height, width), EMPTY_M, np.float32),
            np.zeros((height, width), np.uint8),
        )
        lens = pinhole.lens
        meshes = [
            (viewpoint.to_camera(arm.vertices), *_hand_and_forearm_faces(arm.hand.side))
            for arm in self.arms
        ]
        unhidden = []
        for label, (vertices, hand_faces, _) in enumerate(meshes, FIRST_HAND):
            draw_mesh(depth, labels, lens, vertices, hand_faces, label)
            alone = labels
            if label > FIRST_HAND:  # The hands before it may hide some of it.
                alone = np.zeros_like(labels)
                draw_mesh(np.full_like(depth, EMPTY_M), alone, lens, vertices, hand_faces, label)
            unhidden.append(int(np.count_nonzero(alone)) or 1)
        for vertices, _, forearm_faces in meshes:
            draw_mesh(depth, labels, lens, vertices, forearm_faces, FOREARM)
        solids = np.vstack([self.solids, *(arm.solids for arm in self.arms)])
        draw_solids(depth, labels, lens, viewpoint.solids_in_camera(solids))
        visible = [
            int(np.count_nonzero(labels == label)) / count
            for label, count in enumerate(unhidden, FIRST_HAND)
        ]
        return Rendering(depth, labels, visible)
