import av
import pytest
from support.commands import figures_of, run


@pytest.mark.parametrize(
    ("robot", "trials", "options"),
    [
        ("panda", 2, []),
        ("panda_allegro", 1, []),
        ("panda", 1, ["--true-joints", "--param", "grip_input=button", "--param", "scale=1.2"]),
    ],
)
def test_the_simulated_operator_picks_and_places(capsys, robot, trials, options):
    if robot == "panda_allegro":
        pytest.importorskip("dex_retargeting")
    figures = figures_of(capsys, "teleop", "sim", "--robot", robot, "--trials", trials, *options)
    assert (figures["trials"], figures["success"]) == (trials, 1.0)


def test_a_recording_moves_the_robot_and_makes_a_video(tmp_path, capsys):
    assert run("simulate", tmp_path / "hand", "--script", "sweep", "--frames", 12) == 0
    video = tmp_path / "robot.mp4"
    figures = figures_of(capsys, "teleop", tmp_path / "hand", "--video", video)
    assert figures["frames_engaged"] >= 8
    # The hand sweeps to the operator's right, and so must the tool.
    assert figures["tool"][1] < -0.02
    with av.open(str(video)) as container:
        assert [picture.width for picture in container.decode(video=0)] == 6 * [1280]
    assert run("teleop", tmp_path / "hand", "--video", video) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sim", "--robot", "ur5"], "panda or panda_allegro, or a YAML file"),
        (["sim", "--param", "speed=1"], "the names are operator_side"),
        (["sim", "--param", "max_speed=9"], "max_speed must be 0.001 to 2"),
        (["sim", "--fps", "10"], "its own camera"),
        (["realsense", "--trials", "3"], "are for the source sim"),
    ],
)
def test_a_wrong_option_is_named(capsys, arguments, cause):
    assert run("teleop", *arguments) == 1
    assert cause in capsys.readouterr().err
