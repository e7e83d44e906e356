"""Everything up to LeRobot's writer, which test_lerobot.py has."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from support.commands import figures_of, run
from support.demonstrating import recorded_truth
from support.files import change_times

from ipnet_ros.outputs.demonstrations.folder import OutputFolder

pytestmark = pytest.mark.usefixtures("in_this_process")

FPS = 15
REAL = Path(__file__).parents[3] / "shared" / "real"
TASK = "move the <red> block & rest"
OPTIONS = ("--task", TASK, "--fps", FPS, "--rate", FPS, "--image-width", 160, "--report-only")


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    """Seen from the front, where the fingers hide the thumb."""
    folder = tmp_path_factory.mktemp("takes") / "take"
    assert run("simulate", folder, "--script", "pick_and_place", "--seed", 106, "--fps", FPS) == 0
    return folder


@pytest.fixture(scope="module")
def first_run(take, tmp_path_factory):
    """Its job runs in a worker process."""
    output = tmp_path_factory.mktemp("set")
    assert run("demonstrations", take, "-o", output, *OPTIONS) == 0
    return output


@pytest.fixture
def output(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "set")


@pytest.fixture
def no_tracking(monkeypatch):
    monkeypatch.setattr("ipnet_ros.outputs.demonstrations.part.track_recording", None)


def episodes_in(output, recording):
    part = OutputFolder(output).part_folder(recording.resolve()) / "part.json"
    return json.loads(part.read_text())["episodes"]


def test_the_episode_follows_the_truth(take, output):
    (recording,) = json.loads((output / "report.json").read_text())["recordings"]
    (entry,) = recording["episodes"]
    assert (entry["episode"], recording["frame"]) == (0, "base_link")
    stamps, tool, is_holding = recorded_truth(take)
    true_times = stamps[1:][np.diff(is_holding)]
    assert entry["grasps"] + entry["releases"] == pytest.approx(true_times, abs=0.1)

    states = np.array(episodes_in(output, take)[0]["states"])
    frames = round(entry["start"] * FPS) + np.arange(len(states))
    assert np.linalg.norm(states[:, :3] - tool[frames], axis=1).mean() < 0.012


def test_the_page_shows_the_users_text_as_text_and_needs_no_other_address(output):
    page = (output / "report.html").read_text()
    assert "move the &lt;red&gt; block &amp; rest" in page and "<red>" not in page
    assert page.count("<svg") == 2 and "data:image/jpeg" in page and "http" not in page


@pytest.mark.usefixtures("no_tracking")
def test_a_second_run_does_only_what_is_left_and_a_bad_recording_costs_itself(take, output, capsys):
    before = change_times(OutputFolder(output).part_folder(take))
    assert run("demonstrations", take, take.parent / "lost", "-o", output, *OPTIONS) == 3
    said = capsys.readouterr().err
    assert "1 of 2 recordings are done" in said and "lost does not exist" in said
    assert "Found 1 episode" in said and "1 recording failed" in said
    assert run("demonstrations", take, "-o", output, *OPTIONS) == 0
    assert change_times(OutputFolder(output).part_folder(take)) == before


@pytest.mark.usefixtures("no_tracking")
def test_other_options_need_overwrite_but_no_new_tracking(take, output, capsys):
    command = ("demonstrations", take, "-o", output, *OPTIONS, "--clearance", 0.05)
    assert run(*command) == 1
    assert "was made with other options" in capsys.readouterr().err
    assert run(*command, "--overwrite") == 0
    heights = np.array(episodes_in(output, take)[0]["states"])[:, 2]
    assert heights.min() == pytest.approx(0.05, abs=0.004)


@pytest.mark.usefixtures("no_tracking")
def test_an_episode_without_all_its_colour_is_left_out(take, output, tmp_path, capsys):
    colour = shutil.copytree(take / "colour", tmp_path / "colour")
    (colour / "000030.jpg").unlink()
    assert (
        run("demonstrations", take, "-o", output, *OPTIONS, "--colour", colour, "--overwrite") == 1
    )
    reason = "images: at 2.00 s, the nearest colour image is 0.07 s away"
    assert reason in capsys.readouterr().err and reason in (output / "report.html").read_text()


def test_nothing_is_lost_unasked(take, output, tmp_path, capsys):
    def refusal(*arguments):
        before = change_times(tmp_path)
        assert run("demonstrations", *arguments, *OPTIONS) == 1
        assert change_times(tmp_path) == before
        return capsys.readouterr().err

    (tmp_path / "mine" / "data").mkdir(parents=True)
    assert "something other than" in refusal(take, "-o", tmp_path / "mine", "--overwrite")
    assert "inside the recording" in refusal(tmp_path / "mine", "-o", tmp_path / "mine" / "set")
    assert "would replace the input" in refusal(output / "parts", "-o", output, "--overwrite")
    assert f"also has the episodes of {take}" in refusal(tmp_path / "mine", "-o", output)
    assert "named twice" in refusal(take, take, "-o", output)
    (output / "meta").mkdir()
    assert "would remove the data set" in refusal(take, "-o", output)


@pytest.mark.skipif(find_spec("lerobot") is not None, reason="LeRobot is installed")
def test_a_missing_lerobot_is_named_before_any_work(take, tmp_path, capsys):
    assert run("demonstrations", take, "-o", tmp_path / "set", "--task", TASK) == 1
    assert "needs the extra 'demonstrations'" in capsys.readouterr().err
    assert not (tmp_path / "set").exists()


def test_the_viewer_gets_a_replay_in_which_the_robot_moves_a_block(take, output, monkeypatch):
    pytest.importorskip("viser")
    pytest.importorskip("mujoco")
    from ipnet_ros.outputs.viewer import Viewer

    blocks = []
    monkeypatch.setattr(
        Viewer, "wait", lambda viewer, _: blocks.append(viewer._newest.body_poses["block"])
    )
    assert run("demonstrations", take, "-o", output, *OPTIONS, "--view") == 0
    _, tool, is_holding = recorded_truth(take)
    assert np.linalg.norm(blocks[0][:2, 3] - tool[is_holding][-1, :2]) < 0.03


@pytest.mark.skipif(not REAL.is_dir(), reason="the real recordings are not in ../shared")
def test_the_real_grasp_is_open_and_then_closed_to_the_end(tmp_path, capsys):
    options = ("--colour", REAL / "peer", "--task", "lift the can", "--report-only")
    report = figures_of(capsys, "demonstrations", REAL / "grasp", "-o", tmp_path, *options)
    (recording,) = report["recordings"]
    (episode,) = recording["episodes"]
    assert recording["frame"] == "table" and episode["reason"] is None
    assert len(episode["grasps"]) == 1 and not episode["releases"]
