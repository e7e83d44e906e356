from dataclasses import replace

import numpy as np
import pytest
from support.adapting import LENS, true_samples

from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.simulation.sensors.models import Noise, Sensor
from ipnet_ros.training.adaptation import sensor_fit, task
from ipnet_ros.training.adaptation.labels import label
from ipnet_ros.training.tasks import PoseTask


def test_labels_share_one_shape_lie_nearer_the_truth_and_leave_out_a_wrong_pose():
    truth = true_samples()
    rng = np.random.default_rng(0)
    hands = [
        replace(
            each.hand, position=rng.normal(each.hand.position, 0.003), scale=rng.normal(1.04, 0.02)
        )
        for each in truth
    ]
    hands[3] = replace(hands[3], rotation=hands[3].rotation * (-1, -1, 1))
    labelled = label(
        [replace(each, hand=hand) for each, hand in zip(truth, hands, strict=True)], lambda _: None
    )
    assert 3 not in [each.frame_number for each in labelled]
    assert len({(each.hand.scale, *each.hand.shape) for each in labelled}) == 1
    before, after = np.linalg.norm(
        [
            [
                hand.joints - truth[each.frame_number].hand.joints
                for hand in (hands[each.frame_number], each.hand)
            ]
            for each in labelled
        ],
        axis=-1,
    ).mean(axis=(0, 2))
    assert after < 0.7 * before


@pytest.mark.parametrize("noise", [Noise(speckle=0.015), Noise(wobble_grain=0.02, holes=1.0)])
def test_a_fitted_sensor_is_as_rough_and_as_full_of_holes_as_the_camera(monkeypatch, noise):
    monkeypatch.setattr(sensor_fit, "GENERATIONS", 20)
    camera = Sensor(LENS.fx, noise=noise)
    rng = np.random.default_rng(0)
    clean = true_samples()[::4]
    images = [
        camera.observe(to_metres(each.window.depth).clip(0.1), LENS.fx, rng) for each in clean
    ]
    seen = [
        replace(each, window=DepthFrame(image, each.window.intrinsics))
        for each, image in zip(clean, images, strict=True)
    ]
    found = sensor_fit.fit_sensors(seen, lambda _: None)[0]

    def faults(sensor):
        wall = sensor.observe(np.full((200, 200), 0.6, np.float32), LENS.fx, rng)
        return wall[wall > 0].std(), (wall == 0).mean()

    roughness, holes = faults(found)
    true_roughness, true_holes = faults(camera)
    assert roughness == pytest.approx(true_roughness, abs=0.002)
    assert holes == pytest.approx(true_holes, abs=0.07)


@pytest.mark.parametrize("source", ["recorded", "restaged"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_samples_labels_lie_on_its_crop_as_a_right_hand(monkeypatch, side, source):
    monkeypatch.setattr(task, "SHARES", {source: 1.0})
    adapting = task.AdaptationTask(
        PoseTask(IPNetConfig(), False), true_samples(side)[:1], [Sensor(LENS.fx)]
    )
    sample = adapting.sample(0)
    joints = sample["joints"]
    points = sample["crop"][:3, sample["crop"][3] > 0].T
    assert np.median(np.linalg.norm(joints[:, None] - points, axis=2).min(axis=1)) < 0.12
    # The palm faces the camera, fingers up, so a right index finger is on the image's right.
    assert joints[5, 0] > joints[17, 0]
