"""The cascade and the refinement, over estimators that give scripted hands."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.scripted_world import ALONG_X, BLANK, FLAT

from ipnet_ros.camera.crop import Crop
from ipnet_ros.estimators.cascade import CascadeEstimator
from ipnet_ros.estimators.hypothesis import Hypothesis, Proposal, RunBudget
from ipnet_ros.estimators.refined import RefinedEstimator


def hand(y, side, error=0.008, presence=5.0, side_log_odds=5.0, touching=3.0):
    centre = np.array([0, y, 0.6])
    errors = np.full(21, error)
    crop = Crop(centre, ALONG_X)
    return Hypothesis(
        FLAT + centre, errors, side, presence, side_log_odds, crop, touching_log_odds=touching
    )


def answering(*hypotheses):
    return SimpleNamespace(
        network=None, estimate=lambda *_: list(hypotheses), read=lambda *_: list(hypotheses)
    )


def proposal(y, side):
    return Proposal(np.array([0, y, 0.6]), ALONG_X, side)


TOUCHING = [proposal(0, "right"), proposal(0.06, "left")]
FROM_THE_SLOW_ONE = hand(0.06, "left")


@pytest.mark.parametrize(
    ("proposals", "readings", "asks"),
    [
        (TOUCHING, [hand(0, "right"), hand(0.06, "left")], False),
        (TOUCHING, [hand(0, "right"), hand(0.01, "left")], True),
        (TOUCHING, [hand(0, "right"), hand(0.06, "left", error=0.02)], True),
        (TOUCHING, [hand(0, "right"), hand(0.06, "left", side_log_odds=-1)], True),
        (TOUCHING, [hand(0, "right", presence=-3)], False),
        ([proposal(0, "right"), proposal(0.3, "left")], [hand(0, "right")], False),
        ([proposal(0, "right")], [hand(0, "right", error=0.03)], False),
        (TOUCHING, [hand(0, "right", touching=-4), hand(0.01, "left", touching=-4)], False),
    ],
    ids=[
        "both clear",
        "one twice",
        "one poor",
        "one unsure",
        "no hand",
        "apart",
        "alone",
        "clearly one",
    ],
)
def test_the_slow_estimator_is_asked_only_about_an_unsettled_pair(proposals, readings, asks):
    cascade = CascadeEstimator(answering(*readings), answering(FROM_THE_SLOW_ONE))
    hypotheses = cascade.estimate(BLANK, proposals, RunBudget(10))
    assert hypotheses == readings + [FROM_THE_SLOW_ONE] * asks


def refined(found, readings):
    estimator = RefinedEstimator(answering(*found), answering(*readings))
    return estimator.estimate(BLANK, TOUCHING, RunBudget(10))


@pytest.mark.parametrize(
    ("reading", "y"),
    [
        (hand(0.005, "right", error=0.004), 0.005),
        (hand(0.005, "right", error=0.02), 0),
        (hand(0.055, "right", error=0.004), 0),
    ],
    ids=["surer", "less sure", "of the other hand"],
)
def test_the_readers_joints_count_only_if_they_are_surer_and_of_the_same_hand(reading, y):
    right, _ = refined([hand(0, "right"), hand(0.06, "left")], [reading, hand(0.06, "left")])
    assert right.centre[1] == pytest.approx(y)


def test_a_hand_that_the_reader_denies_is_no_hand():
    denial = hand(0.06, "left", presence=-8)
    _, left = refined([hand(0, "right"), hand(0.06, "left")], [hand(0, "right"), denial])
    assert left.presence < 0
