import json

import numpy as np
import pytest

from ipnet_ros.cli.main import main
from ipnet_ros.evaluation.scoring import summarise
from ipnet_ros.evaluation.suite import SENSORS, SUITE_VERSION, cases


def test_the_suite_does_not_change_unless_its_version_does():
    first = [next(cases(sensor, holding, 1)) for sensor in SENSORS for holding in (False, True)]
    joints = sum(np.abs(case.hands[0].joints).sum() for case in first)
    depth = np.mean([case.frames[0].mean() for case in first])
    assert (SUITE_VERSION, joints, depth) == (
        1,
        pytest.approx(155.44, rel=1e-4),
        pytest.approx(1142.4, rel=1e-3),
    )


def test_auroc_is_the_chance_that_a_wrong_pose_has_the_lower_confidence():
    figures = summarise({"error_mm": [5, 6, 40, 50], "confidence": [0.9, 0.5, 0.6, 0.1]})
    assert figures == {"error_mm": 25.25, "auroc": 0.75}


def test_evaluate_scores_the_shipped_weights(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["evaluate", "--scenes", "4", "--json", "--device", "cpu"])
    rows = json.loads(capsys.readouterr().out)
    assert len(rows) == 2 * len(SENSORS) + 3
    assert rows["all"]["found"] > 0.8 and rows["all"]["error_mm"] < 20
