"""One posed hand. The model is a right hand; a left hand is the same with y negated."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side

MIRROR = {"right": np.array([1.0, 1.0, 1.0]), "left": np.array([1.0, -1.0, 1.0])}


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3) metres, camera frame
    faces: np.ndarray  # (F, 3), anticlockwise from outside


def wound_for(side: Side, right_faces: np.ndarray) -> np.ndarray:
    """The faces for a hand of `side`. A left hand's are reversed, as mirroring inverts them."""
    return right_faces if side == "right" else np.ascontiguousarray(right_faces[:, ::-1])


@dataclass(frozen=True, eq=False)
class HandState:
    """The hand model's parameters, and the joints and skin that follow, in the camera frame."""

    side: Side
    rotation: np.ndarray  # (3, 3) camera_from_wrist, a proper rotation on both sides
    position: np.ndarray  # (3,) of the wrist
    angles: np.ndarray  # radians, in the order of ANGLE_NAMES
    shape: np.ndarray  # standard deviations of adult hands
    scale: float = 1.0

    def to_camera(self, model_points: np.ndarray) -> np.ndarray:
        """Mirrors, scales and places points of the model, such as those of `HandModel.skin`."""
        return model_points @ (self.rotation * (self.scale * MIRROR[self.side])).T + self.position

    @cached_property
    def joints(self) -> np.ndarray:
        """Positions (21, 3) in metres."""
        positions, _ = self._pose
        return self.to_camera(positions)

    @cached_property
    def rotations(self) -> np.ndarray:
        """camera_from_joint (21, 3, 3): x along the bone, and z out of its back."""
        _, orientations = self._pose
        mirror = MIRROR[self.side]
        return (self.rotation * mirror) @ (orientations * mirror)

    @cached_property
    def vertices(self) -> np.ndarray:
        """The skin (V, 3) in metres, without the forearm."""
        model = load_hand_model()
        return self.to_camera(model.skin(self.angles, self.shape)[: model.hand_vertex_count])

    @property
    def faces(self) -> np.ndarray:
        return wound_for(self.side, load_hand_model().faces)

    @cached_property
    def _pose(self) -> tuple[np.ndarray, np.ndarray]:
        return load_hand_model().pose(self.angles, self.shape)
