import json

import numpy as np
import pytest
from support.commands import run


def test_a_simulated_recording_is_tracked_to_its_truth(tmp_path):
    folder, output = tmp_path / "recording", tmp_path / "hands.jsonl"
    assert run("simulate", folder, "--frames", 6, "--side", "left", "--script", "wave") == 0
    assert run("track", folder, "--output", output) == 0
    truth, found = (
        json.loads(path.read_text().splitlines()[-1]) for path in (folder / "truth.jsonl", output)
    )
    assert found["stamp"] == pytest.approx(truth["stamp"]) and found["hands"][0]["side"] == "left"
    assert (
        np.linalg.norm(
            np.subtract(found["hands"][0]["joints"], truth["hands"][0]["joints"]), axis=1
        ).mean()
        < 0.015
    )


def test_a_used_folder_is_left_alone(tmp_path, capsys):
    (tmp_path / "000000.png").write_text("mine")
    assert run("simulate", tmp_path, "--overwrite") == 1
    assert (
        "not empty" in capsys.readouterr().err and (tmp_path / "000000.png").read_text() == "mine"
    )
