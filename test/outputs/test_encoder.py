from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.reported_hand import make_hand

from ipnet_ros.cdr import serialise, typestore
from ipnet_ros.errors import InputError
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.messages.encoder import TOPIC_TYPES, HandEncoder
from ipnet_ros.outputs.messages.geometry import make_header

LISTS = {"hands", "hands/grips"}  # They go out for every frame.


def encode(encoder, hands, index=0, frame_id="camera", **options):
    header = make_header(10**9 + index * 33_000_000, frame_id)
    outputs = encoder.encode(header, hands, **options)
    return {topic: typestore().deserialize_cdr(data, TOPIC_TYPES[topic]) for topic, data in outputs}


def xyz(points):
    return [(point.x, point.y, point.z) for point in points]


def xyzw(quaternions):
    return np.array([(each.x, each.y, each.z, each.w) for each in quaternions])


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_message_holds_the_hand(side):
    hand = make_hand(7, side)
    (message,) = encode(HandEncoder(include_mesh=True), [hand])["hands"].hands
    assert (message.track_id, message.side, message.side_is_sure, message.pinch) == (
        7,
        side,
        True,
        hand.pinch,
    )
    assert dict(zip(message.angle_names, message.angles, strict=True)) == hand.angles
    np.testing.assert_array_equal(xyz(message.joints), hand.joints)
    np.testing.assert_array_equal(xyz(message.keypoints), hand.keypoints)
    np.testing.assert_allclose(
        Rotation.from_quat(xyzw(message.rotations)).as_matrix(), hand.rotations, atol=1e-6
    )
    np.testing.assert_allclose(xyz([message.grasp_pose.position])[0], hand.grasp_pose[:3, 3])
    np.testing.assert_allclose(xyz([message.wrist_velocity.angular])[0], hand.angular_velocity)
    np.testing.assert_allclose(message.mesh_vertices.reshape(-1, 3), hand.mesh.vertices, atol=1e-6)
    np.testing.assert_array_equal(message.mesh_faces.reshape(-1, 3), hand.mesh.faces)
    assert message.mano_pose.size == 0


def test_quaternions_keep_their_sign_through_two_full_turns_and_a_gap():
    encoder, quaternions = HandEncoder(), []
    for index, angle in enumerate(np.linspace(0, 4 * np.pi, 40)):
        hand = make_hand(rotation=Rotation.from_rotvec(angle * np.array([0.6, 0, 0.8])).as_matrix())
        (message,) = encode(encoder, [hand], 2 * index)["hands"].hands
        quaternions.append(xyzw([*message.rotations, message.grasp_pose.orientation]))
        encode(encoder, [], 2 * index + 1)
    assert (np.multiply(quaternions[1:], quaternions[:-1]).sum(axis=-1) > 0.9).all()


def test_two_hands_of_one_side_give_each_frame_one_transform():
    transforms = encode(HandEncoder("cam1/"), [make_hand(1), make_hand(2)], frame_id="/camera")[
        "/tf"
    ].transforms
    children = [transform.child_frame_id for transform in transforms]
    assert len(set(children)) == len(children) == 22
    assert {"cam1/right_hand_wrist", "cam1/right_hand_index_tip", "cam1/right_hand_grasp"} <= set(
        children
    )
    assert {transform.header.frame_id for transform in transforms} == {"camera"}


def test_a_repeated_stamp_gives_no_second_transform():
    encoder = HandEncoder()
    assert ["/tf" in encode(encoder, [make_hand()], index) for index in (0, 0, 1)] == [
        True,
        False,
        True,
    ]


def test_an_image_that_names_no_frame_gives_no_transform():
    assert "/tf" not in encode(HandEncoder(), [make_hand()], frame_id="")


def test_an_unsure_hand_is_listed_and_drawn_but_has_no_side():
    assert set(encode(HandEncoder(), [make_hand(is_sure=False)])) == {*LISTS, "hands/markers"}


def test_a_lost_hand_leaves_only_the_deletion_of_its_markers():
    encoder = HandEncoder()
    drawn = encode(encoder, [make_hand()])["hands/markers"].markers
    outputs = encode(encoder, [], 1)
    assert set(outputs) == {*LISTS, "hands/markers"}
    assert outputs["hands"].hands == outputs["hands/grips"].grips == []
    assert [
        (marker.ns, marker.id, marker.action) for marker in outputs["hands/markers"].markers
    ] == [(marker.ns, marker.id, marker.DELETE) for marker in drawn]


@pytest.mark.parametrize("frame_id", ["", "came", "camera_1", "camera_depth"])
def test_marker_points_are_right_at_every_alignment(frame_id):
    hands = [make_hand(1), make_hand(2, "left")]
    markers = encode(HandEncoder(), hands, frame_id=frame_id)["hands/markers"].markers
    by_name = {(marker.ns, marker.id): marker for marker in markers}
    for hand in hands:
        triangles = hand.mesh.vertices[hand.mesh.faces].reshape(-1, 3)
        np.testing.assert_array_equal(xyz(by_name["mesh", hand.track_id].points), triangles)
        np.testing.assert_array_equal(xyz(by_name["joints", hand.track_id].points), hand.joints)
    assert all(marker.lifetime.nanosec > 0 for marker in markers)


def test_no_mesh_is_computed_for_topics_that_nobody_wants():
    hand = make_hand()
    assert set(encode(HandEncoder(), [hand], wanted=lambda topic: topic == "hands")) == {"hands"}
    assert "mesh" not in vars(hand)


def test_a_stamp_that_no_header_can_hold_is_refused():
    with pytest.raises(InputError, match="2147483648 s"):
        make_header(2**31 * 10**9, "camera")


def held_mug(angle=0.5):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec((0, angle, 0)).as_matrix(), (0.1, 0, 0.6)
    return HeldObject("mug", pose, 0.9)


def test_an_object_goes_out_as_a_pose_a_frame_and_a_mesh_only_while_it_is_seen():
    encoder, mug = HandEncoder("cam1/"), held_mug()
    seen, lost, after = (
        encode(encoder, [], index, objects=each) for index, each in enumerate(([mug], [], []))
    )
    pose, (transform,), (marker,) = (
        seen["hands/object/pose"].pose,
        seen["/tf"].transforms,
        seen["hands/markers"].markers,
    )
    np.testing.assert_allclose(
        Rotation.from_quat(xyzw([pose.orientation])[0]).as_matrix(), mug.pose[:3, :3], atol=1e-9
    )
    assert xyz([pose.position, transform.transform.translation]) == [(0.1, 0, 0.6)] * 2
    assert transform.child_frame_id == "cam1/object_mug"
    np.testing.assert_allclose(xyz(marker.points), mug.mesh.vertices[mug.mesh.faces].reshape(-1, 3))
    assert [(each.ns, each.action) for each in lost["hands/markers"].markers] == [
        ("object", marker.DELETE)
    ]
    assert (set(lost), set(after)) == ({*LISTS, "hands/markers"}, LISTS)


def test_an_objects_quaternion_keeps_its_sign_through_a_full_turn():
    encoder = HandEncoder()
    outputs = [encode(encoder, [], index, objects=[held_mug(0.4 * index)]) for index in range(20)]
    quaternions = xyzw([each["hands/object/pose"].pose.orientation for each in outputs])
    assert ((quaternions[1:] * quaternions[:-1]).sum(axis=1) > 0.9).all()


def test_no_message_keeps_anything_of_an_earlier_frame():
    """With the mesh, `hands` is serialised afresh each time, and otherwise from a template."""
    plain, with_mesh = HandEncoder(), HandEncoder(include_mesh=True)
    frames = [
        [make_hand(1)],
        [make_hand(1, position=(0.1, 0, 0.7))],
        [replace(make_hand(1), pinching=True, confidence=0.5), make_hand(2, "left")],
        [make_hand(2, "left", is_sure=False), make_hand(1)],
    ]
    for index, hands in enumerate(frames):
        outputs, expected = encode(plain, hands, index), encode(with_mesh, hands, index)["hands"]
        for hand in expected.hands:
            hand.mesh_vertices, hand.mesh_faces = hand.mesh_vertices[:0], hand.mesh_faces[:0]
        assert serialise(outputs["hands"]) == serialise(expected)
        (right,) = (hand for hand in expected.hands if hand.side == "right")
        assert [pose.position for pose in outputs["hands/right/joints"].poses] == right.joints
        stamped = [*outputs["/tf"].transforms, *outputs["hands/markers"].markers]
        assert all(each.header == expected.header for each in stamped)


def test_hands_come_before_every_other_topic():
    assert next(iter(encode(HandEncoder(), [make_hand()], objects=[held_mug()]))) == "hands"
