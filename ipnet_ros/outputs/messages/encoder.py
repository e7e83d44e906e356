"""Everything that goes out for one frame, on the node's topics or into a bag."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.image_message import stamp_seconds
from ipnet_ros.cdr import message_type, serialise
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.drawing import draw_frame
from ipnet_ros.outputs.messages.geometry import Point, Pose, Quaternion, make_transform
from ipnet_ros.outputs.messages.hands import POSE_NAMES, HandPoser, PosedHand
from ipnet_ros.outputs.messages.markers import serialise_markers
from ipnet_ros.outputs.messages.sensors import make_cloud, make_image, scene_points
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.segmentation import label_points
from ipnet_ros.tracking.side_gate import SideGate

_SIDE_TOPICS = {
    "joints": "geometry_msgs/msg/PoseArray",
    "wrist": "geometry_msgs/msg/PoseStamped",
    "grasp": "geometry_msgs/msg/PoseStamped",
    "joint_states": "sensor_msgs/msg/JointState",
}
TOPIC_TYPES = {
    "hands": "ipnet_ros/msg/HandArray",
    **{
        f"hands/{side}/{name}": type_name
        for side in SIDES
        for name, type_name in _SIDE_TOPICS.items()
    },
    "hands/object/pose": "geometry_msgs/msg/PoseStamped",
    "/tf": "tf2_msgs/msg/TFMessage",
    "hands/markers": "visualization_msgs/msg/MarkerArray",
    "hands/points": "sensor_msgs/msg/PointCloud2",
    "hands/scene": "sensor_msgs/msg/PointCloud2",
    "hands/debug_image": "sensor_msgs/msg/Image",
}

HandArray = message_type("ipnet_ros/HandArray")
JointState = message_type("sensor_msgs/JointState")
PoseArray = message_type("geometry_msgs/PoseArray")
PoseStamped = message_type("geometry_msgs/PoseStamped")
TFMessage = message_type("tf2_msgs/TFMessage")


class HandEncoder:
    """Give it every frame in order: side gating, quaternion signs and marker deletion depend on the earlier ones."""

    def __init__(self, tf_prefix: str = "", include_mesh: bool = False) -> None:
        self.tf_prefix, self.include_mesh = tf_prefix, include_mesh
        self._gates = [SideGate(side) for side in SIDES]
        self._poser = HandPoser()
        self._shown_track_ids: set[int] = set()
        self._tf_stamp = None
        self._shows_object, self._object_quaternion = False, np.zeros(4)

    def encode(
        self,
        header: Any,
        hands: Sequence[Hand],
        frame: DepthFrame | None = None,
        crops: Sequence[Crop] = (),
        wanted: Callable[[str], bool] = lambda topic: True,
        objects: Sequence[HeldObject] = (),
    ) -> Iterator[tuple[str, bytes]]:
        """Topics and their CDR bytes, made one by one with the most urgent first. `header` is from `make_header`."""
        posed = {hand.track_id: self._poser.pose(hand) for hand in hands}
        chosen = (gate.choose(hands, stamp_seconds(header.stamp)) for gate in self._gates)
        speakers = [posed[hand.track_id] for hand in chosen if hand]
        vanished, self._shown_track_ids = self._shown_track_ids - posed.keys(), set(posed)
        object_poses = {f"object_{held.name}": self._object_pose(held) for held in objects}
        object_vanished, self._shows_object = self._shows_object and not objects, bool(objects)

        if wanted("hands"):
            yield (
                "hands",
                serialise(
                    HandArray(header, [each.message(self.include_mesh) for each in posed.values()])
                ),
            )
        for speaker in speakers:
            for name, message in _side_messages(header, speaker).items():
                if wanted(topic := f"hands/{speaker.hand.side}/{name}"):
                    yield topic, serialise(message)
        for pose in object_poses.values() if wanted("hands/object/pose") else ():
            yield "hands/object/pose", serialise(PoseStamped(header, pose))
        # tf2 takes one transform for each child and stamp, warns of every other, and refuses one without a parent.
        if (
            (speakers or objects)
            and header.frame_id
            and header.stamp != self._tf_stamp
            and wanted("/tf")
        ):
            self._tf_stamp = header.stamp
            yield "/tf", serialise(self._transforms(header, speakers, object_poses))
        if (hands or vanished or objects or object_vanished) and wanted("hands/markers"):
            yield (
                "hands/markers",
                serialise_markers(header, hands, vanished, objects, object_vanished),
            )
        if frame is None:
            return
        if wanted("hands/points"):
            yield "hands/points", serialise(make_cloud(header, label_points(frame, hands)))
        if wanted("hands/scene"):
            yield "hands/scene", serialise(make_cloud(header, scene_points(frame)))
        if wanted("hands/debug_image"):
            picture = draw_frame(frame.depth, frame.intrinsics, hands, crops, objects)
            yield "hands/debug_image", serialise(make_image(header, picture, "bgr8"))

    def _object_pose(self, held: HeldObject) -> Any:
        quaternion = Rotation.from_matrix(held.pose[:3, :3]).as_quat()
        self._object_quaternion = (
            -quaternion if quaternion @ self._object_quaternion < 0 else quaternion
        )
        return Pose(
            Point(*held.pose[:3, 3].tolist()), Quaternion(*self._object_quaternion.tolist())
        )

    def _transforms(
        self, header: Any, speakers: Sequence[PosedHand], object_poses: dict[str, Any]
    ) -> Any:
        poses = {
            f"{speaker.hand.side}_hand_{name}": pose
            for speaker in speakers
            for name, pose in zip(POSE_NAMES, speaker.poses, strict=True)
        }
        return TFMessage(
            [
                make_transform(header, self.tf_prefix + name, pose)
                for name, pose in (poses | object_poses).items()
            ]
        )


def _side_messages(header: Any, speaker: PosedHand) -> dict[str, Any]:
    names, angles = speaker.angles
    return {
        "joints": PoseArray(header, speaker.poses[:JOINT_COUNT]),
        "wrist": PoseStamped(header, speaker.poses[WRIST]),
        "grasp": PoseStamped(header, speaker.poses[-1]),
        "joint_states": JointState(header, names, angles, velocity=angles[:0], effort=angles[:0]),
    }
