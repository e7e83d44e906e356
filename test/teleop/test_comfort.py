import runpy
from pathlib import Path

from ipnet_ros import HandTracker

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "teleop_comfort.py"


def test_a_few_seconds_of_ordinary_motion_are_not_interrupted():
    measure = runpy.run_path(str(BENCHMARK))["measure"]
    figures = measure(HandTracker(device="cpu"), "active_stereo", "right", seconds=5, seed=0)
    assert figures["stops"] == 0 and figures["paused_percent"] < 2
