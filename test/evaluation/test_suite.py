from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support.commands import figures_of, run

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.holes import without_scattered_holes
from ipnet_ros.evaluation.scoring import measure, scene_count, suite_rows, summarise
from ipnet_ros.evaluation.staging import in_the_image
from ipnet_ros.evaluation.suite import (
    HARD_ROWS,
    SENSORS,
    SUITE_VERSION,
    cases,
    hand_free_cases,
    hard_cases,
)

FIRST_ROWS = [f"{sensor} {kind}" for kind in ("free", "holding") for sensor in SENSORS]
TOTALS = ["free", "holding", "all"]


@cache
def hard_row(name):
    return list(hard_cases(name, 2))


def fingerprint(scenes):
    joints = sum(np.abs(hand.joints).sum() for case in scenes for hand in case.hands[:1])
    return joints, np.mean([case.frames[0].mean() for case in scenes])


def test_the_first_versions_scenes_never_change():
    first = [next(cases(sensor, holding, 1)) for sensor in SENSORS for holding in (False, True)]
    joints, depth = fingerprint(first)
    assert joints == pytest.approx(155.44, rel=1e-4)
    assert depth == pytest.approx(1142.4, rel=1e-3)


def test_the_newest_scenes_do_not_change_unless_the_version_does():
    hand_free = [next(hand_free_cases(kind, 1)) for kind in ("handless", "robot")]
    joints, depth = fingerprint([*hand_free, *(hard_row(name)[0] for name in HARD_ROWS)])
    assert SUITE_VERSION == 2
    assert joints == pytest.approx(189.92, rel=1e-4)
    assert depth == pytest.approx(860.1, rel=1e-3)


def test_version_two_keeps_the_first_rows_and_adds_hard_and_hand_free_ones():
    assert list(suite_rows(1, 1)) == FIRST_ROWS
    assert list(suite_rows(1, 2)) == [*FIRST_ROWS, *HARD_ROWS, "no hand", "robot alone"]


def test_a_hand_at_the_border_is_partly_outside_and_those_joints_count_as_hidden():
    for case in hard_row("at the border"):
        is_inside = in_the_image(case.intrinsics, case.hands[0].joints)
        assert 10 < is_inside.sum() < 18
        assert case.hidden[~is_inside].all()


def test_scattered_holes_come_only_in_their_own_row():
    def has_them(case):
        frame = DepthFrame(case.frames[0], case.intrinsics)
        return without_scattered_holes(frame) is not frame

    assert all(map(has_them, hard_row("scattered holes")))
    assert not any(map(has_them, hard_row("sign")))


def test_filled_holes_leave_no_hole_to_the_right_of_a_measurement():
    for case in hard_row("filled holes"):
        is_measured = case.frames[-1][1:-1] > 0
        assert not (is_measured[:, :-1] & ~is_measured[:, 1:]).any()


def test_only_rows_with_an_object_are_labelled_as_holding():
    assert [case.holding for case in hard_row("resting")] == [False, False]
    assert any(case.holding for case in hard_row("precision grip"))
    assert any(case.holding for case in hard_row("scanned object"))


def test_a_hand_in_any_frame_of_a_hand_free_scene_is_a_false_one():
    (case,) = hand_free_cases("robot", 1)
    answers = iter([[], ["a hand"], [], [], []] + [[]] * 5)
    tracker = SimpleNamespace(reset=lambda: None, track=lambda *_: next(answers))
    assert measure(tracker, [case, case]) == {"false": [True, False]}


def test_auroc_is_the_chance_that_a_wrong_pose_has_the_lower_confidence():
    figures = summarise({"error_mm": [5, 6, 40, 50], "confidence": [0.9, 0.5, 0.6, 0.1]})
    assert figures == {"error_mm": 25.25, "auroc": 0.75}


def test_evaluate_scores_the_shipped_weights_on_the_first_version(capsys):
    rows = figures_of(capsys, "evaluate", "--suite", 1, "--scenes", 4, "--device", "cpu")
    assert list(rows) == [*FIRST_ROWS, *TOTALS]
    assert rows["all"]["found"] > 0.8
    assert rows["all"]["error_mm"] < 20


def test_evaluate_takes_the_newest_version_and_counts_its_scenes_rightly(capsys, monkeypatch):
    scenes_shown = []
    monkeypatch.setattr("ipnet_ros.HandTracker.reset", lambda _: scenes_shown.append(1))
    monkeypatch.setattr("ipnet_ros.HandTracker.track", lambda *_: [])
    monkeypatch.setattr("ipnet_ros.evaluation.scoring.HAND_FREE_PER_SCENE", 2)
    rows = figures_of(capsys, "evaluate", "--scenes", 1, "--device", "cpu")
    assert list(rows) == [*suite_rows(1, SUITE_VERSION), *TOTALS]
    assert rows["all"] == {"found": 0, "extra": 0, "false": 0}
    assert len(scenes_shown) == scene_count(1, SUITE_VERSION)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [(["--suite", 3], "newest --suite is 2"), (["--suite", 1, "--streams"], "does not go with")],
)
def test_a_version_that_cannot_be_run_is_refused(capsys, options, complaint):
    assert run("evaluate", *options) == 1
    assert complaint in capsys.readouterr().err
