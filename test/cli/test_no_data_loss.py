"""No command replaces its input, hides a full disk, or leaves half of its work behind."""

import json
import os
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.commands import run
from support.recordings import numbered, write_folder
from support.tiny_networks import TINY

from ipnet_ros import HandTracker
from ipnet_ros.outputs.folder_writer import FolderWriter

ICVL = "evaluate --dataset icvl --root icvl --predictions guess.txt"


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("take"), map(numbered, range(3)))
    names = "take/truth.jsonl icvl/test_seq_1.txt guess.txt run/checkpoint.pt run/log.jsonl"
    for name in [*names.split(), "run/weights.safetensors", "old.csv", "new.csv.meta.json"]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    Path("link.txt").symlink_to("icvl/test_seq_1.txt")
    os.link("guess.txt", "hard_link.txt")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (f"{ICVL} -o icvl/test_seq_1.txt --overwrite", "would replace the input"),
        (f"{ICVL} -o link.txt --overwrite", "would replace the input"),
        (f"{ICVL} -o hard_link.txt --overwrite", "would replace the input"),
        (f"{ICVL} -o out.txt --report old.csv", "not a folder"),
        ("export run run/checkpoint.pt --overwrite", "would replace the input"),
        ("export run run/log.jsonl --overwrite", "would replace the input"),
        ("train run --start run/weights.safetensors --samples 4 --overwrite", "would replace"),
        (
            "adapt take --weights run/weights.safetensors -o run/weights.safetensors --overwrite",
            "would replace the input",
        ),
        ("track take -o take/truth.jsonl --overwrite", "would replace the input"),
        ("track take --camera-info new.csv.meta.json -o new.csv --overwrite", "would replace"),
        ("track take -o new.csv", "new.csv.meta.json already exists"),
        ("track take -o old.csv --video guess.txt/a.mp4 --overwrite", "not a folder"),
        ("track take -o a.csv -o ./a.csv", "named twice"),
        ("track take -o a.csv --video a.csv/a.mp4", "named as a file"),
        ("simulate fresh --video old.csv", "already exists"),
    ],
)
def test_a_refused_command_touches_nothing(capsys, command, complaint):
    before = contents()
    assert run(*command.split()) == 1
    assert complaint in capsys.readouterr().err
    assert contents() == before


def test_earlier_results_beside_the_images_can_be_replaced():
    command = "track take -o take/hands.jsonl --bag take/demo --overwrite"
    assert run(*command.split(), "--fps", 10) == 0
    assert run(*command.split(), "--fps", 20) == 0
    last_line = Path("take/hands.jsonl").read_text().splitlines()[-1]
    assert json.loads(last_line)["stamp"] == 0.1


@contextmanager
def files_limited_to(size):
    """Writes past `size` bytes fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("output", ["--video a.mp4", "--video a.avi", "--video a.gif", "--bag a"])
def test_a_full_disk_is_an_error_and_the_run_is_not_finished(capsys, monkeypatch, output):
    tracker = HandTracker(device="cpu")  # Made first, since it may write numba's cache.
    monkeypatch.setattr("ipnet_ros.tracking.tracker.HandTracker", lambda **_: tracker)
    write_folder(Path("long"), map(numbered, range(20)))
    with files_limited_to(12_000):
        status = run("track", "long", "-o", "a.csv", *output.split(), "--json")
    printed = capsys.readouterr()
    assert status == 1
    assert "too large" in printed.err and not printed.out
    assert json.loads(Path("a.csv.meta.json").read_text())["result"]["finished"] is False


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_simulation_leaves_nothing_and_keeps_the_old_video(monkeypatch, stop):
    def write_then_stop(self, depth, write=FolderWriter.write):
        write(self, depth)
        signal.raise_signal(stop)

    Path("old.mp4").write_text("mine")
    before = contents()
    monkeypatch.setattr(FolderWriter, "write", write_then_stop)
    assert run("simulate", "fresh", "--video", "old.mp4", "--overwrite") == 130
    assert contents() == before


def test_an_interrupted_adaptation_keeps_the_old_output(monkeypatch):
    shutil.copy("old.csv", "old.safetensors")
    before = contents()
    monkeypatch.setattr(
        "ipnet_ros.training.adaptation.steps.Adaptation.read",
        lambda *_: signal.raise_signal(signal.SIGTERM),
    )
    assert run("adapt", "take", "-o", "old.safetensors", "--overwrite", "--device", "cpu") == 130
    assert contents() == before


def test_an_interrupted_new_run_keeps_no_weights_of_the_run_that_it_replaces(monkeypatch):
    monkeypatch.setattr(
        "ipnet_ros.training.learner.Learner.step", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    network = ["--network", "detector", "--config", json.dumps(TINY["detector"])]
    options = ["--batch-size", 2, "--samples", 100, "--device", "cpu", "--overwrite"]
    assert run("train", "run", *network, *options) == 130
    assert Path("run/checkpoint.pt").read_bytes() != b"mine"
    assert not Path("run/weights.safetensors").exists() and not Path("run/log.jsonl").exists()
