"""The ways to the Keypoint Transformer, with untrained weights."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from support.commands import run
from support.tiny_networks import tiny_network

from ipnet_ros import Error, HandTracker
from ipnet_ros.evaluation.keypoint_experiments import with_noisy_keypoints
from ipnet_ros.evaluation.pair_scoring import measure_pairs
from ipnet_ros.evaluation.pair_suite import pair_cases
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.network import probe_input
from ipnet_ros.runtime.torch_runner import TorchRunner
from ipnet_ros.runtime.weights import read_weights


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("pairs") / "weights.safetensors"
    export_network(tiny_network("keypoint_transformer", hand_tokens=40), path)
    return path


def test_the_weights_kind_chooses_the_estimator(weights):
    assert (
        HandTracker(weights=weights, object="mug").provenance["weights"]["kind"]
        == "keypoint_transformer"
    )
    with pytest.raises(Error, match="where ipnet weights are needed"):
        HandTracker(weights=weights, estimator="ipnet")


@pytest.mark.parametrize("options", [{"object": "teapot"}, {"object": "mug", "estimator": "ipnet"}])
def test_an_object_that_cannot_be_tracked_is_refused(options):
    with pytest.raises(Error, match="object"):
        HandTracker(**options)


def test_one_reported_hand_stands_for_one_true_hand_and_mrrpe_ignores_a_common_shift():
    (case,) = pair_cases("time_of_flight", False, 1, stream=41)
    hands = [
        SimpleNamespace(joints=h.joints + np.array([0.01, 0, 0]), side=h.side, confidence=1)
        for h in case.hands
    ]

    def measured(reported):
        return measure_pairs(
            lambda _: SimpleNamespace(reset=lambda: None, track=lambda *_: reported), [case]
        )

    both = measured(hands[::-1])
    assert both["error_mm"] == pytest.approx([10, 10])
    assert both["mrrpe_mm"] == pytest.approx([0], abs=1e-6)
    assert measured(hands[1:])["found"] == [False, True]


@pytest.mark.parametrize("change", ["added", "kept"])
def test_noisy_keypoints_reach_the_pose(weights, change):
    crop = probe_input([5, 32, 32])
    noisy = with_noisy_keypoints(weights, change)(crop)["joints"]
    # In torch too, so that the difference cannot come from the runtime.
    plain = TorchRunner(read_weights(weights), "cpu")(crop)["joints"]
    assert np.abs(noisy - plain).max() > 1e-3


def test_the_attention_picture_has_discs(weights, tmp_path):
    run(
        "evaluate",
        "--weights",
        weights,
        "--attention",
        "right_index_tip",
        "--output",
        tmp_path / "attention.png",
    )
    assert (cv2.imread(str(tmp_path / "attention.png")) == (40, 40, 235)).all(axis=2).sum() > 1000
