"""The shipped weights on frames as drivers, sleeves, mountings and robots really make them."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from support.scenes import SMALL, mean_distance

from ipnet_ros import HandTracker
from ipnet_ros.evaluation.scoring import measure
from ipnet_ros.evaluation.suite import hand_free_cases, hard_cases
from ipnet_ros.simulation.sensors.augmentations import fill_holes
from ipnet_ros.simulation.sequence import Sequence

FRAMES = 12


@cache
def frames(script="wave", count=FRAMES, seed=3):
    sequence = Sequence(seed, script, intrinsics=SMALL)
    return [sequence.frame(n / 30) for n in range(count)]


def play(tracker, depths, lens=SMALL):
    return [tracker.track(depth, lens, n / 30) for n, depth in enumerate(depths)]


def assert_last_is_right(answers):
    (hand,) = answers[-1]
    assert mean_distance(hand.joints, frames()[-1].hands[0].joints) < 0.015


@pytest.mark.parametrize("scale", [1.5, 2])
def test_the_grid_of_holes_from_registering_to_colour_hides_no_hand(tracker, scale):
    cells = np.ix_(*((np.arange(side) * scale).astype(int) for side in (240, 320)))
    depths = np.zeros((FRAMES, int(240 * scale), int(320 * scale)), np.uint16)
    for large, frame in zip(depths, frames(), strict=True):
        large[cells] = frame.depth
    scaled = {name: getattr(SMALL, name) * scale for name in ("fx", "fy", "cx", "cy")}
    lens = replace(SMALL, **scaled, width=depths.shape[2], height=depths.shape[1])
    assert_last_is_right(play(tracker, depths, lens))


def test_speckle_that_takes_half_the_pixels_hides_no_hand(tracker):
    rng = np.random.default_rng(0)
    depths = [frame.depth * (rng.random(frame.depth.shape) < 0.5) for frame in frames()]
    assert_last_is_right(play(tracker, depths))


def test_an_emitter_that_is_off_in_every_second_frame_hides_no_hand(tracker):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(240, 320)), (0, 0), 3)
    is_textured = noise > np.quantile(noise, 0.8)
    depths = [frame.depth * (is_textured | (n % 2 == 1)) for n, frame in enumerate(frames())]
    assert_last_is_right(play(tracker, depths))


@pytest.mark.parametrize("way", range(3), ids=["from the left", "nearest", "farthest"])
def test_a_drivers_hole_filling_hides_no_hand(tracker, way):
    depths = [frame.depth.astype(np.float32) / 1000 for frame in frames()]
    for depth in depths:
        fill_holes(depth, way, reach=depth.shape[1])
    assert_last_is_right(play(tracker, depths))


@pytest.mark.parametrize("row", ["resting", "black sleeve", "beside a robot"])
def test_hard_hands_are_found_and_nothing_beside_them(tracker, row):
    samples = measure(tracker, hard_cases(row, 6))
    assert sum(samples["found"]) >= 5 and not any(samples["extra"] + samples["misled"])


def test_a_hand_at_the_border_is_never_sure_of_the_wrong_side(tracker):
    samples = measure(tracker, hard_cases("at the border", 8))
    assert samples["misled"] and not any(samples["misled"])


@pytest.mark.parametrize("kind", ["robot", "handless"])
def test_robots_that_training_never_saw_and_furniture_are_no_hands(tracker, kind):
    assert not any(measure(tracker, hand_free_cases(kind, 12))["false"])


def test_the_filter_does_not_bend_the_fingers_of_a_wrist_that_turns_fast(tracker):
    depths = [frame.depth for frame in frames("turns", 60)]
    filtered = play(tracker, depths)[3:]
    raw = play(HandTracker(device="cpu", smoothing=False), depths)[3:]
    pairs = [(one, other) for (one,), (other,) in zip(filtered, raw, strict=True)]
    assert max(np.linalg.norm(a.joints - b.joints, axis=1).max() for a, b in pairs) < 0.02


def test_someone_elses_hand_that_appears_nearby_gets_a_new_id(tracker):
    gap = [np.zeros((240, 320), np.uint16)] * 3
    stranger = [np.roll(frame.depth, 24, axis=1) for frame in frames("still", 6, seed=4)]
    answers = play(tracker, [frame.depth for frame in frames("still", 8)] + gap + stranger)
    (before,), (after,) = answers[7], answers[-1]
    assert after.track_id != before.track_id
