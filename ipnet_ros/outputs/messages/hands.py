"""A hand's poses, and the HandArray message."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ipnet_ros.cdr import message_type, serialise
from ipnet_ros.geometry.rotations import quaternions
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.skeleton import JOINT_NAMES
from ipnet_ros.outputs.messages.geometry import Vector3, make_points, make_poses
from ipnet_ros.outputs.messages.template import serialise_by_template
from ipnet_ros.tracking.hand import Hand

POSE_NAMES = (*JOINT_NAMES, "grasp")
_REMEMBERED_TRACKS = 32
_NONE = np.empty(0)
_Label = tuple[int, str, bool, bool]  # track_id, side, side_is_sure, pinching

HandArray = message_type("ipnet_ros/HandArray")
HandMessage = message_type("ipnet_ros/Hand")
Twist = message_type("geometry_msgs/Twist")


class PosedHand:
    """A hand with quaternions whose signs continue those of its track's last frame."""

    def __init__(self, hand: Hand, earlier: "PosedHand | None") -> None:
        self.hand = hand
        # Rows of x, y, z, qx, qy, qz, qw, in the order of POSE_NAMES.
        self.poses = np.empty((len(POSE_NAMES), 7))
        self.positions, self.quaternions = self.poses[:, :3], self.poses[:, 3:]
        self.positions[:-1], self.positions[-1] = hand.joints, hand.grasp_pose[:3, 3]
        self.quaternions[:] = quaternions(
            np.concatenate([hand.rotations, hand.grasp_pose[None, :3, :3]])
        )
        if earlier:
            alignments = np.einsum("ij,ij->i", self.quaternions, earlier.quaternions)
            self.quaternions *= np.copysign(1.0, alignments)[:, None]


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


class _Numbers(NamedTuple):
    """The float64 fields of a Hand message."""

    poses: np.ndarray
    joint_errors: np.ndarray
    angles: np.ndarray
    keypoints: np.ndarray
    confidence_and_pinch: np.ndarray
    linear_velocity: np.ndarray
    angular_velocity: np.ndarray
    mano_pose: np.ndarray
    mano_shape: np.ndarray
    mano_translation: np.ndarray


def serialise_hands(header: Any, posed_hands: Sequence[PosedHand], include_mesh: bool) -> bytes:
    """A HandArray."""
    hands = [posed.hand for posed in posed_hands]
    arrays = [array for posed in posed_hands for array in _numbers_of(posed)]
    labels = tuple(
        (hand.track_id, hand.side, bool(hand.side_is_sure), bool(hand.pinching)) for hand in hands
    )
    if not include_mesh:
        return serialise_by_template(_hand_array, header, arrays, labels)
    message = _hand_array(header, arrays, labels)
    for hand_message, hand in zip(message.hands, hands, strict=True):
        hand_message.mesh_vertices = _flat(hand.mesh.vertices, np.float32)
        hand_message.mesh_faces = _flat(hand.mesh.faces, np.uint32)
    return serialise(message)


def _numbers_of(posed: PosedHand) -> _Numbers:
    hand, mano = posed.hand, posed.hand.mano
    return _Numbers(
        poses=posed.poses,
        joint_errors=hand.joint_errors,
        angles=hand.state.angles,
        keypoints=hand.keypoints,
        confidence_and_pinch=np.array([hand.confidence, hand.pinch]),
        linear_velocity=hand.linear_velocity,
        angular_velocity=hand.angular_velocity,
        mano_pose=mano.pose if mano else _NONE,
        mano_shape=mano.shape if mano else _NONE,
        mano_translation=mano.translation if mano else _NONE,
    )


def _hand_array(header: Any, arrays: Sequence[np.ndarray], labels: Sequence[_Label]) -> Any:
    """`arrays` are the `_Numbers` of one hand after another."""
    count = len(_Numbers._fields)
    hands = [
        _hand_message(label, _Numbers(*arrays[count * index : count * (index + 1)]))
        for index, label in enumerate(labels)
    ]
    return HandArray(header, hands)


def _hand_message(label: _Label, numbers: _Numbers) -> Any:
    track_id, side, side_is_sure, pinching = label
    confidence, pinch = numbers.confidence_and_pinch.tolist()
    *joints, grasp = make_poses(numbers.poses)
    return HandMessage(
        track_id=track_id,
        side=side,
        side_is_sure=side_is_sure,
        confidence=confidence,
        joints=[pose.position for pose in joints],
        rotations=[pose.orientation for pose in joints],
        joint_errors=_flat(numbers.joint_errors),
        angle_names=list(ANGLE_NAMES),
        angles=_flat(numbers.angles),
        keypoints=make_points(numbers.keypoints),
        pinch=pinch,
        pinching=pinching,
        grasp_pose=grasp,
        wrist_velocity=Twist(Vector3(*numbers.linear_velocity), Vector3(*numbers.angular_velocity)),
        mesh_vertices=_flat(_NONE, np.float32),
        mesh_faces=_flat(_NONE, np.uint32),
        mano_pose=_flat(numbers.mano_pose),
        mano_shape=_flat(numbers.mano_shape),
        mano_translation=_flat(numbers.mano_translation),
    )


def _flat(values: Any, dtype: type = np.float64) -> np.ndarray:
    return np.asarray(values, dtype).ravel()
