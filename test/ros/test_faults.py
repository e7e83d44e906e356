import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
from sensor_msgs.msg import Image
from support.camera_node import PERIOD_NS, Camera, nanoseconds, xyz
from support.drivers import calibration, raw
from support.scenes import BARE_WALL, SMALL_INFO, VGA, images, mean_distance, scene

from ipnet_ros.cdr import serialise
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_image

RECOVERY_FRAMES = 10
STALLING_SUBSCRIBER = """
import os, signal, rclpy
from sensor_msgs.msg import Image
from ipnet_ros.msg import HandArray
rclpy.init()
node, heard = rclpy.create_node("stalled", namespace="/shared"), set()
for kind, topic in ((HandArray, "hands"), (Image, "hands/debug_image")):
    node.create_subscription(kind, topic, lambda message: heard.add(type(message)), 1)
while len(heard) < 2:
    rclpy.spin_once(node)
os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_with_no_camera_the_log_and_diagnostics_list_the_depth_topics(probe, controls, shared_node):
    probe.node.create_publisher(Image, "/elsewhere/my_depth", 1)
    status = probe.wait_for(
        lambda: controls.said("No known driver's depth topic", "/elsewhere/my_depth")
    )
    assert status.level == status.ERROR and status.message in shared_node.log


def test_of_several_cameras_none_is_guessed(probe, controls):
    cameras = [
        Camera(probe, SMALL_INFO, topic) for topic in ("a/depth/image_raw", "b/stereo/image_raw")
    ]
    controls.restart()
    words = ("Several cameras", "/shared/a/depth/image_raw", "/shared/b/stereo/image_raw")
    cameras[0].stream_until(
        BARE_WALL, lambda: sum(all(w in s.message for w in words) for s in controls.statuses) > 1
    )
    assert not cameras[0].answers


def test_another_camera_does_not_take_over_from_one_that_stops(probe, controls):
    first = Camera(probe, SMALL_INFO)
    first.connect(BARE_WALL)
    first.unplug()
    second = Camera(probe, SMALL_INFO, "b/stereo/image_raw")
    second.stream_until(
        BARE_WALL, lambda: controls.said("Nothing publishes", "/shared/b/stereo/image_raw")
    )
    assert second.images.get_subscription_count() == 0


def test_missing_camera_info_is_named_with_the_ones_that_exist(probe, controls):
    camera = Camera(probe, SMALL_INFO, info_topic="depth_info")
    words = ("no CameraInfo on /shared/depth/camera_info", "/shared/depth_info")
    camera.stream_until(BARE_WALL, lambda: controls.said(*words))
    assert not camera.answers


BAD_FRAMES = {
    "short": (BARE_WALL | {"data": BARE_WALL["data"][:1000]}, SMALL_INFO, ["1000 bytes"]),
    "colour": (raw(np.zeros((240, 320, 3), np.uint8), "rgb8"), SMALL_INFO, ["rgb8", "depth topic"]),
    "shrunk": (raw(np.ones((120, 160), np.uint16)), SMALL_INFO, ["160 x 120", "320 x 240"]),
    "huge": (BARE_WALL | {"width": 5000}, SMALL_INFO, ["5000 x 240"]),
    "millimetres_as_metres": (
        raw(np.full((240, 320), 600, np.float32)),
        SMALL_INFO,
        ["millimetres"],
    ),
    "uncalibrated": (
        BARE_WALL,
        SMALL_INFO | {"k": [0.0] * 9, "p": [0.0] * 12},
        ["neither K nor P"],
    ),
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_bad_frames_clear_the_hands_and_are_refused_by_name_at_a_throttled_rate(
    probe, controls, shared_node, name
):
    image, info, words = BAD_FRAMES[name]
    camera = Camera(probe, SMALL_INFO)
    assert camera.play(images()[:RECOVERY_FRAMES])[-1].hands
    camera.info, logged = info, len(shared_node.log)
    camera.stream_until(
        image,
        lambda: (
            controls.said(*words)
            and controls.figure("refused_frames") > 5
            and not camera.answers[-1].hands
        ),
    )
    assert 0 < shared_node.log[logged:].count("Refused") < controls.figure("refused_frames") / 2
    camera.info = SMALL_INFO
    assert [camera.show(image) for image in images()[:RECOVERY_FRAMES]][-1].hands


def test_a_message_that_is_cut_short_costs_only_that_frame(probe, controls):
    camera = Camera(probe, SMALL_INFO)
    camera.connect(BARE_WALL)
    message = serialise(make_image(make_header(0, "camera"), scene()[0].depth, "16UC1"))
    camera.images.publish(message[:1000])
    probe.wait_for(lambda: controls.said("Image message cannot be read"))
    assert camera.play(images()[:RECOVERY_FRAMES])[-1].hands


def test_the_resolution_may_change_along_with_camera_info(probe):
    camera = Camera(probe, SMALL_INFO)
    camera.play(images()[:RECOVERY_FRAMES])
    camera.info = calibration(VGA)
    (hand,) = [camera.show(image) for image in images(VGA)[RECOVERY_FRAMES:20]][-1].hands
    assert mean_distance(xyz(hand.joints), scene(VGA)[19].hands[0].joints) < 0.02


@pytest.mark.parametrize("jump_s", [-60, 3600])
def test_a_jump_in_time_starts_a_new_track_that_moves(probe, jump_s):
    camera = Camera(probe, SMALL_INFO)
    (before,) = camera.play(images())[-1].hands
    camera.stamp_ns += jump_s * 10**9
    (after,) = [camera.show(image) for image in images()[:RECOVERY_FRAMES]][-1].hands
    assert after.track_id > before.track_id
    assert mean_distance(xyz(after.joints), scene()[RECOVERY_FRAMES - 1].hands[0].joints) < 0.02


def test_a_burst_is_dropped_down_to_its_newest_frame(probe, controls):
    camera, frames = Camera(probe, SMALL_INFO), images()
    camera.play(frames[:RECOVERY_FRAMES])
    first = camera.stamp_ns
    for _ in range(300):
        camera.send(frames[RECOVERY_FRAMES], PERIOD_NS // 10)
    probe.wait_for(lambda: nanoseconds(camera.answers[-1]) == camera.stamp_ns, "the newest frame")
    stamps = [
        stamp for stamp in map(nanoseconds, camera.answers) if first < stamp <= camera.stamp_ns
    ]
    assert stamps == sorted(stamps) and len(set(stamps)) < 300
    probe.wait_for(lambda: controls.figure("dropped_frames"), "the drops to be reported")


def test_diagnostics_give_rate_and_latency(probe, controls):
    status = Camera(probe, SMALL_INFO).stream_until(images()[0], lambda: controls.said("Tracking"))
    values = {value.key: value.value for value in status.values}
    assert status.level == status.OK and values["depth_topic"] == "/shared/depth/image"
    assert (
        float(values["rate_hz"]) > 0
        and float(values["latency_ms"]) >= float(values["processing_ms"]) > 0
    )


def test_a_stalled_subscriber_does_not_stall_tracking(probe):
    camera = Camera(probe, SMALL_INFO)
    with subprocess.Popen([sys.executable, "-c", STALLING_SUBSCRIBER]) as subscriber:
        try:
            camera.stream_until(
                BARE_WALL, lambda: psutil.Process(subscriber.pid).status() == psutil.STATUS_STOPPED
            )
            answers = camera.play((images() + images()[::-1]) * 2)
        finally:
            subscriber.send_signal(signal.SIGCONT)
    assert all(answer.hands for answer in answers[RECOVERY_FRAMES:])
