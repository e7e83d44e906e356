"""A scene, a camera's place in it, and the clean image that results. Lengths are in metres."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import HandState, wound_for
from ipnet_ros.simulation.scenes.people import Arm
from ipnet_ros.simulation.scenes.raster import blank_images, draw_mesh, draw_solids
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM, moved

UP = np.array([0.0, 0.0, 1.0])
_ONE_RAY = Intrinsics(fx=1000, fy=1000, cx=0, cy=0)


class PlacedObject(NamedTuple):
    """A scanned object, and where it is."""

    name: str
    pose: np.ndarray  # (4, 4)


class Viewpoint(NamedTuple):
    """A camera's pose in the world. Its methods take things from there to the camera frame."""

    position: np.ndarray  # (3,)
    world_from_camera: np.ndarray  # (3, 3) the optical frame's axes as columns

    @staticmethod
    def looking_at(target: np.ndarray, position: np.ndarray, up: np.ndarray = UP) -> "Viewpoint":
        """The camera at `position` that has `target` on its optical axis."""
        return Viewpoint(position, look_along(target - position, up))

    def to_camera(self, points: np.ndarray) -> np.ndarray:
        return (points - self.position) @ self.world_from_camera

    def hand_in_camera(self, hand: HandState) -> HandState:
        rotation = self.world_from_camera.T @ hand.rotation
        return replace(hand, rotation=rotation, position=self.to_camera(hand.position))

    def solids_in_camera(self, solids: np.ndarray) -> np.ndarray:
        camera_from_world = self.world_from_camera.T
        return moved(solids, camera_from_world, -camera_from_world @ self.position)

    def pose_in_camera(self, pose: np.ndarray) -> np.ndarray:
        rotation = self.world_from_camera.T @ pose[:3, :3]
        return rigid_transform(rotation, self.to_camera(pose[:3, 3]))


class Rendering(NamedTuple):
    """What a perfect sensor would see, and what each pixel shows."""

    depth: np.ndarray  # (H, W) float32; EMPTY_M where nothing is hit
    labels: np.ndarray  # (H, W) uint8; the hand of arm n is FIRST_HAND + n
    visible: list[float]  # for each hand, the share of its pixels that nothing else hides

    def measured_share(self, arm: int, observed: np.ndarray) -> float:
        """The share of a hand that is neither hidden nor a hole in the sensor's image of it."""
        pixels = observed[self.labels == FIRST_HAND + arm]
        return self.visible[arm] * int(np.count_nonzero(pixels)) / max(len(pixels), 1)


@dataclass(frozen=True, eq=False)
class Scene:
    """Arms, and the solids of everything else, in the world frame."""

    arms: tuple[Arm, ...]
    solids: np.ndarray
    table_height: float | None = None
    # A named object that the hands hold. If there is one, only its pixels are labelled HELD.
    object: PlacedObject | None = None
    decoys: np.ndarray | None = None  # (N, 3) places that look like a hand and are none

    def first_hit(self, viewpoint: Viewpoint) -> float:
        """How far along the optical axis the first solid is. Arms do not count."""
        depth, labels = blank_images(1, 1)
        draw_solids(depth, labels, _ONE_RAY.lens, viewpoint.solids_in_camera(self.solids))
        return float(depth[0, 0])

    def render(
        self, viewpoint: Viewpoint, pinhole: Intrinsics, width: int, height: int
    ) -> Rendering:
        """Draws the scene. Any distortion of `pinhole` is ignored."""
        lens = pinhole.lens
        depth, labels = blank_images(width, height)
        skins = [viewpoint.to_camera(arm.vertices) for arm in self.arms]

        # Hands come first, to count the pixels that each would cover if nothing hid it.
        areas = {}
        for label, (arm, skin) in enumerate(zip(self.arms, skins, strict=True), FIRST_HAND):
            faces = _hand_faces(arm.hand.side)
            draw_mesh(depth, labels, lens, skin, faces, label)
            silhouette = labels
            if label > FIRST_HAND:  # The hands before it may hide some of it.
                own_depth, silhouette = blank_images(width, height)
                draw_mesh(own_depth, silhouette, lens, skin, faces, label)
            areas[label] = max(int(np.count_nonzero(silhouette)), 1)

        for arm, skin in zip(self.arms, skins, strict=True):
            draw_mesh(depth, labels, lens, skin, _forearm_faces(arm.hand.side), FOREARM)
        solids = np.vstack([self.solids, *(arm.solids for arm in self.arms)])
        draw_solids(depth, labels, lens, viewpoint.solids_in_camera(solids))
        visible = [int(np.count_nonzero(labels == label)) / area for label, area in areas.items()]
        return Rendering(depth, labels, visible)


@cache
def _hand_faces(side: Side) -> np.ndarray:
    return wound_for(side, load_hand_model().faces)


@cache
def _forearm_faces(side: Side) -> np.ndarray:
    model = load_hand_model()
    is_forearm = model.arm_faces.max(axis=1) >= model.hand_vertex_count
    return wound_for(side, model.arm_faces[is_forearm])
