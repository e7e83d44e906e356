import signal
from dataclasses import fields

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import DescribeParameters
from rosgraph_msgs.msg import Clock
from support.camera_node import Camera, Controls
from support.ros import PATIENCE_S, NodeProcess, Probe
from support.scenes import BARE_WALL, SMALL_INFO, images
from tf2_msgs.msg import TFMessage

from ipnet_ros.msg import HandArray
from ipnet_ros.ros.settings import NodeSettings
from ipnet_ros.tracking.options import TrackerOptions


def test_every_parameter_is_described(probe):
    names = [field.name for options in (NodeSettings, TrackerOptions) for field in fields(options)]
    described = probe.call(
        DescribeParameters, "hand_pose/describe_parameters", names=names
    ).descriptors
    assert [descriptor.name for descriptor in described if descriptor.description] == names
    assert described[names.index("max_hands")].integer_range


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("max_hands", 0, "max_hands"),
        ("side", "middle", "left"),
        ("workspace", [1.0, 2.0], "workspace"),
        ("workspace", "everywhere", "a list"),
        ("weights", "/no/such.safetensors", "/no/such.safetensors"),
        ("depth_topic", "other", "read-only"),
    ],
)
def test_a_bad_change_is_refused_and_tracking_goes_on(probe, controls, name, value, words):
    result = controls.set(name, value)
    assert not result.successful and words in result.reason
    assert Camera(probe, SMALL_INFO).play(images()[:10])[-1].hands


def test_parameters_change_while_running(probe, controls):
    camera = Camera(probe, SMALL_INFO)
    changes = {
        "frame_id": "true_optical_frame",
        "include_mesh": True,
        "workspace": [5, 5, 5, 6, 6, 6],
    }
    try:
        assert all(controls.set(name, value).successful for name, value in changes.items())
        answer = camera.play(images()[:10])[-1]
        assert answer.header.frame_id == "true_optical_frame" and not answer.hands
        assert controls.set("workspace", []).successful
        assert camera.play(images()[:10])[-1].hands[0].mesh_faces
    finally:
        for name, value in {"frame_id": "", "include_mesh": False, "workspace": []}.items():
            controls.set(name, value)


def test_images_without_a_frame_are_tracked_with_a_warning(probe, controls):
    camera = Camera(probe, SMALL_INFO)
    camera.frame_id = ""
    assert camera.stream_until(
        BARE_WALL, lambda: controls.said("set the parameter frame_id") and camera.answers
    )


def test_an_impossible_transition_is_refused_and_the_node_lives(probe, controls, shared_node):
    client = probe.node.create_client(ChangeState, "hand_pose/change_state")
    probe.wait_for(client.service_is_ready)
    answer = client.call_async(
        ChangeState.Request(transition=Transition(id=Transition.TRANSITION_CONFIGURE))
    )
    probe.wait_for(lambda: answer.done() or "Refused a lifecycle request" in shared_node.log)
    assert controls.state == "active"


def test_a_managed_node_on_remapped_topics_and_simulated_time_runs_from_start_to_ctrl_c():
    remap = ["-r", "depth/image:=/lab/range"]
    with (
        NodeProcess(
            "hand_pose_node", "/managed", remap, autostart=False, use_sim_time=True, max_hand=1
        ) as node,
        Probe("/managed") as probe,
    ):
        controls, camera = Controls(probe), Camera(probe, SMALL_INFO, "/lab/range")
        assert controls.state == "unconfigured" and "did you mean max_hands" in node.log
        controls.change_state("configure")
        assert controls.state == "inactive" and camera.images.get_subscription_count() == 0

        controls.change_state("activate")
        assert camera.play(images()[:10])[-1].hands
        probe.wait_for(
            lambda: not camera.answers[-1].hands, "the hands to clear while /clock stands still"
        )
        clock, now = probe.node.create_publisher(Clock, "/clock", 1), Clock()
        now.clock.sec = camera.stamp_ns // 10**9 + 1000
        camera.stream_until(
            BARE_WALL, lambda: clock.publish(now) or 8e5 < controls.figure("age_ms") < 1e6
        )

        controls.change_state("deactivate", "cleanup", "configure", "activate")
        assert camera.play(images()[:10])[-1].hands
        assert node.stop() == 0 and "Traceback" not in node.log
        probe.wait_for(lambda: not camera.answers[-1].hands, "the hands to clear")


def test_two_simulated_cameras_in_two_namespaces_do_not_collide(probe):
    tf = probe.record(TFMessage, "/tf")
    first, second = probe.record(HandArray, "hands"), probe.record(HandArray, "/second/hands")

    def wrists():
        transforms = [message.transforms[0] for message in tf]
        return {(transform.header.frame_id, transform.child_frame_id) for transform in transforms}

    with (
        NodeProcess("simulated_camera_node", "/shared", fps=10, script="still"),
        NodeProcess("simulated_camera_node", "/second", fps=10, script="still") as camera,
        NodeProcess("hand_pose_node", "/second", camera="sim") as node,
    ):
        probe.wait_for(lambda: len(wrists()) > 1 and first and second, "both hands")
        camera.process.send_signal(signal.SIGTERM)
        assert (camera.process.wait(PATIENCE_S), node.stop()) == (0, 0)
    assert wrists() == {
        (f"{name}/simulated_camera_optical_frame", f"{name}/right_hand_wrist")
        for name in ("shared", "second")
    }
    assert {answer.header.frame_id for answer in second} == {
        "second/simulated_camera_optical_frame"
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"device": "cuda"}, "'cuda' was asked for"),
        ({"camera": "kinect"}, "azure_kinect"),
        ({"mano_path": "/no/MANO_RIGHT.pkl"}, "/no/MANO_RIGHT.pkl"),
        ({"max_hands": "two"}, "max_hands"),
        ({"arguments": ["--params-file", "/no/such.yaml"]}, "/no/such.yaml"),
    ],
)
def test_a_bad_start_ends_with_the_reason(options, words, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with NodeProcess("hand_pose_node", "/doomed", **options) as node:
        assert node.process.wait(PATIENCE_S) == 1
        assert words in node.log and "Traceback" not in node.log
