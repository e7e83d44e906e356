"""The estimator's rules, with a network that gives scripted hands."""

import numpy as np
import pytest

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.pair_crop import pair_crop
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.hypothesis import Proposal, RunBudget
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator, close_pairs
from ipnet_ros.hand.model import load_hand_model

UP = np.array([0.0, -1.0, 0.0])
FLAT = load_hand_model().rig.mean_joints
UPRIGHT = (FLAT - FLAT.mean(axis=0)) @ np.array([UP, [1, 0, 0], [0, 0, 1]])


class Scripted:
    """Upright hands at `xs` (left, right) from the crop's centre."""

    def __init__(self, xs, presence, representation="points"):
        self.config, self.runs = (
            {"representation": representation, "objects": False, "crop_size": 32},
            0,
        )
        joints = np.array([UPRIGHT + np.array([x, 0, 0]) for x in xs])
        self.outputs = {
            "joints": joints,
            "errors": np.full((2, 21), 0.008),
            "presence": np.array(presence, float),
        }

    def __call__(self, batch):
        self.runs += 1
        return {name: output[None] for name, output in self.outputs.items()}


def wall():
    return DepthFrame(np.full((48, 64), 600, np.uint16), Intrinsics(60, 60, 32, 24))


def proposal(x, side):
    return Proposal(np.array([x, 0.0, 0.6]), UP, side)


def estimate(network, *proposals, runs=10):
    return KeypointEstimator(network).estimate(wall(), list(proposals), RunBudget(runs))


def test_two_close_hands_take_one_run():
    network = Scripted((-0.04, 0.04), (9, 9, 9, -9))
    hands = estimate(network, proposal(0.04, "right"), proposal(-0.04, "left"))
    places = {hand.side: hand.centre[0] for hand in hands if hand.log_odds > 0}
    assert places == pytest.approx({"left": -0.04, "right": 0.04}) and network.runs == 1


def test_a_place_that_is_proposed_as_both_sides_takes_one_run():
    network = Scripted((0, 0), (-9, 9, 9, -9))
    (hand,) = estimate(network, proposal(0, "left"), proposal(0, "right"))
    assert hand.side == "right" and network.runs == 1


@pytest.mark.parametrize("runs", [1, 2])
def test_a_hand_that_is_off_its_crop_is_read_again_if_the_budget_allows(runs):
    network = Scripted((0, 0.06), (-9, 9, 9, -9))
    estimate(network, proposal(0, "right"), runs=runs)
    assert network.runs == runs


def test_one_hand_taken_for_both_sides_is_one_hand():
    left, right = estimate(Scripted((0, 0.005), (1, 2, 9, -9)), proposal(0, "left"))
    assert left.side_log_odds < 0 < right.side_log_odds and right.presence == 9


def test_an_answer_that_is_not_finite_is_no_hand():
    assert estimate(Scripted((0, np.nan), (-9, 9, 9, -9)), proposal(0, "right")) == []


def test_only_opposite_sides_pair_up_and_the_closest_first():
    places = [(0, "right"), (0.03, "right"), (0.1, "left"), (0.5, "left")]
    (pair,) = close_pairs([proposal(*place) for place in places], 0.22)
    assert [each.centre[0] for each in pair] == [0.03, 0.1]


def test_the_crop_does_not_tell_which_hand_is_which():
    centres, ups = (
        np.array([[0.0, 0.05, 0.6], [0.02, -0.06, 0.62]]),
        np.array([[1.0, -1, 0], [1, 0.6, 0.2]]),
    )
    crop = pair_crop(centres, ups)
    np.testing.assert_allclose(
        crop.camera_from_cube, pair_crop(centres[::-1], ups[::-1]).camera_from_cube, atol=1e-9
    )
    assert (ups @ crop.camera_from_cube)[:, 1].max() < 0


def test_weights_that_cannot_do_what_is_asked_are_refused():
    with pytest.raises(WeightsError, match="does not say where"):
        KeypointEstimator(Scripted((0, 0), (0, 0, 0, 0), "bones"))
    with pytest.raises(WeightsError, match="without objects"):
        KeypointEstimator(Scripted((0, 0), (0, 0, 0, 0)), object_number=1)
