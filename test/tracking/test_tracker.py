"""The tracker with its shipped weights, against the simulator's truth."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from ipnet_ros import Error, HandTracker, Intrinsics
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.simulation.scenes.objects import catalogue_object
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import moved
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS, make_sensor
from ipnet_ros.simulation.sequence import DEFAULT_INTRINSICS as LENS
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking import pose as pose_module

CLOSE_ENOUGH_M = 0.015


@pytest.fixture
def tracker():
    return HandTracker(device="cpu")


@cache
def still(sides=("right",)):
    return Sequence(2, "still", sides).frame(0)


def show(tracker, depth, lens=LENS, frames=5, start=0.0):
    return [tracker.track(depth, lens, start + n / 30) for n in range(frames)][-1]


def error(hand, truth):
    return np.linalg.norm(hand.joints - truth.joints, axis=1).mean()


@pytest.mark.parametrize("sensor", SENSOR_KINDS)
def test_two_moving_hands_keep_their_ids_sides_and_bones(tracker, sensor):
    sequence, history = Sequence(5, "wave", ("left", "right"), sensor), []
    for n in range(40):
        depth, truths = sequence.frame(n / 30)
        hands = sorted(tracker.track(depth, LENS, n / 30), key=lambda hand: hand.side)
        if n >= 10:
            assert [hand.side for hand in hands] == ["left", "right"]
            assert all(
                error(hand, truth) < CLOSE_ENOUGH_M
                for hand, truth in zip(hands, truths, strict=True)
            )
            history.append(hands)
    for one_hand in zip(*history, strict=True):
        assert len({hand.track_id for hand in one_hand}) == 1 and one_hand[-1].side_is_sure
        np.testing.assert_allclose(np.linalg.det(one_hand[-1].rotations), 1, atol=1e-6)
        assert (
            np.ptp([np.linalg.norm(hand.joints[9] - hand.joints[0]) for hand in one_hand[-8:]])
            < 3e-4
        )


def test_a_rolled_camera_sees_the_same_hand(tracker):
    depth, (truth,) = still()
    (hand,) = show(tracker, np.rot90(depth), Intrinsics(600, 600, 239.5, 319.5))
    assert (
        np.linalg.norm(hand.joints @ turn(2, -np.pi / 2) - truth.joints, axis=1).mean()
        < CLOSE_ENOUGH_M
    )


def test_metres_and_millimetres_agree(tracker):
    depth = still().depth
    (from_millimetres,) = show(tracker, depth)
    tracker.reset()
    (from_metres,) = show(tracker, np.where(depth > 0, depth / 1000, np.nan))
    assert error(from_metres, from_millimetres) < 0.001
    assert from_metres.track_id > from_millimetres.track_id


def test_the_wrists_velocity_is_reported(tracker):
    sequence = Sequence(2, "sweep")
    (hand,) = [tracker.track(sequence.frame(n / 30).depth, LENS, n / 30) for n in range(15)][-1]
    np.testing.assert_allclose(hand.linear_velocity, (-0.5, 0, 0), atol=0.12)


@pytest.mark.parametrize(
    ("stamps", "ids"),
    [
        ([0, 0, 0, 0, 0, 0], 1),
        ([5, 5.03, 5.03, 5.06, 5.06, 5.1], 1),
        ([0, 0.5, 1, 1.5, 2, 2.5], 1),
        ([0, 1e-5, 2e-5, 0.3, 0.30001, 0.30002], 1),
        ([9, 9.03, 9.06, 1, 1.03, 1.06], 2),
        ([1, 1.03, 1.06, 1e9, 1e9 + 0.03, 1e9 + 0.06], 2),
    ],
    ids=["zero", "repeated", "slow", "bursty", "back", "far forward"],
)
def test_odd_stamps_give_the_same_hand_and_a_jump_a_new_id(tracker, stamps, ids):
    depth, (truth,) = still()
    hands = [hand for stamp in stamps for hand in tracker.track(depth, LENS, stamp)]
    assert len(hands) >= 4 and len({hand.track_id for hand in hands}) == ids
    assert all(
        error(hand, truth) < CLOSE_ENOUGH_M and np.linalg.norm(hand.linear_velocity) < 0.3
        for hand in hands
    )


@pytest.mark.parametrize(
    "fill", [np.uint16(0), np.uint16(65535), np.uint16(40), -0.6, np.nan, np.inf, 0.6]
)
def test_a_blank_or_blocked_camera_ends_the_hand_at_once(tracker, fill):
    assert show(tracker, still().depth)
    assert not any(tracker.track(np.full((480, 640), fill), LENS, 0.2 + n / 30) for n in range(4))


@pytest.mark.parametrize("stamp", [float("nan"), None, "now"])
def test_a_bad_stamp_is_refused_and_costs_no_track(tracker, stamp):
    (before,) = show(tracker, still().depth)
    with pytest.raises(Error, match="stamp"):
        tracker.track(still().depth, LENS, stamp)
    assert tracker.track(still().depth, LENS, 0.2)[0].track_id == before.track_id


def test_a_hand_half_out_of_view_is_right_and_owns_up(tracker):
    depth, (truth,) = still()
    (whole,) = show(tracker, depth)
    edge = round(LENS.project(truth.joints[9])[0])
    (half,) = show(
        tracker, depth[:, edge:], replace(LENS, cx=LENS.cx - edge, width=640 - edge), start=0.2
    )
    assert error(half, truth) < 0.03
    assert half.joint_errors[17:].mean() > 1.5 * whole.joint_errors[17:].mean()


def test_a_hand_that_leaves_a_bottle_behind_is_gone(tracker):
    depth, (truth,) = Sequence(2, "grasp").frame(0)
    assert show(tracker, depth)
    rng, empty = np.random.default_rng(0), Sequence(2, "empty").frame(0).depth
    camera = SimulatedCamera(LENS, make_sensor("active_stereo", rng, 0.3))
    bottle = moved(catalogue_object(7), turn(0, np.pi / 2), truth.joints.mean(axis=0))
    alone = camera.capture(camera.render(Scene((), bottle), Viewpoint(np.zeros(3), np.eye(3))), rng)
    assert not any(
        tracker.track(np.where(alone > 0, alone, empty), LENS, 0.2 + n / 30) for n in range(10)
    )


@pytest.mark.parametrize("output", ["joints", "errors", "presence", "is_right"])
def test_a_network_result_that_is_not_finite_is_no_hand(tracker, monkeypatch, output):
    assert show(tracker, still().depth)
    run = tracker.estimator.network.run
    with monkeypatch.context() as patch:
        patch.setattr(
            tracker.estimator.network, "run", lambda x: run(x) | {output: run(x)[output] * np.nan}
        )
        assert tracker.track(still().depth, LENS, 0.2) == []
    assert show(tracker, still().depth, start=0.23)


def test_a_fit_that_is_not_finite_is_no_hand(tracker, monkeypatch):
    depth, (truth,) = still()
    assert show(tracker, depth)
    with monkeypatch.context() as patch:
        patch.setattr(
            pose_module, "fit_hand", lambda *_: replace(truth, position=np.full(3, np.nan))
        )
        assert tracker.track(depth, LENS, 0.2) == []
    (hand,) = show(tracker, depth, start=0.23)
    assert error(hand, truth) < CLOSE_ENOUGH_M and np.isfinite(hand.linear_velocity).all()


def test_changing_a_hand_does_not_disturb_its_track(tracker):
    depth, (truth,) = still()
    (hand,) = show(tracker, depth)
    for array in (hand.joints, hand.rotations, hand.joint_errors, hand.linear_velocity):
        array *= 1000
    (hand,) = tracker.track(depth, LENS, 0.2)
    assert error(hand, truth) < CLOSE_ENOUGH_M and np.linalg.norm(hand.linear_velocity) < 0.3


def test_only_the_chosen_side_is_reported():
    hands = show(
        HandTracker(device="cpu", side="left", max_hands=1),
        still(("right", "left")).depth,
        frames=10,
    )
    assert [hand.side for hand in hands] == ["left"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"max_hand": 1}, "max_hands"),
        ({"max_hands": 0}, "1 to 8"),
        ({"smoothing": "no"}, "true or false"),
        ({"device": "tpu"}, "cuda"),
        ({"workspace": (0, 0, 0, 1)}, "6 numbers"),
        ({"excluded": (1, 1, 1, 0, 0, 0)}, "larger"),
        ({"weights": "nowhere.safetensors"}, "nowhere"),
    ],
)
def test_bad_options_are_refused_with_the_valid_choices(options, named):
    with pytest.raises(Error, match=named):
        HandTracker(**options)


def test_tracking_on_a_cpu_imports_neither_torch_nor_the_simulator():
    program = (
        "import json, sys, ipnet_ros; ipnet_ros.HandTracker(device='cpu'); "
        "print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    )
    assert "onnxruntime" in modules and not {"torch", "ipnet_ros.simulation"} & set(modules)
