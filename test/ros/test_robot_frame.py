"""Hands in the robot's frame over DDS: TF that is late or missing, and cameras that fail."""

import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image
from support.camera_node import LATCHED, PERIOD_NS, Camera, Controls, nanoseconds, xyz
from support.drivers import calibration, raw
from support.rigs import LENS, POSES, error_of, filmed, tf_message
from support.ros import PATIENCE_S, NodeProcess, Probe
from tf2_msgs.msg import TFMessage

from ipnet_ros.cdr import serialise
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.sources.transform_file import static_transform, write_transforms

TIMEOUT_S = 0.5
NEAR_M = 0.015
FAR_AWAY = rigid_transform(np.eye(3), (5.0, 0, 0))


@pytest.fixture(scope="module")
def node(ros, tmp_path_factory):
    """The camera "left" is placed by /tf, "right" by /tf_static, and "top" by a file."""
    file = tmp_path_factory.mktemp("rig") / "rig.yaml"
    write_transforms(file, [static_transform("rig_base", "top", POSES["top"])])
    parameters = {
        "depth_topics": [f"{name}/depth/image" for name in POSES],
        "transforms": file,
        "target_frame": "rig_base",
        "excluded_frames": ["rig_tool"],
        "transform_timeout": TIMEOUT_S,
    }
    with NodeProcess("hand_pose_node", "/rig", device="cpu", **parameters) as node:
        yield node
        assert node.stop() == 0 and "Traceback" not in node.log


class Desk:
    """Three cameras that are out of step, and a robot that publishes TF."""

    def __init__(self, probe):
        self.probe, self.controls = probe, Controls(probe)
        self.controls.restart()
        self.frames = {frame.camera: frame for frame in filmed(tuple(POSES), seconds=0.04)}
        self.cameras = {
            name: Camera(probe, calibration(LENS), f"{name}/depth/image") for name in POSES
        }
        self.answers = self.cameras["left"].answers
        self.stamp_ns = self.cameras["left"].stamp_ns
        self.tool = FAR_AWAY
        self._tf = probe.node.create_publisher(TFMessage, "/tf", 100)
        self._static = probe.node.create_publisher(TFMessage, "/tf_static", LATCHED)
        self.mount_right(POSES["right"])

    def mount_right(self, pose):
        self._static.publish(serialise(tf_message(0, ("rig_base", "right", pose))))

    def send_tf(self):
        links = ("rig_base", "left", POSES["left"]), ("rig_base", "rig_tool", self.tool)
        self._tf.publish(serialise(tf_message(self.stamp_ns, *links)))

    def send_images(self, names):
        """Each camera is stamped a little before the one that was sent last."""
        self.stamp_ns += PERIOD_NS
        for order, name in enumerate(names):
            camera = self.cameras[name]
            camera.frame_id, camera.stamp_ns = name, self.stamp_ns - order * 4_000_000
            camera.send(raw(self.frames[name].depth), step_ns=0)

    def run_until(self, condition, names=tuple(POSES), with_tf=True):
        deadline = time.monotonic() + PATIENCE_S
        while not (result := self.probe.spin_until(condition, 0.06)):
            assert time.monotonic() < deadline, self.controls.statuses[-1:]
            self.send_images(names)
            if with_tf:
                self.send_tf()
        return result

    def hand(self):
        return self.answers and self.answers[-1].hands and self.answers[-1].hands[0]

    def assert_is_right(self, answer):
        (hand,) = answer.hands
        assert answer.header.frame_id == "rig_base"
        assert error_of(xyz(hand.joints), self.frames["left"]) < NEAR_M


@pytest.fixture
def desk(node):
    with Probe(node.namespace) as probe:
        yield Desk(probe)


def test_a_hand_keeps_its_id_while_a_camera_is_bumped_and_another_dies_and_restarts(desk):
    reports = desk.probe.record(DiagnosticArray, "/diagnostics")
    wrists = desk.probe.record(PoseStamped, "hands/right/wrist")

    def says(level, *words):
        status = desk.controls.statuses[-1] if desk.controls.statuses else None
        return status and status.level == level and all(word in status.message for word in words)

    desk.run_until(lambda: says(DiagnosticStatus.OK) and desk.hand() and wrists)
    first = len(desk.answers)
    pictures = desk.probe.record(Image, "hands/debug_image")
    desk.run_until(lambda: pictures)
    assert pictures[0].width == 2 * LENS.width

    desk.mount_right(rigid_transform(np.eye(3), (0, 0, 0.08)) @ POSES["right"])
    desk.run_until(lambda: says(DiagnosticStatus.WARN, "/rig/right/depth/image: It disagrees"))
    assert desk.controls.statuses[-1].message.count("disagrees") == 1
    desk.assert_is_right(desk.answers[-1])
    desk.mount_right(POSES["right"])

    desk.cameras["left"].unplug()
    desk.run_until(
        lambda: says(DiagnosticStatus.WARN, "/rig/left/depth/image: Nothing publishes"),
        ("right", "top"),
    )
    dead = ("rig/hand_pose: camera /rig/left/depth/image", DiagnosticStatus.ERROR)
    desk.run_until(
        lambda: dead in [(each.name, each.level) for report in reports for each in report.status],
        ("right", "top"),
    )
    desk.assert_is_right(desk.answers[-1])
    desk.cameras["left"].plug_in(5)
    desk.run_until(lambda: says(DiagnosticStatus.OK))

    answers = desk.answers[first:]
    assert len({hand.track_id for answer in answers for hand in answer.hands}) == 1
    assert (np.diff([nanoseconds(answer) for answer in answers if answer.hands]) > 0).all()
    assert (np.diff([nanoseconds(wrist) for wrist in wrists]) > 0).all()


def test_images_wait_for_a_late_transform_but_never_take_an_old_one(desk, node):
    left = ("left",)
    desk.run_until(desk.hand, left)
    desk.probe.wait_for(lambda: not desk.hand(), "the camera's silence")

    def with_tf_three_frames_late():
        seen = len(desk.answers)
        for _ in range(3):
            desk.send_images(left)
            desk.probe.spin_until(lambda: False, 0.03)
        assert not any(answer.hands for answer in desk.answers[seen:])
        desk.send_tf()
        desk.probe.spin_until(lambda: False, 0.5)
        return [answer for answer in desk.answers[seen:] if answer.hands]

    answers = desk.probe.wait_for(with_tf_three_frames_late, "a hand")
    desk.assert_is_right(answers[-1])

    last_transform = desk.stamp_ns
    words = ("left has no pose in rig_base", "before the stamp")
    desk.run_until(lambda: desk.controls.said(*words), left, with_tf=False)
    assert all(nanoseconds(answer) <= last_transform for answer in desk.answers)
    assert not desk.hand() and words[0] in node.log


def test_without_any_transform_there_are_no_hands_and_the_frame_is_named(desk):
    status = desk.run_until(
        lambda: desk.controls.said("no transform names the frame 'left'"), ["left"], False
    )
    assert status.level == status.ERROR and not desk.answers


def test_a_hand_is_dropped_when_an_excluded_frame_moves_onto_it(desk):
    desk.run_until(desk.hand, ["top"])
    desk.tool = rigid_transform(np.eye(3), xyz(desk.hand().joints).mean(axis=0))
    moved_at = desk.stamp_ns + PERIOD_NS

    def since():
        return [answer for answer in desk.answers if nanoseconds(answer) >= moved_at]

    desk.run_until(lambda: len(since()) > 8, ["top"])
    assert not any(answer.hands for answer in since())
