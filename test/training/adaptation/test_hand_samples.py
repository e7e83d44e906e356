from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from support.adapting import gestures, true_samples

from ipnet_ros import HandTracker
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.simulation.scenes.raster import EMPTY_M
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.source import Frame
from ipnet_ros.training.adaptation import hand_samples
from ipnet_ros.training.adaptation.depth_residual import MAX_RESIDUAL_M, depth_residuals


def test_reading_an_endless_recording_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(hand_samples, "LEAST_SAMPLES", 1)
    monkeypatch.setattr(hand_samples, "MOST_SAMPLES", 5)
    image, truth = gestures()[0]
    frames = (Frame(image, number * 33_000_000, 0, "") for number in count())
    found = hand_samples.find_hand_samples(frames, HandTracker(device="cpu"))
    assert len(found) == 5
    assert np.linalg.norm(found[-1].hand.joints - truth.joints, axis=1).mean() < 0.015


def test_held_out_samples_come_in_blocks_that_touch_none_of_the_others():
    learning, held_out = hand_samples.split(list(range(1000)))
    assert 0.1 < len(held_out) / 1000 < 0.2
    assert np.abs(np.subtract.outer(learning, held_out)).min() > hand_samples.BLOCK_MARGIN
    assert all(hand_samples.split(list(range(hand_samples.LEAST_SAMPLES))))


def test_a_large_distorted_image_gives_a_small_window_on_which_the_true_mesh_fits():
    lens = Intrinsics(620, 600, 190, 230, 480, 400, (-0.4, 0.1, 0.05, 0.05))
    depth, (hand,) = Sequence(sensor="ideal", intrinsics=lens, clutter=False).frame(0.0)
    window = hand_samples.window_about(
        DepthFrame(depth.astype(np.float32) / 1000, lens), hand.joints.mean(axis=0)
    )
    assert window.depth.nbytes < 160_000
    rendered = hand_samples.HandSample(0, window, hand).render(hand.vertices, hand.faces)
    on_mesh = rendered < EMPTY_M
    assert (np.abs(rendered - window.depth / 1000)[on_mesh] < 0.003).mean() > 0.9


def test_the_residual_grows_as_a_mesh_leaves_the_depth_and_is_greatest_for_a_missed_hand():
    sample = true_samples()[0]
    hand = sample.hand
    shifted = [
        replace(hand, position=hand.position + np.array([shift, 0, 0]))
        for shift in (0, 0.005, 0.02)
    ]
    residuals = depth_residuals(sample, [*shifted, None])
    assert (np.diff(residuals) > 0.0003).all()
    assert residuals[-1] == pytest.approx(MAX_RESIDUAL_M)
