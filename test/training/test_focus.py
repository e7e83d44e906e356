import json
from dataclasses import replace

import numpy as np
import pytest
from support.commands import run
from support.tiny_networks import TINY, tiny_network

from ipnet_ros.datasets.simulated_overviews import DETECTOR_SCENE_SHARES
from ipnet_ros.errors import OptionError
from ipnet_ros.training import focus
from ipnet_ros.training.checkpoint import read_checkpoint
from ipnet_ros.training.options import Budget, Recipe
from ipnet_ros.training.start import from_preset
from ipnet_ros.training.task_choice import make_task

MACHINE = ["--device", "cpu", "--threads", 1, "--validation-samples", 4]


def test_a_kind_gains_by_its_loss_over_the_median_up_to_a_limit_and_none_loses_for_being_easy():
    shares = dict.fromkeys(["easy", "fair", "usual", "hard", "hopeless"], 0.2)
    losses = {"easy": 0.1, "fair": 0.9, "usual": 1.0, "hard": 2.0, "hopeless": 50.0}
    boosted = focus.boosted_shares(shares, losses)
    assert list(boosted.values()) == pytest.approx(np.array([1, 1, 1, 2, focus.MAX_BOOST]) / 8)


def test_a_focused_run_favours_hands_that_are_missed_and_keeps_its_shares(
    tmp_path, monkeypatch, quick_export
):
    monkeypatch.setattr(focus, "SAMPLES_PER_KIND", 4)
    trunk, branch = tmp_path / "trunk", tmp_path / "branch"
    network = ["--network", "detector", "--config", json.dumps(TINY["detector"])]
    assert run("train", trunk, *network, "--batch-size", 2, "--samples", 2, *MACHINE) == 0
    assert run("train", branch, "--start", trunk, "--focus", "--samples", 2, *MACHINE) == 0
    assert not read_checkpoint(trunk / "checkpoint.pt").recipe.scene_shares

    # An untrained detector finds nothing, so it fails only where there is a hand.
    shares = read_checkpoint(branch / "checkpoint.pt").recipe.scene_shares
    gains = {kind: shares[kind] / usual for kind, usual in DETECTOR_SCENE_SHARES.items()}
    assert sum(shares.values()) == pytest.approx(1, abs=0.001)
    assert gains["handless"] < 1 < gains["touching"]

    assert run("train", branch, "--resume", "--samples", 4, *MACHINE) == 0
    assert read_checkpoint(branch / "checkpoint.pt").recipe.scene_shares == shares


@pytest.mark.parametrize(("kind", "label"), [("ipnet", "present"), ("detector", "heat")])
def test_a_recipes_shares_decide_what_its_samples_show(kind, label):
    def hands_in(scene_kind):
        task = make_task(tiny_network(kind).config, Recipe(scene_shares={scene_kind: 1.0}))
        return sum(task.sample(index)[label].any() for index in range(8))

    assert hands_in("handless") == 0
    assert hands_in("sign") >= 4


def test_the_keypoint_transformer_cannot_be_focused():
    kind = "keypoint_transformer"
    start = from_preset(kind, TINY[kind], Budget(samples=2), {})
    start = replace(start, learner={"network": tiny_network(kind).state_dict()})
    with pytest.raises(OptionError, match="IPNet and the detector"):
        focus.focused(start)
