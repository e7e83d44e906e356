"""The examples, as processes beside the real node. Each needs ROS packages that have no wheel."""

import subprocess
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from support.camera_node import FRAME_ID, LATCHED, Camera, nanoseconds, xyz
from support.drivers import raw
from support.rigs import tf_message
from support.scenes import BARE_WALL, SMALL, SMALL_INFO, images, scene
from tf2_msgs.msg import TFMessage

from ipnet_ros.cdr import serialise
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.hand.measures import pinch_distance
from ipnet_ros.objects.models import load_object
from ipnet_ros.ros.processes import stop_node
from ipnet_ros.simulation.sequence import Sequence

EXAMPLES = Path(__file__).parents[2] / "examples"
# The camera is 0.3 m above the base, and looks along its x axis.
BASE_FROM_CAMERA = rigid_transform(np.array([[0, 0, 1.0], [-1, 0, 0], [0, -1, 0]]), (0.1, 0, 0.3))


def needs(*packages):
    missing = [package for package in packages if not find_spec(package)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


@contextmanager
def example(name, probe, **parameters):
    command = [sys.executable, EXAMPLES / f"{name}.py", "--ros-args"]
    command += ["-r", f"__ns:={probe.node.get_namespace()}", "--disable-external-lib-logs"]
    for parameter, value in parameters.items():
        command += ["-p", f"{parameter}:={value}"]
    process = subprocess.Popen(command)
    try:
        yield
        assert process.poll() is None
    finally:
        stop_node(process)


@pytest.fixture
def camera(probe):
    mount = probe.node.create_publisher(TFMessage, "/tf_static", LATCHED)
    mount.publish(serialise(tf_message(0, ("base_link", FRAME_ID, BASE_FROM_CAMERA))))
    return Camera(probe, SMALL_INFO)


def in_base(points):
    return points @ BASE_FROM_CAMERA[:3, :3].T + BASE_FROM_CAMERA[:3, 3]


def position_and_x_axis(goal):
    assert goal.header.frame_id == "base_link"
    turn = goal.pose.orientation
    rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
    return xyz([goal.pose.position])[0], rotation.apply([1, 0, 0])


@needs("tf2_ros", "tf_transformations")
def test_the_goal_hovers_above_the_wrist_and_stops_when_the_hand_is_lost(probe, camera):
    goals = probe.record(PoseStamped, "wrist_goal")

    def show_now(image):
        camera.show(image, time.time_ns() - camera.stamp_ns)
        probe.spin_until(lambda: False, 0.02)

    with example("follow_wrist", probe, wrist_frame="shared/right_hand_wrist"):
        probe.wait_for(lambda: show_now(images()[0]) or len(goals) > 5, "goals")
        position, x_axis = position_and_x_axis(goals[-1])
        wrist = in_base(scene()[0].hands[0].joints[0])
        assert position - wrist == pytest.approx([0, 0, 0.2], abs=0.03)
        assert x_axis == pytest.approx([0, 0, -1], abs=1e-6)

        show_now(BARE_WALL)
        probe.spin_until(lambda: False, 1)
        count = len(goals)
        assert not probe.spin_until(lambda: len(goals) > count, 0.5)


@needs("tf2_ros", "tf_transformations", "sensor_msgs_py")
def test_the_handover_goal_is_on_the_object_and_clear_of_the_hands(probe, camera):
    sequence = Sequence(1, "handover", intrinsics=SMALL)
    frame, held = sequence.frame(0), sequence.object_at(0)
    goals = probe.record(PoseStamped, "handover_goal")
    with example("plan_handover", probe):
        camera.stream_until(raw(frame.depth), lambda: len(goals) > 5)
    position, x_axis = position_and_x_axis(goals[-1])

    surface = load_object(held.name).vertices @ held.pose[:3, :3].T + held.pose[:3, 3]
    skin = np.vstack([hand.vertices for hand in frame.hands])
    assert np.linalg.norm(in_base(surface) - position, axis=1).min() < 0.02
    assert np.linalg.norm(in_base(skin) - position, axis=1).min() > 0.03
    assert x_axis == pytest.approx([*position[:2] / np.linalg.norm(position[:2]), 0], abs=1e-6)


@needs("cv_bridge")
def test_a_pinch_saves_one_picture_in_its_own_colours(probe, camera, tmp_path):
    sequence = Sequence(1, "gestures", intrinsics=SMALL)
    seconds = np.arange(0, 7, 0.25)
    gaps = [pinch_distance(sequence.scene_at(each).arms[0].hand) for each in seconds]
    pinching = raw(sequence.frame(seconds[np.argmin(gaps)]).depth)
    apart = raw(sequence.frame(seconds[np.argmax(gaps)]).depth)
    pictures = probe.record(Image, "hands/debug_image")
    with example("pinch_to_snapshot", probe, folder=tmp_path):
        camera.stream_until(apart, lambda: probe.node.count_subscribers("hands/debug_image") > 1)
        camera.play([apart] * 15)
        assert not list(tmp_path.iterdir())
        camera.stream_until(pinching, lambda: list(tmp_path.iterdir()))
        for _ in range(10):
            camera.show(pinching)
    (saved,) = tmp_path.iterdir()
    stamp_ns = int(saved.stem.removeprefix("pinch_").replace(".", ""))
    sent = next(picture for picture in pictures if nanoseconds(picture) == stamp_ns)
    assert sent.encoding == "bgr8"
    assert cv2.imread(str(saved)).tobytes() == sent.data.tobytes()
