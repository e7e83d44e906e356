"""One scene, sent as each driver sends it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.camera_node import BEST_EFFORT, LATCHED, RELIABLE, Camera, xyz
from support.drivers import calibration, compressed, metres, raw, region
from support.ros import NodeProcess, Probe
from support.scenes import BARE_WALL, HD, SMALL, SMALL_INFO, VGA, images, mean_distance, scene

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.msg import HandArray

FRAMES, SETTLING = 24, 8
PLAIN_INFO = calibration(VGA)
AZURE_KINECT = Intrinsics(
    504,
    504,
    322,
    330,
    640,
    576,
    (5.2, 3.3, 1e-4, -1e-4, 0.17, 5.5, 5.1, 0.9),
    "rational_polynomial",
)
BARREL = replace(VGA, distortion=(-0.25, 0.07, 0.002, -0.002, 0.0))
EIGHT_AS_PLUMB_BOB = replace(VGA, distortion=(0.3, 0.1, 0.0, 0.0, 0.0, 0.6, 0.15, 0.02))
FISHEYE = replace(VGA, distortion=(-0.01, 0.04, -0.04, 0.007), distortion_model="equidistant")


def clipped_as_gazebo_does(depth):
    clipped = metres(depth, np.inf)
    clipped[:, ::2][np.isinf(clipped[:, ::2])] = -np.inf
    return raw(clipped)


def tracked_joints(probe, topic="depth/image", encode=raw, lens=VGA, info=None):
    camera = Camera(probe, info or calibration(lens), topic)
    answers = camera.play([encode(frame.depth) for frame in scene(lens, FRAMES)])[SETTLING:]
    assert [len(answer.hands) for answer in answers] == [1] * len(answers)
    return np.array([xyz(answer.hands[0].joints) for answer in answers])


def error(joints):
    return mean_distance(joints, [frame.hands[0].joints for frame in scene(VGA, FRAMES)[SETTLING:]])


@pytest.fixture(scope="module")
def plain(shared_node, restart_shared_node):
    with Probe(shared_node.namespace) as probe:
        restart_shared_node()
        return tracked_joints(probe)


ENCODINGS = {
    "realsense": ("camera/camera/depth/image_rect_raw", raw, PLAIN_INFO),
    "orbbec": (
        "camera/depth/image_raw",
        raw,
        calibration(VGA, d=[0.0] * 8, roi=region(do_rectify=True)),
    ),
    "zed": ("zed/zed_node/depth/depth_registered", lambda depth: raw(metres(depth)), PLAIN_INFO),
    "mono16": ("depth/image", lambda depth: raw(depth, "mono16"), PLAIN_INFO),
    "oak": (
        "oak/stereo/image_raw",
        raw,
        calibration(VGA, d=[0.0] * 14, distortion_model="rational_polynomial"),
    ),
    "gazebo": ("rgbd/depth_image", clipped_as_gazebo_does, PLAIN_INFO),
    "padded_big_endian": (
        "depth/image",
        lambda depth: raw(depth, padding=6, big_endian=True),
        PLAIN_INFO,
    ),
    "only_p": ("depth/image", raw, calibration(VGA, k=[0.0] * 9)),
    "png": ("depth/image/compressedDepth", compressed, PLAIN_INFO),
    "unlabelled_float_png": (
        "depth/image/compressedDepth",
        lambda depth: compressed(metres(depth), ""),
        PLAIN_INFO,
    ),
    "rvl": ("depth/image/compressedDepth", lambda depth: compressed(depth, "rvl"), PLAIN_INFO),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_encoding_moves_no_joint_by_a_millimetre(plain, probe, name, record_property):
    topic, encode, info = ENCODINGS[name]
    largest = np.linalg.norm(tracked_joints(probe, topic, encode, info=info) - plain, axis=-1).max()
    record_property("largest_difference_mm", float(1000 * largest))
    assert largest < 0.001


LENSES = {
    "azure_kinect": {"topic": "depth/image_raw", "lens": AZURE_KINECT},
    "plumb_bob": {"lens": BARREL},
    "eight_coefficients_as_plumb_bob": {"lens": EIGHT_AS_PLUMB_BOB},
    "equidistant": {"lens": FISHEYE},
    "hd": {"lens": HD},
    "small": {"lens": SMALL},
    "binned": {
        "encode": lambda depth: raw(depth[::2, ::2]),
        "info": calibration(VGA, binning_x=2, binning_y=2),
    },
    "binned_region": {
        "encode": lambda depth: raw(depth[20:460:2, 60:600:2]),
        "info": calibration(VGA, binning_x=2, binning_y=2, roi=region(60, 20, 540, 440)),
    },
}


@pytest.mark.parametrize("name", LENSES)
def test_lens_resolution_and_binning_add_at_most_two_millimetres(
    plain, probe, name, record_property
):
    extra = error(tracked_joints(probe, **LENSES[name])) - error(plain)
    record_property("extra_error_mm", float(1000 * extra))
    assert extra <= 0.002


def test_a_best_effort_camera_is_heard(probe):
    assert Camera(probe, SMALL_INFO, qos=BEST_EFFORT).play(images()[:12])[-1].hands


def test_a_reliable_camera_is_heard_reliably(probe):
    Camera(probe, SMALL_INFO).connect(BARE_WALL)
    (subscription,) = probe.wait_for(
        lambda: probe.node.get_subscriptions_info_by_topic("/shared/depth/image")
    )
    assert subscription.qos_profile.reliability == RELIABLE.reliability


def test_camera_info_that_was_latched_before_the_node_listened_is_used(probe, controls):
    controls.change_state("deactivate")
    camera = Camera(probe, SMALL_INFO, info_qos=LATCHED)
    camera.send_info()
    camera.info = None
    controls.change_state("activate")
    assert camera.play(images()[:12])[-1].hands


def test_camera_info_may_be_stamped_far_from_the_depth(probe):
    camera = Camera(probe, SMALL_INFO)
    camera.info_lag_ns = 700_000_000
    assert camera.play(images()[:12])[-1].hands


def test_a_camera_may_restart_with_another_qos(probe):
    camera = Camera(probe, SMALL_INFO)
    for qos in (BEST_EFFORT, RELIABLE, BEST_EFFORT):
        camera.connect(BARE_WALL)
        camera.unplug()
        camera.plug_in(qos)
    assert camera.play(images()[:12])[-1].hands


def test_the_shipped_dds_profile_gives_a_publisher_room_for_large_images(probe, monkeypatch):
    monkeypatch.setenv(
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        str(Path(__file__).parents[2] / "config/fastdds_large_images.xml"),
    )
    answers = probe.record(HandArray, "hands")
    with NodeProcess("simulated_camera_node", "/shared", fps=5) as camera:
        probe.wait_for(lambda: answers)
        mappings = psutil.Process(camera.process.pid).memory_maps()
    assert (
        max(mapping.size for mapping in mappings if mapping.path.startswith("/dev/shm/")) >= 2**24
    )
