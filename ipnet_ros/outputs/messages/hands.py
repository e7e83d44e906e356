"""A hand's poses, and its Hand message."""

from functools import cached_property
from typing import Any

import numpy as np

from ipnet_ros.cdr import message_type
from ipnet_ros.geometry.rotations import quaternions
from ipnet_ros.hand.skeleton import JOINT_NAMES
from ipnet_ros.outputs.messages.geometry import Pose, Quaternion, Vector3, make_points
from ipnet_ros.tracking.hand import Hand

POSE_NAMES = (*JOINT_NAMES, "grasp")
_REMEMBERED_TRACKS = 32

HandMessage = message_type("ipnet_ros/Hand")
Twist = message_type("geometry_msgs/Twist")


class PosedHand:
    """A hand with quaternions whose signs continue those of its track's last frame."""

    def __init__(self, hand: Hand, earlier: "PosedHand | None") -> None:
        self.hand = hand
        self.positions = np.vstack([hand.joints, hand.grasp_pose[:3, 3]])
        self.quaternions = quaternions(
            np.concatenate([hand.rotations, hand.grasp_pose[None, :3, :3]])
        )
        if earlier:
            is_flipped = (self.quaternions * earlier.quaternions).sum(axis=1) < 0
            self.quaternions[is_flipped] *= -1

    @cached_property
    def poses(self) -> list[Any]:
        """In the order of POSE_NAMES."""
        pairs = zip(make_points(self.positions), self.quaternions.tolist(), strict=True)
        return [Pose(point, Quaternion(*quaternion)) for point, quaternion in pairs]

    @cached_property
    def angles(self) -> tuple[list[str], np.ndarray]:
        return list(self.hand.angles), np.fromiter(self.hand.angles.values(), np.float64)

    def message(self, include_mesh: bool) -> Any:
        hand, mano = self.hand, self.hand.mano
        *joints, grasp = self.poses
        return HandMessage(
            track_id=hand.track_id,
            side=hand.side,
            side_is_sure=bool(hand.side_is_sure),
            confidence=hand.confidence,
            joints=[pose.position for pose in joints],
            rotations=[pose.orientation for pose in joints],
            joint_errors=_flat(hand.joint_errors),
            angle_names=self.angles[0],
            angles=self.angles[1],
            keypoints=make_points(hand.keypoints),
            pinch=hand.pinch,
            pinching=bool(hand.pinching),
            grasp_pose=grasp,
            wrist_velocity=Twist(Vector3(*hand.linear_velocity), Vector3(*hand.angular_velocity)),
            mesh_vertices=_flat(hand.mesh.vertices if include_mesh else (), np.float32),
            mesh_faces=_flat(hand.mesh.faces if include_mesh else (), np.uint32),
            mano_pose=_flat(mano.pose if mano else ()),
            mano_shape=_flat(mano.shape if mano else ()),
            mano_translation=_flat(mano.translation if mano else ()),
        )


class HandPoser:
    """Keeps the signs of each track's quaternions steady, also while it is briefly out of sight."""

    def __init__(self) -> None:
        self._latest: dict[int, PosedHand] = {}

    def pose(self, hand: Hand) -> PosedHand:
        earlier = self._latest.pop(hand.track_id, None)
        posed = PosedHand(hand, earlier)
        self._latest[hand.track_id] = posed  # Now the last, so the first is the longest unseen.
        if len(self._latest) > _REMEMBERED_TRACKS:
            del self._latest[next(iter(self._latest))]
        return posed


def _flat(values: Any, dtype: type = np.float64) -> np.ndarray:
    return np.asarray(values, dtype).ravel()
