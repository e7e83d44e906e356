import json
import signal

import pytest
import torch
from support.commands import run
from support.tiny_networks import TINY

from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.runtime import load_network
from ipnet_ros.training.checkpoint import read_checkpoint
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import RunFolder
from ipnet_ros.training.tasks import DetectorTask

MACHINE = ["--device", "cpu", "--threads", "1", "--validation-samples", "4"]

pytestmark = pytest.mark.usefixtures("quick_export")


def ipnet(*arguments):
    return run(*arguments, *MACHINE)


def new(kind="detector"):
    return ["--network", kind, "--config", json.dumps(TINY[kind]), "--batch-size", 4]


@pytest.fixture
def rates(monkeypatch):
    """The rate of each step taken."""
    seen = []
    step = Learner.step
    monkeypatch.setattr(
        Learner, "step", lambda self, batch, rate: seen.append(rate) or step(self, batch, rate)
    )
    return seen


@pytest.mark.parametrize("kind", ["ipnet", "detector"])
def test_a_run_ends_with_weights_that_load_and_their_figures(tmp_path, capsys, kind):
    assert ipnet("train", tmp_path, *new(kind), "--samples", 8, "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    info = load_network(tmp_path / "weights.safetensors", kind=kind).info
    assert printed == {"samples_seen": 8, **info["training"]["validation"]}
    assert printed["loss"] > 0
    assert "side_accuracy" in printed
    assert info["samples_seen"] == 8
    assert json.loads((tmp_path / "log.jsonl").read_text())["samples_seen"] == 8


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_run_resumes_to_the_very_same_weights(tmp_path, monkeypatch, number):
    ipnet("train", tmp_path / "whole", *new(), "--samples", 24, "--decay")
    sample = DetectorTask.sample

    def interrupting(self, index):
        if index == 9:
            signal.raise_signal(number)
        return sample(self, index)

    with monkeypatch.context() as patch:
        patch.setattr(DetectorTask, "sample", interrupting)
        assert ipnet("train", tmp_path / "parts", *new(), "--samples", 24, "--decay") == 130
    assert ipnet("export", tmp_path / "parts", tmp_path / "early") == 0
    assert load_network(tmp_path / "early").info["samples_seen"] == 12

    assert ipnet("train", tmp_path / "parts", "--resume") == 0
    whole, parts = (
        read_checkpoint(tmp_path / name / "checkpoint.pt").learner for name in ("whole", "parts")
    )
    torch.testing.assert_close(parts["network"], whole["network"], rtol=0, atol=0)
    whole, parts = (
        load_network(tmp_path / name / "weights.safetensors") for name in ("whole", "parts")
    )
    assert parts.info["checksum"] == whole.info["checksum"]


def test_a_decay_branches_off_a_trunk_and_leaves_it_alone(tmp_path, rates):
    trunk = tmp_path / "trunk"
    ipnet("train", trunk, *new(), "--samples", 8, "--rate", 0.01)
    before = (trunk / "checkpoint.pt").read_bytes()
    assert ipnet("train", tmp_path / "branch", "--start", trunk, "--decay", "--samples", 16) == 0
    assert rates == pytest.approx([1e-4, 2e-4, 3e-4, 4e-4 * 0.75, 5e-4 * 0.5, 6e-4 * 0.25])
    assert (trunk / "checkpoint.pt").read_bytes() == before


def test_a_run_from_weights_goes_on_with_them_and_repeats_no_sample(tmp_path, monkeypatch):
    ipnet("train", tmp_path / "first", *new(), "--samples", 8)
    indices = []
    sample = DetectorTask.sample
    monkeypatch.setattr(
        DetectorTask, "sample", lambda self, index: indices.append(index) or sample(self, index)
    )
    weights = tmp_path / "first" / "weights.safetensors"
    assert (
        ipnet("train", tmp_path / "second", "--start", weights, "--samples", 4, "--batch-size", 4)
        == 0
    )
    assert indices[:4] == [8, 9, 10, 11]
    assert [index - VALIDATION_START for index in indices if index >= VALIDATION_START] == [
        0,
        1,
        2,
        3,
    ]
    first, second = (
        read_checkpoint(tmp_path / name / "checkpoint.pt").learner for name in ("first", "second")
    )
    torch.testing.assert_close(
        second["average"]["head.bias"], first["average"]["head.bias"], atol=1e-4, rtol=0
    )


def test_time_bounds_a_run(tmp_path, rates):
    assert ipnet("train", tmp_path, *new(), "--minutes", 1e-9, "--samples", 400) == 0
    assert len(rates) == 1


def test_a_run_that_only_diverges_stops(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Learner, "step", lambda *_: None)
    assert ipnet("train", tmp_path, *new(), "--samples", 4000) == 1
    assert "not finite" in capsys.readouterr().err
    assert not (tmp_path / "weights.safetensors").exists()


def test_a_folder_in_use_is_refused(tmp_path, capsys):
    with RunFolder(tmp_path).claimed():
        assert ipnet("train", tmp_path, *new(), "--samples", 4, "--overwrite") == 1
    assert "another process" in capsys.readouterr().err


def test_a_folder_with_files_is_left_alone_and_a_damaged_checkpoint_is_named(tmp_path, capsys):
    (tmp_path / "checkpoint.pt").write_text("mine")
    assert ipnet("train", tmp_path, "--samples", 4) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert ipnet("train", tmp_path, "--resume") == 1
    assert "damaged" in capsys.readouterr().err
    assert (tmp_path / "checkpoint.pt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "when to stop"),
        (["--minutes", 0], "above 0"),
        (["--resume"], "no checkpoint"),
        (["--resume", "--decay"], "--start"),
        (["--resume", "--focus"], "--start"),
        (["--samples", 4, "--focus"], "--focus needs --start"),
        (["--samples", 4, "--network", "other"], "choose from"),
        (["--samples", 4, "--config", "wide"], "not JSON"),
        (["--samples", 4, "--batch-size", 1], "batch size"),
        (["--samples", 4, "--start", "nowhere"], "no weights file"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(tmp_path, capsys, arguments, complaint):
    assert ipnet("train", tmp_path / "run", *arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert not (tmp_path / "run").exists()


def test_a_pooled_run_counts_only_fresh_samples_as_seen(tmp_path, monkeypatch, rates):
    indices = []
    sample = DetectorTask.sample
    monkeypatch.setattr(
        DetectorTask, "sample", lambda self, index: indices.append(index) or sample(self, index)
    )
    monkeypatch.setattr(Run, "export", lambda *_: {})
    assert ipnet("train", tmp_path, *new(), "--samples", 24, "--pool", 16) == 0
    assert len(rates) == 6
    # One more batch was on its way when the run ended.
    assert read_checkpoint(tmp_path / "checkpoint.pt").progress.samples_seen == len(indices) - 4
