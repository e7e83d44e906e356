from support.commands import figures_of, run

from ipnet_ros.cli.benchmark import PROGRAM
from ipnet_ros.evaluation.speed.commands import Command, time_commands

QUICK = ("benchmark", "--estimator", "ipnet", "--seconds", 0)


def test_each_step_is_timed_for_none_one_and_two_hands(capsys):
    rows = figures_of(capsys, *QUICK, "--part", "tracker", "--device", "cpu")["tracker"]
    assert [(row["hands"], row["hands_found"]) for row in rows] == [(0, 0), (1, 1), (2, 2)]
    steps = rows[1]["steps"]
    assert list(steps) == ["decode", "detect", "crop", "network", "fit", "messages", "whole"]
    assert all(0 < step["median_ms"] <= step["p99_ms"] for step in steps.values())
    assert "fit" not in rows[0]["steps"] and rows[0]["peak_memory_mb"] > 0


def test_an_unknown_part_lists_the_choices(capsys):
    assert run(*QUICK, "--part", "everything") == 1
    assert "choose from tracker, sizes" in capsys.readouterr().err


def test_several_cameras_are_timed_while_they_follow_one_hand(capsys):
    rows = figures_of(capsys, *QUICK, "--part", "cameras", "--device", "cpu")["cameras"]
    assert [row["cameras"] for row in rows] == [1, 2, 4]
    assert all(0.8 < row["hands_found"] <= 1 and row["median_ms"] > 0 for row in rows)


def test_a_command_gets_its_times_or_its_error_and_is_left_out_without_its_extra(tmp_path):
    commands = [
        Command("works", "--version"),
        Command("fails", "evaluate --no-such-option"),
        Command("absent", "--version", needs=("no_such_package",)),
    ]
    works, fails = time_commands(PROGRAM, tmp_path, commands, lengths=(1, 2))
    assert works["s_for_1_frames"] > 0 and "failed" not in works
    assert "--no-such-option" in fails["failed"] and "ms_a_frame" not in fails
