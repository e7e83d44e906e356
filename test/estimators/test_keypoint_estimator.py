"""The estimator's rules, with a network that gives scripted hands."""

import numpy as np
import pytest

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.pair_crop import pair_crop
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator, close_pairs
from ipnet_ros.estimators.observation import NO_HAND, Region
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


def region(x, side):
    return Region(np.array([x, 0.0, 0.6]), UP, side)


def test_two_close_hands_take_one_run_and_later_questions_none():
    network, frame = Scripted((-0.04, 0.04), (9, 9, 9, -9)), wall()
    estimator = KeypointEstimator(network)
    right, left = estimator.estimate(frame, [region(0.04, "right"), region(-0.04, "left")])
    assert right.region.centre[0] == pytest.approx(0.04) and right.partner.side == "left"
    assert right.is_beside(left) and not right.is_beside(right)
    estimator.estimate(frame, [left.region])
    assert network.runs == 1
    estimator.estimate(wall(), [right.region, left.region])
    assert network.runs == 2


def test_a_hand_read_as_the_other_side_never_jumps_to_its_neighbour():
    estimator = KeypointEstimator(Scripted((-0.02, 0.02), (9, 9, 9, -9)))
    for seen, x in zip(
        estimator.estimate(wall(), [region(0.02, "left"), region(-0.02, "right")]),
        (0.02, -0.02),
        strict=True,
    ):
        assert (
            seen.region.centre[0] == pytest.approx(x)
            and seen.side_evidence < 0
            and seen.confidence < 0.1
        )


def test_one_hand_taken_for_both_sides_is_one_hand():
    estimator = KeypointEstimator(Scripted((0, 0.005), (1, 2, 9, -9)))
    left, right = estimator.estimate(wall(), [region(0, "left"), region(0, "right")])
    assert left.presence == NO_HAND and right.presence == 9 and right.partner is None


def test_an_answer_that_is_not_finite_is_no_hand():
    (seen,) = KeypointEstimator(Scripted((0, np.nan), (-9, 9, 9, -9))).estimate(
        wall(), [region(0, "right")]
    )
    assert seen.presence == NO_HAND and np.isfinite(seen.joints).all()


def test_only_opposite_sides_pair_up_and_the_closest_first():
    regions = [region(0, "right"), region(0.03, "right"), region(0.1, "left"), region(0.5, "left")]
    assert close_pairs(regions, 0.22, with_singles=True) == [(1, 2), (0,), (3,)]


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
