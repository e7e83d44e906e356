import os
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

HAS_ROS = find_spec("rclpy") is not None
collect_ignore = [] if HAS_ROS else ["ros"]


def pytest_report_header():
    return [] if HAS_ROS else ["rclpy is not installed, so test/ros is left out"]


@pytest.fixture
def quick_export(monkeypatch):
    """Exports take batch statistics and 8-bit ranges from a few samples, not from a thousand."""
    monkeypatch.setattr("ipnet_ros.training.loop.SETTLING_SAMPLES", 8)
    for module in ("tasks", "keypoint_task"):
        monkeypatch.setattr(f"ipnet_ros.training.{module}.EXAMPLE_INDICES", range(4))
