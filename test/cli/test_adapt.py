import json
import signal

import numpy as np
import pytest
from support.adapting import LENS, gestures
from support.commands import run
from support.recordings import camera_messages, write_bag, write_folder
from support.tiny_networks import tiny_network

from ipnet_ros import HandTracker
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.estimator_choice import weights_path
from ipnet_ros.training import loop
from ipnet_ros.training.adaptation import hand_samples, sensor_fit, steps
from ipnet_ros.training.learner import Learner

SHIPPED = weights_path("", "ipnet")


def adapt(*arguments):
    return run("adapt", *arguments, "--device", "cpu", "--threads", 1)


@pytest.fixture
def depths():
    return [image.depth for image, _ in gestures()]


@pytest.fixture
def in_miniature(monkeypatch, quick_export):
    for name, value in {"LEAST_SAMPLES": 15, "BLOCK": 5, "BLOCK_MARGIN": 1}.items():
        monkeypatch.setattr(hand_samples, name, value)
    monkeypatch.setattr(sensor_fit, "GENERATIONS", 1)
    monkeypatch.setattr(loop, "SETTLING_SAMPLES", 64)
    monkeypatch.setitem(steps.RECIPE, "batch_size", 16)


@pytest.fixture
def stale_weights(tmp_path_factory):
    """The shipped network, made some millimetres worse by wrong batch statistics.

    One step cannot be counted on to improve good weights, but any export renews the statistics.
    """
    weights = read_weights(SHIPPED)
    network = restore_network(weights)
    for name, statistic in network.stages.named_buffers():
        if name.endswith("running_var"):
            statistic *= 0.6
    path = tmp_path_factory.mktemp("stale") / "weights.safetensors"
    export_network(network, path, weights.info.samples_seen)
    return path


def test_ctrl_c_in_training_still_gives_better_weights_that_track(
    tmp_path, depths, in_miniature, stale_weights, monkeypatch, capsys
):
    step = Learner.step

    def interrupted_step(*arguments):
        signal.raise_signal(signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr(Learner, "step", interrupted_step)
    recording = write_folder(tmp_path / "in", depths, LENS)
    output = tmp_path / "mine.safetensors"
    assert adapt(recording, "-o", output, "--weights", stale_weights, "--json") == 130

    figures = json.loads(capsys.readouterr().out)
    weights = read_weights(output)
    assert (figures["samples"], figures["finished"]) == (16, False)
    assert figures["improved"]
    assert figures["misfit_after_mm"] < min(figures["misfit_before_mm"], 6)
    assert weights.fast_graph
    assert weights.info.samples_seen == read_weights(SHIPPED).info.samples_seen + 16
    tracker = HandTracker(device="cpu", weights=output)
    image, truth = gestures()[0]
    (hand,) = [tracker.track(image.depth, LENS, number / 30) for number in range(5)][-1]
    assert np.linalg.norm(hand.joints - truth.joints, axis=1).mean() < 0.015
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", output.name]


def test_weights_that_explain_a_bag_worse_give_way_to_the_old(
    tmp_path, depths, in_miniature, monkeypatch, capsys
):
    monkeypatch.setattr(loop.Run, "export", lambda _, path: export_network(tiny_network(), path))
    bag = write_bag(tmp_path, "mcap", camera_messages(depths, LENS))
    output = tmp_path / "mine.safetensors"
    assert adapt(bag, "-o", output, "--samples", 16, "--json") == 0
    printed = capsys.readouterr()
    figures = json.loads(printed.out)
    assert figures["misfit_after_mm"] > figures["misfit_before_mm"]
    assert not figures["improved"]
    assert "copy of the old" in printed.err
    assert output.read_bytes() == SHIPPED.read_bytes()


@pytest.mark.parametrize(("scale", "complaint"), [(0, "no hand was found"), (1, "too short")])
def test_a_recording_without_enough_of_a_hand_is_refused(
    tmp_path, depths, capsys, scale, complaint
):
    assert (
        adapt(
            write_folder(tmp_path / "in", [scale * depth for depth in depths[:8]], LENS),
            "-o",
            tmp_path / "mine",
        )
        == 1
    )
    assert complaint in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-o", "taken"], "already exists"),
        (["-o", "taken/mine"], "is not a folder"),
        (["-o", "in", "--overwrite"], "would replace"),
        (["-o", "in/camera_info.yaml", "--overwrite"], "would replace"),
        (["--minutes", 0], "above 0"),
        (["--weights", weights_path("", "detector")], "detector"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_lost(
    tmp_path, depths, monkeypatch, capsys, options, complaint
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").write_text("mine")
    assert adapt(write_folder(tmp_path / "in", depths[:1], LENS), *options) == 1
    assert complaint in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"


def test_the_output_may_not_replace_the_recording(tmp_path, capsys):
    (bag := tmp_path / "hand.mcap").write_text("mine")
    assert adapt(bag, "-o", bag, "--overwrite") == 1
    assert "would replace" in capsys.readouterr().err
    assert bag.read_text() == "mine"
