"""Everything that goes out for one frame, on the node's topics or into a bag."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.image_message import stamp_seconds
from ipnet_ros.cdr import message_type, serialise
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.outputs.messages.geometry import make_poses, make_transform
from ipnet_ros.outputs.messages.grips import make_grips, make_held_boxes
from ipnet_ros.outputs.messages.hands import POSE_NAMES, HandPoser, PosedHand, serialise_hands
from ipnet_ros.outputs.messages.markers import serialise_markers
from ipnet_ros.outputs.messages.sensors import make_cloud
from ipnet_ros.outputs.messages.template import serialise_by_template
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.side_gate import SideGate

_SIDE_TOPICS = {
    "joints": "geometry_msgs/msg/PoseArray",
    "wrist": "geometry_msgs/msg/PoseStamped",
    "grasp": "geometry_msgs/msg/PoseStamped",
    "joint_states": "sensor_msgs/msg/JointState",
}
TOPIC_TYPES = {
    "hands": "ipnet_ros/msg/HandArray",
    "hands/grips": "ipnet_ros/msg/GripArray",
    **{
        f"hands/{side}/{name}": type_name
        for side in SIDES
        for name, type_name in _SIDE_TOPICS.items()
    },
    "hands/object/pose": "geometry_msgs/msg/PoseStamped",
    "/tf": "tf2_msgs/msg/TFMessage",
    "hands/markers": "visualization_msgs/msg/MarkerArray",
    "hands/held_boxes": "ipnet_ros/msg/HeldBoxArray",
    "hands/points": "sensor_msgs/msg/PointCloud2",
    "hands/scene": "sensor_msgs/msg/PointCloud2",
    "hands/debug_image": "sensor_msgs/msg/Image",
}

JointState = message_type("sensor_msgs/JointState")
PoseArray = message_type("geometry_msgs/PoseArray")
PoseStamped = message_type("geometry_msgs/PoseStamped")
TFMessage = message_type("tf2_msgs/TFMessage")


class HandEncoder:
    """Makes each frame's messages. Give it every frame, in order.

    Which hand a side's topics follow, the quaternions' signs and the markers to delete all depend
    on the earlier frames.
    """

    def __init__(self, tf_prefix: str = "", include_mesh: bool = False) -> None:
        self.tf_prefix = tf_prefix
        self.include_mesh = include_mesh
        self._gates = [SideGate(side) for side in SIDES]
        self._poser = HandPoser()
        self._shown_track_ids: set[int] = set()
        self._tf_stamp = None
        self._shows_object = False
        self._object_quaternion = np.zeros(4)

    def encode(
        self,
        header: Any,
        hands: Sequence[Hand],
        wanted: Callable[[str], bool] = lambda topic: True,
        objects: Sequence[HeldObject] = (),
    ) -> Iterator[tuple[str, bytes]]:
        """Yield each wanted topic with its CDR bytes, the most urgent first.

        A message is made only when it is asked for. `header` is from `make_header`.
        """
        posed = {hand.track_id: self._poser.pose(hand) for hand in hands}
        chosen = [gate.choose(hands, stamp_seconds(header.stamp)) for gate in self._gates]
        side_hands = [posed[hand.track_id] for hand in chosen if hand]
        object_poses = {f"object_{held.name}": self._object_pose(held) for held in objects}
        vanished = self._shown_track_ids - posed.keys()
        object_vanished = self._shows_object and not objects
        self._shown_track_ids = set(posed)
        self._shows_object = bool(objects)

        if wanted("hands"):
            yield "hands", serialise_hands(header, list(posed.values()), self.include_mesh)
        if wanted("hands/grips"):
            yield "hands/grips", serialise(make_grips(header, hands))
        for side_hand in side_hands:
            for name, (build, numbers) in _side_messages(side_hand).items():
                if wanted(topic := f"hands/{side_hand.hand.side}/{name}"):
                    yield topic, serialise_by_template(build, header, [numbers])
        if wanted("hands/object/pose"):
            for pose in object_poses.values():
                yield "hands/object/pose", serialise_by_template(_pose_stamped, header, [pose])
        # tf2 refuses a transform without a parent, and warns of a second one with the same stamp.
        suits_tf = header.frame_id and header.stamp != self._tf_stamp
        if (side_hands or objects) and suits_tf and wanted("/tf"):
            self._tf_stamp = header.stamp
            poses = [*(each.poses for each in side_hands), *object_poses.values()]
            sides = tuple(each.hand.side for each in side_hands)
            names = (self.tf_prefix, sides, tuple(object_poses))
            yield "/tf", serialise_by_template(_transforms, header, poses, *names)
        if (hands or vanished or objects or object_vanished) and wanted("hands/markers"):
            markers = serialise_markers(header, hands, vanished, objects, object_vanished)
            yield "hands/markers", markers

    def _object_pose(self, held: HeldObject) -> np.ndarray:
        """Like a row of `PosedHand.poses`."""
        quaternion = Rotation.from_matrix(held.pose[:3, :3]).as_quat()
        if quaternion @ self._object_quaternion < 0:
            quaternion = -quaternion
        self._object_quaternion = quaternion
        return np.concatenate([held.pose[:3, 3], quaternion])


def encode_view(
    header: Any, view: CameraView, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, bytes]]:
    """Yield each wanted message that comes from one camera's depth. `header` is the hands'."""
    if wanted("hands/held_boxes"):
        yield "hands/held_boxes", serialise(make_held_boxes(header, view.held_boxes()))
    if wanted("hands/points"):
        yield "hands/points", serialise(make_cloud(header, view.labelled_points()))
    if wanted("hands/scene"):
        yield "hands/scene", serialise(make_cloud(header, view.scene_points()))


def _side_messages(side_hand: PosedHand) -> dict[str, tuple[Callable[..., Any], np.ndarray]]:
    """For each of a side's topics, what builds its message, and from which numbers."""
    return {
        "joints": (_pose_array, side_hand.poses[:JOINT_COUNT]),
        "wrist": (_pose_stamped, side_hand.poses[WRIST]),
        "grasp": (_pose_stamped, side_hand.poses[-1]),
        "joint_states": (_joint_state, side_hand.hand.state.angles),
    }


def _pose_array(header: Any, poses: Sequence[np.ndarray]) -> Any:
    return PoseArray(header, make_poses(np.vstack(poses)))


def _pose_stamped(header: Any, pose: Sequence[np.ndarray]) -> Any:
    return PoseStamped(header, *make_poses(np.vstack(pose)))


def _joint_state(header: Any, arrays: Sequence[np.ndarray]) -> Any:
    (angles,) = arrays
    return JointState(header, list(ANGLE_NAMES), angles, velocity=angles[:0], effort=angles[:0])


def _transforms(
    header: Any,
    poses: Sequence[np.ndarray],
    prefix: str,
    sides: Sequence[str],
    object_frames: Sequence[str],
) -> Any:
    """`poses` are those of each side's hand, and then of the objects."""
    hand_frames = [f"{side}_hand_{name}" for side in sides for name in POSE_NAMES]
    pairs = zip([*hand_frames, *object_frames], make_poses(np.vstack(poses)), strict=True)
    return TFMessage([make_transform(header, prefix + frame, pose) for frame, pose in pairs])
