"""The shipped weights on real sensors.

The recordings may not be redistributed, so these tests skip without them.
"""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.hand.skeleton import BONES

REAL = Path(__file__).parents[3] / "shared" / "real"
pytestmark = pytest.mark.skipif(
    not REAL.is_dir(), reason="the real recordings are not beside the checkout"
)


def test_real_hands_are_found_and_nothing_else_is():
    scored = subprocess.run(
        [sys.executable, REAL / "score.py", "--json"], capture_output=True, check=True
    )
    rows = json.loads(scored.stdout)
    for name in ("grasp", "raised_hand", "letters", "open_palm"):
        assert (
            rows[name]["found"] >= 0.9 and rows[name]["extra"] <= 0.05 and rows[name]["side"] >= 0.9
        )
    assert rows["grasp"]["error_mm"] <= 20
    assert round(sum(row["false"] * row["frames"] for row in rows.values() if "false" in row)) <= 1


def test_a_real_grasp_keeps_its_bones_after_a_second():
    folder, tracker = REAL / "grasp", HandTracker(device="cpu")
    k = yaml.safe_load((folder / "camera_info.yaml").read_text())["camera_matrix"]["data"]
    found = []
    for number, name in enumerate(json.loads((folder / "truth.json").read_text())["frames"]):
        depth = cv2.imread(str(folder / name), cv2.IMREAD_UNCHANGED)
        for hand in tracker.track(depth, Intrinsics(k[0], k[4], k[2], k[5]), number / 30):
            found.append(hand.joints)
    parents, children = np.array(BONES).T
    settled = np.array(found[30:])
    assert (
        np.ptp(np.linalg.norm(settled[:, children] - settled[:, parents], axis=2), axis=0).max()
        < 0.001
    )
