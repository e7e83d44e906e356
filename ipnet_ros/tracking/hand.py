"""What the tracker reports of one hand."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.hand import measures
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import HandState, Mesh

if TYPE_CHECKING:
    from ipnet_ros.hand.mano import ManoModel, ManoParameters


@dataclass(frozen=True, eq=False)
class Hand:
    """One tracked hand, in metres, radians and seconds.

    It is in the world frame, which is the camera's optical frame unless the camera's pose was
    given. Each measure is computed from `state` when it is first read.
    """

    track_id: int
    state: HandState = field(repr=False)
    confidence: float
    joint_errors: np.ndarray = field(repr=False)  # (21,) expected distance from the true joints
    side_is_sure: bool
    pinching: bool
    linear_velocity: np.ndarray = field(repr=False)  # (3,) of the wrist
    angular_velocity: np.ndarray = field(repr=False)
    mano_model: ManoModel | None = field(default=None, repr=False)
    holding: bool = False  # it grips something

    def transformed(self, target_from_source: np.ndarray) -> Hand:
        """The same hand in another frame, given that frame's 4 x 4 transform from this one."""
        rotation = target_from_source[:3, :3]
        position = transform_points(target_from_source, self.state.position)
        return replace(
            self,
            state=replace(self.state, rotation=rotation @ self.state.rotation, position=position),
            linear_velocity=rotation @ self.linear_velocity,
            angular_velocity=rotation @ self.angular_velocity,
        )

    @property
    def side(self) -> Side:
        return self.state.side

    @property
    def joints(self) -> np.ndarray:
        """(21, 3), in MediaPipe order."""
        return self.state.joints

    @property
    def rotations(self) -> np.ndarray:
        """(21, 3, 3) world_from_joint: x along the bone, z out of the back of the hand."""
        return self.state.rotations

    @cached_property
    def angles(self) -> dict[str, float]:
        return dict(zip(ANGLE_NAMES, self.state.angles.tolist(), strict=True))

    @cached_property
    def keypoints(self) -> np.ndarray:
        """(21, 3) in the wrist frame that dex-retargeting expects."""
        return measures.retargeting_keypoints(self.state)

    @cached_property
    def pinch(self) -> float:
        """From the thumb's tip to the index finger's."""
        return measures.pinch_distance(self.state)

    @cached_property
    def grip_width(self) -> float:
        """Between the thumb and the fingers that oppose it, skin to skin."""
        return measures.grip_width(self.state)

    @cached_property
    def grasp_pose(self) -> np.ndarray:
        """4 x 4, for a parallel gripper: x towards the object, y from thumb to index finger."""
        return measures.grasp_pose(self.state)

    @cached_property
    def mano(self) -> ManoParameters | None:
        return None if self.mano_model is None else self.mano_model.fit(self.state)

    @cached_property
    def mesh(self) -> Mesh:
        """MANO's if there is a MANO model, and otherwise the package's own."""
        if self.mano_model is None or self.mano is None:
            return Mesh(self.state.vertices, self.state.faces)
        return self.mano_model.mesh(self.mano, self.side)
