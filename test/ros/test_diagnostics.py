import numpy as np
import pytest
from support.camera_node import BEST_EFFORT, LATCHED, PERIOD_NS, RELIABLE, Camera, xyz
from support.drivers import raw
from support.scenes import SMALL_INFO, images, mean_distance, scene

from ipnet_ros.ros.lost_images import LostImages


def test_it_is_a_warning_while_most_best_effort_images_do_not_arrive(probe, controls):
    camera, image = Camera(probe, SMALL_INFO, qos=BEST_EFFORT), images()[0]
    camera.connect(image)

    def lose_images():
        camera.stamp_ns += PERIOD_NS
        camera.send_info()
        return controls.said("lost on the way")

    status = camera.stream_until(image, lose_images)
    assert status.level == status.WARN and controls.figure("lost_frames") > 0
    camera.stream_until(image, lambda: controls.statuses[-1].level == status.OK)


@pytest.mark.parametrize("qos", [BEST_EFFORT, RELIABLE], ids=["best_effort", "reliable"])
def test_what_the_camera_sent_before_the_node_listened_is_not_lost(probe, controls, qos):
    controls.change_state("deactivate")
    camera, image = Camera(probe, SMALL_INFO, qos=qos), images()[0]
    for _ in range(200):
        camera.send(image)
    controls.change_state("activate")
    camera.stream_until(image, lambda: controls.said("Tracking"))
    assert controls.figure("lost_frames") < 100


def test_images_that_dds_drops_are_counted_with_a_latched_calibration(probe, controls):
    camera = Camera(probe, SMALL_INFO, qos=BEST_EFFORT, info_qos=LATCHED)
    camera.connect(images()[0])
    camera.info = None
    too_large_for_any_buffer = bytes(64 << 20)

    def flood():
        camera.images.publish(too_large_for_any_buffer)
        probe.spin_until(lambda: False, 0.3)
        return controls.figure("lost_frames")

    assert camera.stream_until(images()[0], flood) > 0


@pytest.mark.parametrize(
    ("arrivals", "is_best_effort", "lost"),
    [
        ("IC" * 30, True, 0),
        ("CCII" * 15, True, 0),
        ("C" * 20 + "IC" * 30, True, 0),
        ("ICCC" * 10, True, 19),
        ("ICCC" * 10, False, 0),
    ],
    ids=["in_step", "in_pairs", "images_start_late", "two_in_three_lost", "throttled"],
)
def test_only_a_lasting_surplus_of_camera_infos_counts_as_loss(arrivals, is_best_effort, lost):
    counter = LostImages()
    for arrival in arrivals:
        if arrival == "I":
            counter.on_image(is_best_effort)
        else:
            counter.on_camera_info()
    assert counter.count == lost


@pytest.mark.parametrize(
    ("dtype", "metres_per_unit", "words"),
    [(np.uint16, 0.0001, "Nothing is within"), (np.float32, 0.001, "millimetres")],
)
def test_depth_in_another_unit_names_the_parameter_that_mends_it(
    probe, controls, dtype, metres_per_unit, words
):
    frames = scene()[:10]
    in_units = [np.minimum(each.depth * (0.001 / metres_per_unit), 65535) for each in frames]
    sent = [raw(depth.astype(dtype)) for depth in in_units]
    camera = Camera(probe, SMALL_INFO)
    status = camera.stream_until(sent[0], lambda: controls.said(words, "depth_scale"))
    assert status.level != status.OK
    try:
        assert controls.set("depth_scale", metres_per_unit).successful
        (hand,) = camera.play(sent)[-1].hands
        camera.stream_until(sent[-1], lambda: controls.statuses[-1].level == status.OK)
    finally:
        controls.set("depth_scale", 0.0)
    assert mean_distance(xyz(hand.joints), frames[-1].hands[0].joints) < 0.02


def test_mirrored_images_give_the_true_hand_once_the_node_is_told(probe, controls):
    frames = scene()[:10]
    flipped = [raw(np.ascontiguousarray(each.depth[:, ::-1])) for each in frames]
    try:
        assert controls.set("mirrored", True).successful
        (hand,) = Camera(probe, SMALL_INFO).play(flipped)[-1].hands
    finally:
        controls.set("mirrored", False)
    assert hand.side == frames[-1].hands[0].side
    assert mean_distance(xyz(hand.joints), frames[-1].hands[0].joints) < 0.02
