"""The benchmark's own honesty: what it counts as a failure, and what the operator may know."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ipnet_ros.evaluation.pick_and_place import FPS, Trial
from ipnet_ros.simulation.motion.operator import Operator, Phase, Sight, Task
from ipnet_ros.teleop.robot import load_description

CHECKOUT = Path(__file__).parents[2]
GRASP = CHECKOUT.parent / "shared" / "real" / "grasp"
PANDA = load_description("panda")


def test_an_object_that_falls_from_the_gripper_counts_as_dropped():
    trial = Trial(PANDA, seed=0, number=0)
    for _ in trial.run(None):
        if trial.operator.phase is Phase.CARRY:
            trial.robot.command(gripper=1.0)
    assert trial.outcome.was_lifted and trial.outcome.failure == "dropped_while_hidden"


def test_an_object_put_down_in_the_wrong_place_is_no_success():
    trial = Trial(PANDA, seed=0, number=0)
    x, y = trial.task.goal
    trial.task = trial.task._replace(goal=(x + 0.05, y))
    list(trial.run(None))
    assert trial.outcome.failure == "misplaced"


def test_nothing_moves_while_the_operator_may_not_drive():
    trial = Trial(PANDA, seed=0, number=0)
    home, frames = trial.robot.tool_pose, trial.run(None, may_drive=lambda: False)
    for _ in range(2 * FPS):
        next(frames)
    np.testing.assert_allclose(trial.robot.tool_pose, home, atol=1e-3)
    assert trial.outcome.seconds == 0


def test_the_operator_reacts_a_fifth_of_a_second_late():
    operator = Operator(Task(0.1, True, (0.0, 0.0)), np.zeros(3), np.random.default_rng(0))
    sights = [
        Sight(np.eye(4), np.eye(4), 0, state) for state in 15 * ["stopped"] + 15 * ["engaged"]
    ]
    moves = [operator.act(n / FPS, sight).shift.any() for n, sight in enumerate(sights)]
    assert (moves.index(True) - 15) / FPS == pytest.approx(0.2)


@pytest.mark.skipif(not GRASP.is_dir(), reason="the real recordings are not beside the checkout")
def test_a_real_grasp_lifts_a_can_with_both_robots():
    pytest.importorskip("dex_retargeting")
    command = [sys.executable, CHECKOUT / "benchmarks" / "replay_grasp.py", GRASP, "--json"]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert rows["panda"]["lifted_mm"] > 150 and rows["panda_allegro"]["lifted_mm"] > 150
