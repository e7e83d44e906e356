import numpy as np
import pytest
from geometry_msgs.msg import PoseArray, PoseStamped
from made_up_mano import mano_arrays, write_mano
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, JointState, PointCloud2
from support.camera_node import FRAME_ID, LATCHED, Camera, nanoseconds, xyz
from support.drivers import calibration
from support.scenes import BARE_WALL, SMALL_INFO, VGA, images, mean_distance, scene
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.skeleton import JOINT_NAMES, TIPS
from ipnet_ros.msg import GripArray, HeldBoxArray

ACCURACY_M = 0.02


def record(probe, message_type, topic):
    """Returns once the node will publish to us."""
    messages = probe.record(message_type, topic)
    probe.wait_for(lambda: probe.node.count_publishers(topic), topic)
    return messages


def at(probe, answer, messages, inner=lambda message: message):
    """The first message with the answer's header."""
    return probe.wait_for(
        lambda: next((each for each in messages if inner(each).header == answer.header), None)
    )


@pytest.mark.parametrize("side", ["left", "right"])
def test_joints_tf_and_markers_match_the_simulators_truth(probe, side):
    poses, tf = record(probe, PoseArray, f"hands/{side}/joints"), record(probe, TFMessage, "/tf")
    other_side = record(probe, PoseArray, f"hands/{'left' if side == 'right' else 'right'}/joints")
    camera = Camera(probe, calibration(VGA))
    *frames, last = images(VGA, sides=(side,))
    camera.play(frames)
    markers = record(probe, MarkerArray, "hands/markers")
    camera.stream_until(frames[-1], lambda: markers)
    answer = camera.show(last)
    (truth,), (hand,) = scene(VGA, sides=(side,))[-1].hands, answer.hands

    assert (hand.side, hand.side_is_sure, answer.header.frame_id) == (side, True, FRAME_ID)
    assert mean_distance(xyz(hand.joints), truth.joints) < ACCURACY_M
    assert [pose.position for pose in at(probe, answer, poses).poses] == list(hand.joints)
    assert not other_side

    transforms = at(probe, answer, tf, lambda message: message.transforms[0]).transforms
    by_child = {each.child_frame_id: each.transform for each in transforms}
    joints = [by_child[f"shared/{side}_hand_{name}"] for name in JOINT_NAMES]
    assert mean_distance(xyz(joint.translation for joint in joints), truth.joints) < ACCURACY_M
    wrist = joints[0].rotation
    assert (
        np.trace(
            Rotation.from_quat([wrist.x, wrist.y, wrist.z, wrist.w]).as_matrix().T @ truth.rotation
        )
        > 2.8
    )

    drawn = {
        marker.ns: marker
        for marker in at(probe, answer, markers, lambda array: array.markers[0]).markers
    }
    assert mean_distance(xyz(drawn["joints"].points), truth.joints) < ACCURACY_M
    assert drawn["mesh"].type == Marker.TRIANGLE_LIST
    assert (
        mean_distance(xyz(drawn["mesh"].points), truth.vertices[truth.faces].reshape(-1, 3))
        < ACCURACY_M
    )


def test_the_other_outputs_agree_with_hands_and_carry_its_header(probe):
    types = {
        "right/wrist": PoseStamped,
        "right/grasp": PoseStamped,
        "right/joint_states": JointState,
        "points": PointCloud2,
        "scene": PointCloud2,
        "debug_image": Image,
        "grips": GripArray,
        "held_boxes": HeldBoxArray,
    }
    recorded = {name: record(probe, kind, f"hands/{name}") for name, kind in types.items()}
    camera = Camera(probe, SMALL_INFO)
    camera.play(images())
    camera.stream_until(images()[-1], lambda: all(recorded.values()))
    answer = camera.show(images()[-1])
    (hand,) = answer.hands
    wrist, grasp, angles, points, whole, picture, grips, held = (
        at(probe, answer, messages) for messages in recorded.values()
    )

    assert (wrist.pose.position, wrist.pose.orientation) == (hand.joints[0], hand.rotations[0])
    assert grasp.pose == hand.grasp_pose
    (grip,) = grips.grips
    assert (grip.track_id, grip.side, grip.holding) == (hand.track_id, "right", False)
    assert hand.pinch - 0.03 < grip.grip_width < hand.pinch and not held.boxes
    assert (tuple(angles.name), angles.position) == (tuple(ANGLE_NAMES), hand.angles)
    assert (picture.encoding, picture.width, picture.step, len(picture.data)) == (
        "bgr8",
        320,
        960,
        960 * 240,
    )
    assert whole.width > points.width > 50
    layout = [
        (field.name, "<f4" if field.datatype == field.FLOAT32 else "<u4") for field in points.fields
    ]
    cloud = np.frombuffer(points.data, layout)
    on_hand = cloud[cloud["label"] == 1]
    assert set(cloud["track_id"]) == {hand.track_id}
    assert (
        mean_distance([on_hand[axis].mean() for axis in "xyz"], xyz(hand.joints).mean(axis=0))
        < 0.04
    )


def test_with_mano_the_hand_carries_its_parameters_and_the_marker_its_mesh(
    probe, controls, tmp_path
):
    pytest.importorskip("smplx")
    arrays, path = mano_arrays(), tmp_path / "MANO_RIGHT.pkl"
    write_mano(path, arrays)
    markers, camera = record(probe, MarkerArray, "hands/markers"), Camera(probe, SMALL_INFO)
    try:
        assert controls.set("mano_path", str(path)).successful
        camera.play(images()[:10])
        camera.stream_until(images()[9], lambda: markers)
        answer = camera.show(images()[9])
        (hand,), drawn = (
            answer.hands,
            at(probe, answer, markers, lambda array: array.markers[0]).markers[-1].points,
        )
    finally:
        controls.set("mano_path", "")
    assert (len(hand.mano_pose), len(hand.mano_shape), len(hand.mano_translation)) == (48, 10, 3)
    assert len(drawn) == arrays["f"].size
    # The tips are the only joints that lie on the skin.
    assert (
        np.linalg.norm(xyz(drawn) - xyz(hand.joints)[list(TIPS), None], axis=-1).min(axis=1).max()
        < 0.005
    )


def test_two_hands_keep_their_ids_and_places(probe):
    answers = Camera(probe, calibration(VGA)).play(images(VGA, sides=("left", "right")))[15:]
    (listing,) = {tuple((hand.track_id, hand.side) for hand in answer.hands) for answer in answers}
    assert sorted(side for _, side in listing) == ["left", "right"]


def test_a_lost_hand_gives_empty_hands_and_no_transform(probe):
    tf, camera = record(probe, TFMessage, "/tf"), Camera(probe, SMALL_INFO)
    camera.play(images())
    without = [camera.show(BARE_WALL) for _ in range(3)]
    count = len(tf)
    camera.stream_until(
        images()[-1],
        lambda: tf[count:] and nanoseconds(tf[-1].transforms[0]) > nanoseconds(without[-1]),
    )

    assert not any(answer.hands for answer in without)
    sent = [
        (each.child_frame_id, nanoseconds(each)) for message in tf for each in message.transforms
    ]
    assert len(sent) == len(set(sent))
    assert not {stamp for _, stamp in sent} & set(map(nanoseconds, without))


def test_a_quiet_camera_clears_the_hands_once(probe, controls):
    camera = Camera(probe, SMALL_INFO)
    last = camera.play(images())[-1]
    reports = len(controls.statuses)
    probe.wait_for(
        lambda: any("no image arrives" in status.message for status in controls.statuses[reports:])
    )
    assert [len(answer.hands) for answer in camera.answers if answer.header == last.header] == [
        1,
        0,
    ]


def test_the_view_frame_is_upright_under_the_camera(probe):
    static, camera = probe.record(TFMessage, "/tf_static", LATCHED), Camera(probe, SMALL_INFO)
    camera.frame_id = "tilted_optical_frame"
    camera.stream_until(
        BARE_WALL, lambda: static and static[-1].transforms[0].header.frame_id == camera.frame_id
    )
    (view,) = static[-1].transforms
    turn = view.transform.rotation
    forward, _, up = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix().T
    assert view.child_frame_id == "shared/hand_pose_view"
    np.testing.assert_allclose([forward, up], [(0, 0, 1), (0, -1, 0)], atol=1e-9)
